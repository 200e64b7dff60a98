-- Small changes and checks of shape that several formats spell alike.

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local shaping = require("tvm.frontend.common.tensorflow.shaping")

local dimensions = {}

---For formats that have no scalars.
---@param node tvm.ImportCall
---@param x tvm.Value
---@return tvm.Value
function dimensions.with_an_axis(node, x) return #x.shape == 0 and node:reshape(x, { 1 }) or x end

---Fill the number of x's spatial axes into the name of an operator.
---@param pattern string
---@param x tvm.Value
---@return string
function dimensions.spatial_op(pattern, x)
  local count = #x.shape - 2
  if count < 1 or count > 3 then
    errors.raise("needs data with 1 to 3 spatial axes, not of shape %s", shapes.text(x.shape))
  end
  return pattern:format(count)
end

---Zeros outside a band about the diagonal. A negative count keeps that whole triangle.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param below integer
---@param above integer
---@return tvm.Value
function dimensions.band(node, x, below, above)
  if #x.shape < 2 then errors.raise("needs matrices, not %s", shapes.text(x.shape)) end
  if below >= 0 then
    x = node:call("trilu", { x, relay.const(-below, "int64") }, { upper = true })
  end
  return above < 0 and x
    or node:call("trilu", { x, relay.const(above, "int64") }, { upper = false })
end

---With its last two axes swapped, if that is wanted and it has them.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param is_wanted boolean
---@return tvm.Value
function dimensions.transposed(node, x, is_wanted)
  return is_wanted and #x.shape >= 2 and shaping.swapped(node, x) or x
end

---The whole part of a product that is made in float32.
---@param node tvm.ImportCall
---@param extent tvm.Dim The model is compiled for each value of it.
---@param scale number
---@return integer
function dimensions.scaled(node, extent, scale)
  node.demands:on_extents({ extent })
  return math.floor((("f"):unpack(("f"):pack(scale * extent --[[@as number]]))))
end

---@param node tvm.ImportCall
---@param x tvm.Value
---@param widths integer[] Before and after the first axis, then the second, and so on.
---@param mode string
---@param value number
---@return tvm.Value
function dimensions.pad(node, x, widths, mode, value)
  local attrs = { pad_before = {}, pad_after = {}, pad_mode = mode, pad_value = value }
  for position, width in ipairs(widths) do
    table.insert(position % 2 == 1 and attrs.pad_before or attrs.pad_after, width)
  end
  return node:call("nn.pad", { x }, attrs)
end

---`shapes.expect` for a translation. What only a run can tell is checked by the result.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param shape (tvm.Dim|false)[]
---@param what string
---@return tvm.Value
function dimensions.expect(node, x, shape, what)
  local decided, checked = {}, x
  for position, wanted in ipairs(shape) do
    local own = x.shape[position]
    local is_fixed = type(own) == "number" and type(wanted) == "number"
    decided[position] = is_fixed and wanted
    if own and wanted and not is_fixed and not extents.equal(own, wanted) then
      local message = ("%s is %s: %s must equal %s"):format(what, shapes.text(x.shape), own, wanted)
      checked = node:call("expect_zero", { checked }, { size = own - wanted, message = message })
    end
  end
  shapes.expect(x, decided, what)
  return checked
end

return dimensions
