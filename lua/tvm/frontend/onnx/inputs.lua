-- The values that a graph starts from: its inputs, with their open dimensions, and its weights.

local errors = require("tvm.runtime.errors")
local model_file = require("tvm.frontend.onnx.model_file")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local inputs = {}

-- Up to this size an initializer may hold a shape, axes or indices, which must be known at once.
local LARGEST_IMMEDIATE_CONSTANT = 64

local function check_names(option, given, model)
  local names, known = {}, {}
  for position, input in ipairs(model.inputs) do
    names[position], known[input.name] = input.name, true
  end
  for name in pairs(given) do
    if not known[name] then
      errors.raise("%s: the model has no input '%s'; its inputs are: %s",
        option, tostring(name), table.concat(names, ", "))
    end
  end
end

local function constant_tensor(input, given)
  if native.type_of(given) == "Tensor" then
    if given.dtype == input.dtype then return given end
    errors.raise("constants: input '%s' is %s, not %s", input.name, input.dtype, given.dtype)
  end
  if type(given) == "table" then return nd.array(given, { dtype = input.dtype }) end
  local shape = {}
  for position in ipairs(input.shape or {}) do shape[position] = 1 end
  return nd.full(shape, given, { dtype = input.dtype })
end

-- Records in `sizes` what a given shape fixes, so that it holds for every input with those names.
local function fix_sizes(input, shape, sizes)
  local declared = input.shape or shape
  local function refuse(reason)
    errors.raise("input '%s' is declared as %s, which %s does not fit%s",
      input.name, shapes.text(declared), shapes.text(shape), reason or "")
  end
  if #declared ~= #shape then refuse() end
  for position, dim in ipairs(declared) do
    if type(dim) ~= "string" then
      if dim ~= shape[position] then refuse() end
    elseif dim ~= model_file.UNNAMED then
      -- Files do give one name to dimensions that differ: the first value serves those not given.
      sizes[dim] = sizes[dim] or shape[position]
    end
  end
end

local function open_shape(input, sizes)
  if not input.shape then
    errors.raise("input '%s' has no declared shape; give one with the `shapes` option", input.name)
  end
  local shape = {}
  for position, dim in ipairs(input.shape) do
    if dim == model_file.UNNAMED then
      shape[position] = te.var(("%s_dim%d"):format(input.name, position - 1))
    elseif type(dim) == "string" then
      sizes[dim] = sizes[dim] or te.var(dim)
      shape[position] = sizes[dim]
    else
      shape[position] = dim
    end
  end
  return shape
end

---@class tvm.OnnxScope
---@field values table<string, tvm.Value> By ONNX name.
---@field variables tvm.Value[] The inputs, and then the weights.
---@field params table<string, tvm.NDArray> The weights' data.

local function add_variable(scope, name, shape, dtype)
  scope.values[name] = relay.var(name, { shape = shape, dtype = dtype })
  scope.variables[#scope.variables + 1] = scope.values[name]
end

local function add_inputs(scope, model, given_shapes, constants)
  local sizes, fixed = {}, {}
  for _, input in ipairs(model.inputs) do
    local name = input.name
    if constants[name] ~= nil then
      scope.values[name] = relay.const(constant_tensor(input, constants[name]))
      fixed[name] = scope.values[name].shape
    elseif given_shapes[name] then
      fixed[name] = shapes.dims(given_shapes[name], ("the shape of '%s'"):format(name))
    end
    if fixed[name] then fix_sizes(input, fixed[name], sizes) end
  end
  for _, input in ipairs(model.inputs) do
    if constants[input.name] == nil then
      add_variable(scope, input.name, fixed[input.name] or open_shape(input, sizes), input.dtype)
    end
  end
end

local function add_initializer(scope, initializer)
  local name, data = initializer.name, initializer.data
  if not data then errors.raise("initializer '%s': %s", name, initializer.problem) end
  if shapes.product(data.shape) <= LARGEST_IMMEDIATE_CONSTANT then
    scope.values[name] = relay.const(data)
  else
    add_variable(scope, name, data.shape, data.dtype)
    scope.params[name] = data
  end
end

---@param model tvm.OnnxModel
---@param given { shapes: table?, constants: table? }
---@return tvm.OnnxScope
function inputs.bind(model, given)
  local scope = { values = {}, variables = {}, params = {} }
  check_names("shapes", given.shapes or {}, model)
  check_names("constants", given.constants or {}, model)
  add_inputs(scope, model, given.shapes or {}, given.constants or {})
  for _, initializer in ipairs(model.initializers) do add_initializer(scope, initializer) end
  return scope
end

return inputs
