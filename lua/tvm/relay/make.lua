-- Making the nodes of a graph. Every value is typed as it is made.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local options = require("tvm.runtime.options")
local signature = require("tvm.relay.signature")
local te = require("tvm.te")

---A variable, constant, call, tuple or item.
---@class tvm.Value: tvm.Node
---@field type tvm.TensorType
---@field shape tvm.Dim[]
---@field dtype string
---@field name string Of a variable or a call.
---@field data tvm.NDArray Of a constant.
---@field op string|tvm.Function Of a call.
---@field args tvm.Value[] Of a call.
---@field attrs table Of a call.
---@field is_constant boolean Of a call.
---@field fields tvm.Value[] Of a tuple.
---@field tuple tvm.Value Of an item.
---@field index integer Of an item, from 0.
---@field bodies tvm.Function[] Of a branch or a loop.
---@field capture_count integer Of a branch or a loop.
---@field dim fun(self: tvm.Value, axis: integer): tvm.Dim The extent of an axis.
---@field astype fun(self: tvm.Value, dtype: string): any With each element converted.
---@field reshape fun(self: tvm.Value, shape: any): any In another shape. One extent may be -1.
---@field slice fun(self: tvm.Value, axis: integer, begin: any, stop?: any): any
---A range of one axis.
---@field copy fun(self: tvm.Value): any Itself, since nothing changes a graph value.
---@field lt fun(self: tvm.Value, other: any): any Bools: where it is less than `other`.
---@field le fun(self: tvm.Value, other: any): any Bools: where it is at most `other`.
---@field gt fun(self: tvm.Value, other: any): any Bools: where it is greater than `other`.
---@field ge fun(self: tvm.Value, other: any): any Bools: where it is at least `other`.
---@field eq fun(self: tvm.Value, other: any): any Bools: where it is equal to `other`.
---@field ne fun(self: tvm.Value, other: any): any Bools: where it is not equal to `other`.
---@operator add(tvm.Value|number): tvm.Value
---@operator sub(tvm.Value|number): tvm.Value
---@operator mul(tvm.Value|number): tvm.Value
---@operator div(tvm.Value|number): tvm.Value
---@operator unm: tvm.Value

---@class tvm.Function: tvm.Node
---@field params tvm.Value[]
---@field body tvm.Value
---@field attrs table `output_names`, `requirements`, and those of relay/scope.lua.

---@class tvm.Module: tvm.Node
---@field functions table<string, tvm.Function>

local make = {}

local describe = errors.describe

---@param x any
---@return string? kind Of its type, if it is a graph value.
local function type_kind(x)
  local _, family = native.type_of(x)
  return family == "GraphValue" and native.type_of(x.type) or nil
end

---Whether `x` is a graph value that stands for one tensor.
---@param x any
---@return boolean
function make.is_tensor(x)
  return type_kind(x) == "TensorType"
end

---Whether `x` is a graph value that stands for several.
---@param x any
---@return boolean
function make.is_tuple(x)
  return type_kind(x) == "TupleType"
end

---Whether a value depends on no variable and no size.
---@param value tvm.Value
---@return boolean
function make.is_constant(value)
  local kind = ir.kind(value)
  if kind == "Item" then return make.is_constant(value.tuple) end
  return kind == "Constant" or (kind == "GraphCall" and value.is_constant)
end

---A constant of one element, which fusion puts into the code, where it can be simplified with.
---@param value tvm.Value
---@return boolean
function make.is_literal(value) return ir.kind(value) == "Constant" and value.data.size == 1 end

local function is_single(x) return type_kind(x) == "TensorType" or type_kind(x) == "OpenType" end

local function check_values(what, values, fits)
  if type(values) ~= "table" then
    errors.raise("%s: expected a list of graph values, got %s", what, describe(values))
  end
  for position = 1, #values do
    if not fits(values[position]) then
      local found = is_single(values[position]) and "a sequence or an optional"
        or describe(values[position])
      errors.raise("%s: argument %d must be a graph tensor, got %s", what, position, found)
    end
  end
  return values
end

---An `nd` tensor as a constant, and anything else as it is.
---@param value any
---@return any
function make.lifted(value) return nd.is_tensor(value) and make.const(value) or value end

---The same for a list, which is copied if it holds an `nd` tensor.
---@param values any
---@return any
function make.all_lifted(values)
  local converted = values
  for position = 1, type(values) == "table" and #values or 0 do
    if nd.is_tensor(values[position]) then
      if rawequal(converted, values) then converted = table.move(values, 1, #values, 1, {}) end
      converted[position] = make.const(values[position])
    end
  end
  return converted
end

---Raise unless all are tensors, sequences or optionals. An `nd` tensor becomes a constant.
---@param what string
---@param values any
---@return tvm.Value[] values
function make.checked(what, values)
  return check_values(what, make.all_lifted(values), is_single)
end

---@param name string
---@param tensor_type tvm.TensorType|tvm.Node Or an OpenType.
---@return tvm.Value
function make.var_of_type(name, tensor_type)
  return ir.make("GraphVar", { name = name, type = tensor_type, dtype = tensor_type.dtype })
end

---An input of a function. An open extent is a size from `te.var`.
---@param name string
---@param given { shape: tvm.Dim[], dtype: string? } The dtype is float32 by default.
---@return tvm.Value
function make.var(name, given)
  if type(name) ~= "string" then
    errors.raise("relay.var: the name must be a string, got %s", describe(name))
  end
  given = options.check("relay.var", given, { shape = "table", dtype = "string" })
  if not given.shape then errors.raise("relay.var: '%s' needs a shape", name) end
  local tensor = te.placeholder(given.shape, { name = name, dtype = given.dtype })
  local tensor_type = ir.make("TensorType", { shape = tensor.shape, dtype = tensor.dtype })
  return make.var_of_type(name, tensor_type)
end

---No tensor has a custom dtype, so such a constant is a call.
local function custom_const(data, dtype)
  if type(data) == "number" or type(data) == "boolean" then
    return make.call("full", {}, { shape = {}, dtype = dtype, value = data })
  end
  return make.call("reinterpret", { make.const(data, dtypes.storage(dtype)) }, { dtype = dtype })
end

---A constant. A tensor is shared, unless it is a strided view, which is copied.
---@param data tvm.NDArray|number|boolean
---@param dtype? string For a number, float32 by default. A tensor holds a custom dtype's bits.
---@return tvm.Value
function make.const(data, dtype)
  if type(dtype) == "string" and dtypes.is_custom(dtype) then
    return custom_const(data, dtype)
  elseif type(data) == "number" or type(data) == "boolean" then
    local default = type(data) == "boolean" and "bool" or "float32"
    data = nd.full({}, data, { dtype = dtype or default })
  elseif not nd.is_tensor(data) then
    errors.raise("relay.const: expected a tensor or a number, got %s", describe(data))
  elseif dtype and dtype ~= data.dtype then
    errors.raise("relay.const: the tensor is %s, not %s", data.dtype, dtype)
  end
  if not pcall(data.reshape, data, data.shape) then data = data:copy() end
  local tensor_type = ir.make("TensorType", { shape = data.shape, dtype = data.dtype })
  return ir.make("Constant", { data = data, type = tensor_type, dtype = data.dtype })
end

---A call of an operator. If that has several results, it stands for their tuple.
---@param op string
---@param args tvm.Value[]
---@param attrs? table
---@param name? string What the source model calls it, for errors and profiles.
---@return tvm.Value
function make.call(op, args, attrs, name)
  check_values(op, args, make.is_tensor)
  local ok, known = pcall(signature.infer, op, args, attrs or {})
  if not ok then
    if type(known) ~= "string" then error(known, 0) end
    local place = name and name ~= "" and ("node '%s': "):format(name) or ""
    errors.raise("%s%s", place, errors.message(known))
  end
  ---@cast known tvm.Signature
  return make.call_as(known, args, name)
end

---The same, for arguments whose types are known to be those of a signature.
---@param known tvm.Signature
---@param args tvm.Value[]
---@param name? string
---@return tvm.Value
function make.call_as(known, args, name)
  local is_constant = not (known.has_open_sizes or known.is_impure)
  for _, arg in ipairs(args) do
    is_constant = is_constant and make.is_constant(arg)
  end
  local call = ir.make("GraphCall", {
    op = known.op,
    args = args,
    attrs = known.attrs,
    type = known.type,
    dtype = known.type.dtype,
    name = name or "",
    is_constant = is_constant,
  })
  signature.remember(call, known)
  return call
end

---The same tensor as a value of its own, which is never taken for a constant.
---@param value tvm.Value
---@return tvm.Value
function make.distinct(value)
  return make.call("identity", { value }):with({ is_constant = false })
end

local function item_of_type(tuple, index, own)
  return ir.make("Item", { tuple = tuple, index = index, type = own, dtype = own.dtype })
end

---@param tuple tvm.Value
---@param index integer From 0.
---@return tvm.Value
function make.item(tuple, index)
  if not make.is_tuple(tuple) then
    errors.raise("relay.item: expected a tuple, got %s", describe(tuple))
  end
  local types = tuple.type.fields
  if math.type(index) ~= "integer" or index < 0 or index >= #types then
    errors.raise("relay.item: a tuple of %d has no item %s", #types, describe(index))
  end
  if ir.kind(tuple) == "Tuple" then return tuple.fields[index + 1] end
  return item_of_type(tuple, index, types[index + 1])
end

---The items of a tuple, or else the value alone.
---@param value tvm.Value
---@return tvm.Value[]
function make.items(value)
  if not make.is_tuple(value) then return { value } end
  if ir.kind(value) == "Tuple" then return lists.join(value.fields) end
  local items = {}
  for position, own in ipairs(value.type.fields) do
    items[position] = item_of_type(value, position - 1, own)
  end
  return items
end

---The results of a function that has several.
---@param fields tvm.Value[]
---@return tvm.Value
function make.tuple(fields)
  fields = make.checked("relay.tuple", fields)
  local types = {}
  for position, field in ipairs(fields) do
    types[position] = field.type
  end
  return ir.make("Tuple", { fields = fields, type = ir.make("TupleType", { fields = types }) })
end

---@param params tvm.Value[] Variables, with distinct names.
---@param body tvm.Value A tensor, or a tuple of them.
---@param given? { output_names: string[]? }
---@return tvm.Function
function make.func(params, body, given)
  given = options.check("relay.func", given, { output_names = "table" })
  make.checked("relay.func", params)
  local seen = {}
  for position, param in ipairs(params) do
    if ir.kind(param) ~= "GraphVar" then
      errors.raise("relay.func: parameter %d must come from relay.var", position)
    end
    if seen[param.name] then
      errors.raise("relay.func: two parameters are called '%s'", param.name)
    end
    seen[param.name] = true
  end
  body = make.lifted(body)
  local is_tuple = make.is_tuple(body)
  if is_tuple and ir.kind(body) ~= "Tuple" then body = make.tuple(make.items(body)) end
  if not is_tuple and not is_single(body) then
    errors.raise("relay.func: the body must be a graph value, got %s", describe(body))
  end
  local names, output_count = given.output_names, is_tuple and #body.fields or 1
  if names and #names ~= output_count then
    errors.raise("relay.func: %d output names for %d outputs", #names, output_count)
  end
  return ir.make("Function", { params = params, body = body, attrs = { output_names = names } })
end

---@param functions table<string, tvm.Function> A model is built from the one called `main`.
---@return tvm.Module
function make.module(functions)
  if type(functions) ~= "table" then
    errors.raise("relay.module: expected { main = func }, got %s", describe(functions))
  end
  for name, func in pairs(functions) do
    if type(name) ~= "string" or ir.kind(func) ~= "Function" then
      errors.raise("relay.module: entry '%s' must be a named relay.func", tostring(name))
    end
  end
  return ir.make("Module", { functions = functions })
end

return make
