-- What is known of a value that control flow may choose, or that a sequence or optional holds.

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local sizes = require("tvm.relay.sizes")

---The fields of an OpenType; see csrc/ir/nodes.def.
---@class tvm.Form
---@field dtype string
---@field extents? (tvm.Dim|false)[]
---@field is_sequence? boolean
---@field is_optional? boolean
---@field is_empty? boolean It holds no tensor.

local forms = {}

---@param value tvm.Value
---@param changes? table Fields to replace.
---@return tvm.Form
function forms.of(value, changes)
  local own, form = value.type --[[@as tvm.Node]], { dtype = value.dtype }
  if ir.kind(own) == "TensorType" then
    form.extents = own.shape
  else
    form.extents, form.is_empty = own.extents, own.is_empty
    form.is_sequence, form.is_optional = own.is_sequence, own.is_optional
  end
  for name, change in pairs(changes or {}) do
    form[name] = change
  end
  return form
end

local function is_plain(form) return not (form.is_sequence or form.is_optional) end

---@param form tvm.Form
---@return string
function forms.text(form)
  local shape = {}
  for position, extent in ipairs(form.extents or {}) do
    shape[position] = extent or "?"
  end
  return (form.is_optional and "optional " or "") .. (form.is_sequence and "sequence of " or "")
    .. form.dtype .. (form.extents and " " .. shapes.text(shape) or "")
end

local function common_extents(a, b)
  if not (a and b and #a == #b) then return nil end
  local common = {}
  for position, extent in ipairs(a) do
    common[position] = extent and b[position] and extents.equal(extent, b[position]) and extent
  end
  return common
end

---The form that both fit.
---@param a tvm.Form
---@param b tvm.Form
---@param what string What they are forms of, for the error if there is none.
---@return tvm.Form
function forms.join(a, b, what)
  local form = { dtype = a.dtype, is_sequence = a.is_sequence }
  form.is_optional, form.is_empty = a.is_optional or b.is_optional, a.is_empty and b.is_empty
  if a.is_empty or b.is_empty then
    form.extents = (a.is_empty and b or a).extents
  else
    form.extents = common_extents(a.extents, b.extents)
  end
  local is_same_kind = a.dtype == b.dtype and (not a.is_sequence) == (not b.is_sequence)
  if not is_same_kind or (is_plain(form) and not form.extents) then
    errors.raise("%s may be %s or %s, but must have one dtype and rank", what, forms.text(a),
      forms.text(b))
  end
  return form
end

---The value's form as it is seen from outside a body, whose own sizes mean nothing there.
---@param value tvm.Value
---@param is_outer fun(node: tvm.Node): boolean
---@return tvm.Form
function forms.outside(value, is_outer)
  local form = forms.of(value)
  for position, extent in ipairs(form.extents or {}) do
    for _, variable in ipairs(extent and ir.collect(extent, "Var") or {}) do
      if not is_outer(variable) then form.extents[position] = false end
    end
  end
  return form
end

---A TensorType if that says all, and otherwise an OpenType.
---@param form tvm.Form
---@return tvm.Node
function forms.type(form)
  local is_named = is_plain(form)
  for _, extent in ipairs(form.extents or {}) do
    is_named = is_named and extent ~= false
  end
  if not is_named then return ir.make("OpenType", form) end
  return ir.make("TensorType", { shape = form.extents, dtype = form.dtype })
end

---@param op string
---@param args tvm.Value[]
---@param form tvm.Form Of the result.
---@param name? string
---@param attrs? table
---@return tvm.Value
function forms.builtin(op, args, form, name, attrs)
  return forms.named(ir.make("Builtin", {
    op = op,
    args = args,
    attrs = attrs or {},
    type = forms.type(form),
    dtype = form.dtype,
    name = name or op,
  }), name or op)
end

---A tensor whose shape is not named gets a fresh symbol for each extent that is open.
---@param value tvm.Value
---@param name string
---@return tvm.Value
function forms.named(value, name)
  local form = forms.of(value)
  if ir.kind(value.type) == "TensorType" or not is_plain(form) then return value end
  for position, extent in ipairs(form.extents) do
    local origin = { source = value, is_extent = true, index = position - 1, name = name }
    form.extents[position] = extent or sizes.new(origin, ("%s_dim%d"):format(name, position - 1))
  end
  return forms.builtin("name_shape", { value }, form, name)
end

return forms
