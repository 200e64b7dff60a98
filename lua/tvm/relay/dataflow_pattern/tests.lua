-- The questions that a pattern asks about one value, each made from what the user wants.

local access = require("tvm.relay.access")
local constants = require("tvm.relay.constants")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local operator = require("tvm.topi.operator")
local signature = require("tvm.relay.signature")

local tests = { properties = {} }

local function expect(caller, what, is_right, given)
  if not is_right then
    errors.raise("%s: expected %s, got %s", caller, what, errors.describe(given))
  end
end

---@param caller string
---@param value any
function tests.check_value(caller, value)
  expect(caller, "a graph value", select(2, native.type_of(value)) == "GraphValue", value)
end

---@param name? string
---@return function
function tests.variable(name)
  expect("is_var", "a name", name == nil or type(name) == "string", name)
  return function(value)
    return ir.kind(value) == "GraphVar" and value.name == (name or value.name)
  end
end

---@param number? number
---@return function
function tests.constant(number)
  if number == nil then return make.is_constant end
  expect("is_constant", "a number", type(number) == "number", number)
  return function(value)
    if not (make.is_tensor(value) and make.is_constant(value)) then return false end
    local is_float = value.dtype:find("^b?float")
    local rounded = is_float and nd.full({}, number, { dtype = value.dtype }):item() or number
    return constants.uniform(value) == rounded
  end
end

---@param wanted tvm.Value
---@return function
function tests.equal_to(wanted)
  tests.check_value("is_expr", wanted)
  return function(value) return rawequal(value, wanted) or ir.structural_equal(value, wanted) end
end

---A number also equals a list of nothing else, as it does for strides.
local function is_same(actual, wanted)
  if type(actual) == "table" and type(wanted) == "table" and #actual ~= #wanted then
    return false
  end
  local list = type(actual) == "table" and actual or type(wanted) == "table" and wanted
  if not list then
    return rawequal(actual, wanted) or ir.kind(actual) and ir.kind(wanted)
      and ir.structural_equal(actual, wanted)
  end
  local function at(value, key)
    if type(value) == "table" then return value[key] end
    return value
  end
  for key in pairs(list) do
    if not is_same(at(actual, key), at(wanted, key)) then return false end
  end
  return next(list) ~= nil or type(actual) == type(wanted)
end

---An axis is the same from either end. Where an operator adds axes, it is one of the result's.
local function from_start(axis, known)
  local rank = known.inputs[1] and #known.inputs[1].shape or 0
  if rank < #known.outputs[1].shape then return axis end
  local function count(number)
    return math.type(number) and number < 0 and number + rank or number
  end
  return type(axis) == "table" and lists.map(axis, count) or count(axis)
end

local function has_attribute(value, name, wanted)
  if ir.kind(value) ~= "GraphCall" then return false end
  if name == "TOpPattern" then return access.of(value).class == wanted end
  local known = signature.of(value)
  if not known then return is_same(value.op.attrs[name], wanted) end
  -- The operator's own spelling: "NCHW" is kept as "channels_first".
  local declared = operator.get(known.op).attrs[name]
  if type(declared) == "table" and declared.parse then
    local is_valid, parsed = pcall(declared.parse, wanted, name)
    if is_valid then wanted = parsed end
  end
  if name ~= "axis" then return is_same(known.attrs[name], wanted) end
  return is_same(from_start(known.attrs.axis, known), from_start(wanted, known))
end

function tests.properties.has_attr(attrs)
  expect("has_attr", "a table of attributes", type(attrs) == "table", attrs)
  local is_class = attrs.TOpPattern == nil
  for _, class in ipairs(access.CLASSES) do is_class = is_class or class == attrs.TOpPattern end
  expect("has_attr", "a TOpPattern among " .. table.concat(access.CLASSES, ", "), is_class,
    attrs.TOpPattern)
  return function(value)
    for name, wanted in pairs(attrs) do
      if not has_attribute(value, name, wanted) then return false end
    end
    return true
  end
end

function tests.properties.has_dtype(dtype)
  expect("has_dtype", "a dtype's name", type(dtype) == "string", dtype)
  nd.empty({ 0 }, { dtype = dtype })
  return function(value) return make.is_tensor(value) and value.dtype == dtype end
end

function tests.properties.has_shape(shape)
  expect("has_shape", "a list of extents", type(shape) == "table", shape)
  local count = 0
  for _ in pairs(shape) do count = count + 1 end
  for position = 1, count do
    local extent = shape[position]
    expect("has_shape", "an extent, or false for any",
      extent == false or ir.kind(extent) or math.type(extent) and extent >= 0, extent)
  end
  return function(value)
    local own = make.is_tensor(value) and value.shape
    if not own or #own ~= #shape then return false end
    for position, extent in ipairs(shape) do
      if extent and not extents.equal(extent, own[position]) then return false end
    end
    return true
  end
end

function tests.properties.has_type(wanted)
  expect("has_type", "a type, such as value.type", (ir.kind(wanted) or ""):find("Type"), wanted)
  return function(value) return value.type and ir.structural_equal(value.type, wanted) end
end

return tests
