-- The language's types, as nodes: making them, and taking them apart.
--
-- A tensor with an unknown extent ("?") has an OpenType, whose `extents` has false there.

local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local scope = require("tvm.relay.scope")
local te = require("tvm.te")

local types = {}

local NONE = {}

types.INCOMPLETE = ir.make("IncompleteType")
types.UNIT = ir.make("TupleType")

---@param x any
---@return boolean
function types.is_type(x) return select(2, native.type_of(x)) == "GraphType" end

---@param caller string
---@param given any A type, or its text.
---@return tvm.Node
function types.checked(caller, given)
  if type(given) == "string" then return require("tvm.relay.text.parse").type(given) end
  if not types.is_type(given) then
    errors.raise("%s: expected a type, got %s", caller, errors.describe(given))
  end
  return given
end

local function all_checked(caller, list)
  if type(list) ~= "table" then
    errors.raise("%s: expected a list of types, got %s", caller, errors.describe(list))
  end
  return lists.map(list, function(given) return types.checked(caller, given) end)
end

---The type of a tensor. "?" is an unknown extent.
---@param shape (tvm.Dim|"?"|false)[]
---@param dtype? string float32 by default.
---@return tvm.Node
function types.tensor(shape, dtype)
  options.argument("TensorType", "the shape", shape, "table")
  local extents, known = {}, {}
  for axis = 1, #shape do
    extents[axis] = shape[axis] ~= "?" and shape[axis]
    known[axis] = extents[axis] or 1
  end
  local checked = te.placeholder(known, { dtype = dtype })
  for axis, extent in ipairs(checked.shape) do
    extents[axis] = extents[axis] and extent
  end
  return forms.type({ dtype = checked.dtype, extents = extents })
end

---The type of a tuple.
---@param fields tvm.Node[]
---@return tvm.Node
function types.tuple(fields)
  return ir.make("TupleType", { fields = all_checked("TupleType", fields) })
end

---The type of a function.
---@param params tvm.Node[]
---@param result tvm.Node
---@param type_params? tvm.Node[]
---@return tvm.Node
function types.func(params, result, type_params)
  return ir.make("FuncType", {
    params = all_checked("FuncType", params),
    result = types.checked("FuncType", result),
    type_params = type_params,
  })
end

---The type of a reference.
---@param value tvm.Node
---@return tvm.Node
function types.ref(value) return ir.make("RefType", { value = types.checked("RefType", value) }) end

---Type variables of one name are the same.
---@param symbol string
---@return tvm.Node
function types.var(symbol) return ir.make("TypeVar", { symbol = symbol }) end

---A data type of the module, by its name.
---@param symbol string
---@param args? tvm.Node[]
---@return tvm.Node
function types.call(symbol, args)
  return ir.make("TypeCall", { symbol = symbol, args = all_checked("TypeCall", args or NONE) })
end

---The definition of a data type.
---@param type_params tvm.Node[]
---@param variants any[][] Each is a constructor's name, and then the types of its fields.
---@return tvm.Node
function types.data(type_params, variants)
  options.argument("TypeData", "the variants", variants, "table")
  local function variant_of(given)
    local fields = all_checked("TypeData", { table.unpack(given, 2) })
    return ir.make("Variant", { symbol = given[1], fields = fields })
  end
  return ir.make("TypeData",
    { type_params = type_params, variants = lists.map(variants, variant_of) })
end

---Nil unless it is the type of one tensor.
---@param node tvm.Node
---@return (tvm.Dim|false)[]?
function types.extents(node)
  local kind = ir.kind(node)
  if kind == "TensorType" then return node.shape end
  return kind == "OpenType" and not (node.is_sequence or node.is_optional) and node.extents or nil
end

---Whether a register can hold its values: a tensor, a sequence or an optional.
---@param node tvm.Node
---@return boolean
function types.is_single(node)
  local kind = ir.kind(node)
  return kind == "TensorType" or kind == "OpenType"
end

---The types that it is made of. A function's result is the last.
---@param node tvm.Node
---@return tvm.Node[]
function types.parts(node)
  local kind = ir.kind(node)
  if kind == "TupleType" then return node.fields end
  if kind == "TypeCall" then return node.args end
  if kind == "FuncType" then return lists.join(node.params, { node.result }) end
  return kind == "RefType" and { node.value } or NONE
end

---Rebuild a type, parts first. `rule` returns a replacement, or nothing.
---@param node tvm.Node
---@param rule fun(node: tvm.Node): tvm.Node?
---@return tvm.Node
function types.rewrite(node, rule)
  local kind = ir.kind(node)
  local parts = lists.map(types.parts(node), function(part) return types.rewrite(part, rule) end)
  if kind == "FuncType" then
    local result = table.remove(parts)
    node = node:with({ params = parts, result = result })
  elseif #parts > 0 then
    node = node:with(kind == "TupleType" and { fields = parts }
      or kind == "TypeCall" and { args = parts } or { value = parts[1] })
  end
  return rule(node) or node
end

---The sizes that a type mentions. Some may be repeated.
---@param node tvm.Node
---@return tvm.Expr[]
function types.sizes(node)
  local open = lists.map(ir.collect(node, "OpenType"), function(part)
    return part.extents or NONE
  end)
  return scope.sizes_in_attribute({ node, open })
end

---The type with "?" for each extent that mentions a size for which `is_lost` holds.
---@param node tvm.Node
---@param is_lost? fun(size: any): any Every size by default.
---@return tvm.Node
function types.without_sizes(node, is_lost)
  if #types.sizes(node) == 0 then return node end
  return types.rewrite(node, function(part)
    if not types.is_single(part) then return nil end
    local value = { type = part, dtype = part.dtype } ---@type any
    return forms.type(forms.outside(value, function(size)
      return is_lost ~= nil and not is_lost(size)
    end))
  end)
end

---@param func tvm.Function
---@return tvm.Node
function types.of_function(func)
  local attrs = func.attrs
  return ir.make("FuncType", {
    params = lists.map(func.params, function(param) return param.type end),
    result = attrs.result_type or (attrs.is_program and types.INCOMPLETE or func.body.type),
    type_params = attrs.type_params,
  })
end

---@class tvm.ConstructorInfo
---@field symbol string
---@field owner string The name of its type.
---@field data tvm.Node That type's definition.
---@field tag integer Its position there, from 0.
---@field fields tvm.Node[]

---@param module tvm.Module
---@return table<string, tvm.ConstructorInfo>
function types.constructors(module)
  local found, defined = {}, module.types or NONE
  for _, owner in ipairs(lists.sorted_keys(defined)) do
    for position, variant in ipairs(defined[owner].variants) do
      local symbol = variant.symbol
      if found[symbol] then
        errors.raise("'%s' is a constructor of both %s and %s", symbol, found[symbol].owner, owner)
      end
      found[symbol] = { symbol = symbol, owner = owner, data = defined[owner], tag = position - 1,
        fields = variant.fields }
    end
  end
  return found
end

return types
