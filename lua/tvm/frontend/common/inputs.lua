-- The values that a graph starts from: its inputs, with their open dimensions, and its weights.

local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local ir = require("tvm.ir")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local inputs = {}

-- Up to this size an initializer may hold a shape, axes or indices, which must be known at once.
local LARGEST_IMMEDIATE_CONSTANT = 64

---Raise if a key of the option names no input.
---@param option string
---@param given table
---@param model { inputs: tvm.FileValueInfo[] }
function inputs.check_names(option, given, model)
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

---@param input tvm.FileValueInfo
---@param given any A tensor, a table, a number or a boolean.
---@return tvm.NDArray
function inputs.constant_tensor(input, given)
  if native.type_of(given) == "Tensor" then
    if given.dtype == input.dtype then return given end
    errors.raise("input '%s' is %s, not %s", input.name, input.dtype, given.dtype)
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
    elseif dim ~= file.UNNAMED then
      -- Files do give one name to dimensions that differ: the first value serves those not given.
      sizes[dim] = sizes[dim] or shape[position]
    end
  end
end

---The declared shape, or else one of the rank that a call has.
local function declared_shape(input, demands)
  local rank = demands:answer("rank", input.name)
  if input.shape or not rank then return input.shape end
  local shape = {}
  for position = 1, rank do shape[position] = file.UNNAMED end
  return shape
end

---The name of an open dimension, which is made up if the file has none.
---@param input { name: string, shape: table? }
---@param position integer
---@return string
function inputs.dim_name(input, position)
  local dim = input.shape and input.shape[position] or file.UNNAMED
  return dim ~= file.UNNAMED and dim or ("%s_dim%d"):format(input.name, position - 1)
end

local function answered_extent(name, position, demands)
  return demands:answer("extent", name, position - 1)
    or demands:answer("unit", name, position - 1) and 1
end

local function open_shape(input, sizes, demands)
  local shape = {}
  for position, dim in ipairs(declared_shape(input, demands)) do
    local known = answered_extent(input.name, position, demands)
    if known then
      shape[position], sizes[dim] = known, sizes[dim] or known
    elseif dim == file.UNNAMED then
      shape[position] = te.var(inputs.dim_name(input, position))
    elseif ir.kind(sizes[dim]) == "Var" and not demands:assume("names") then
      shape[position] = te.var(dim)
    elseif type(dim) == "string" then
      sizes[dim] = sizes[dim] or te.var(dim)
      shape[position] = sizes[dim]
    else
      shape[position] = dim
    end
  end
  return shape
end

---@class tvm.ImportScope
---@field values table<string, tvm.Value> By the file's names.
---@field variables tvm.Value[] The inputs, and then the weights.
---@field params table<string, tvm.NDArray> The weights' data.

local function add_variable(scope, variable)
  scope.values[variable.name] = scope.values[variable.name] or variable
  scope.variables[#scope.variables + 1] = variable
end

local function container_variable(input, demands)
  local shape = declared_shape(input, demands)
  local form = { dtype = input.dtype, rank = shape and #shape, is_sequence = input.is_sequence }
  return (input.is_optional and relay.optional or relay.sequence).var(input.name, form)
end

local function is_container(input) return input.is_sequence or input.is_optional end

---An extent that the user gives as a name stays open.
local function given_shape(name, shape, sizes, demands)
  local dims = {}
  for position, dim in ipairs(type(shape) == "table" and shape or { shape }) do
    local is_name = type(dim) == "string" and dim:find("^[%a_][%w_]*$")
    if is_name then
      sizes[dim] = sizes[dim] or answered_extent(name, position, demands) or te.var(dim)
    end
    dims[position] = is_name and sizes[dim] or dim
  end
  return shapes.dims(dims, ("the shape of '%s'"):format(name))
end

---A model that waits for a call to tell its ranks takes the dtypes from that call too.
local function ask_for_ranks(unranked, model, constants, demands)
  for _, input in ipairs(#unranked > 0 and model.inputs or {}) do
    if input.is_dtype_open and constants[input.name] == nil then
      unranked[#unranked + 1] = { kind = "dtype", input = input.name }
    end
  end
  demands:ask(unranked)
end

---An input whose value a specialisation is for stays an input, which nothing reads.
local function add_inputs(scope, model, given_shapes, constants, demands)
  local sizes, fixed, unranked = {}, {}, {}
  for _, input in ipairs(model.inputs) do
    local name = input.name
    local value = demands:answer("value", name) or constants[name]
    if is_container(input) then
      if value ~= nil or given_shapes[name] then
        errors.raise("input '%s' is not a tensor, so its shape or value cannot be fixed", name)
      end
    elseif value ~= nil then
      scope.values[name] = relay.const(inputs.constant_tensor(input, value))
      fixed[name] = scope.values[name].shape
    elseif given_shapes[name] then
      fixed[name] = given_shape(name, given_shapes[name], sizes, demands)
    elseif not declared_shape(input, demands) then
      unranked[#unranked + 1] = { kind = "rank", input = name }
    end
    if fixed[name] then fix_sizes(input, fixed[name], sizes) end
  end
  ask_for_ranks(unranked, model, constants, demands)
  for _, input in ipairs(model.inputs) do
    if constants[input.name] == nil then
      local variable = is_container(input) and container_variable(input, demands)
        or relay.var(input.name, {
          shape = fixed[input.name] or open_shape(input, sizes, demands),
          dtype = demands:answer("dtype", input.name) or input.dtype,
        })
      add_variable(scope, variable)
      demands:add_input(variable)
      if input.is_compiled_by_shape and not fixed[input.name] then
        demands:on_extents(variable.shape)
      end
    end
  end
end

local function add_initializer(scope, initializer)
  local name, data = initializer.name, file.data_of(initializer)
  if shapes.product(data.shape) <= LARGEST_IMMEDIATE_CONSTANT then
    scope.values[name] = relay.const(data)
  else
    add_variable(scope, relay.var(name, { shape = data.shape, dtype = data.dtype }))
    scope.params[name] = data
  end
end

---@param info tvm.FileValueInfo
---@param shape? tvm.Dim[]|false In place of the declared one.
---@return tvm.Param
function inputs.as_param(info, shape)
  return {
    name = info.name,
    dtype = info.dtype,
    shape = shape and native.list(shapes.slice(shape, 1)) or info.shape,
    scale = info.scale,
    zero_point = info.zero_point,
    is_sequence = info.is_sequence,
    is_optional = info.is_optional,
  }
end

---The inputs that a call must give.
---@param model { inputs: tvm.FileValueInfo[] }
---@param given { shapes: table?, constants: table? }
---@return tvm.Param[]
function inputs.describe(model, given)
  local params = native.list({})
  for _, input in ipairs(model.inputs) do
    local shape = (given.shapes or {})[input.name]
    if (given.constants or {})[input.name] == nil then
      table.insert(params, inputs.as_param(input, type(shape) == "table" and shape))
    end
  end
  return params
end

---@param model { inputs: tvm.FileValueInfo[], initializers: tvm.FileTensor[] }
---@param given { shapes: table?, constants: table? }
---@param demands tvm.Demands
---@return tvm.ImportScope
function inputs.bind(model, given, demands)
  local scope = { values = {}, variables = {}, params = {} }
  inputs.check_names("shapes", given.shapes or {}, model)
  inputs.check_names("constants", given.constants or {}, model)
  add_inputs(scope, model, given.shapes or {}, given.constants or {}, demands)
  for _, initializer in ipairs(model.initializers) do add_initializer(scope, initializer) end
  return scope
end

return inputs
