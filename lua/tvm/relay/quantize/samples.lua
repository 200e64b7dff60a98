-- Every form of samples, as one stream of a model's inputs by name.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local tables = require("tvm.tables")

local function fits(shape, declared)
  for position, extent in ipairs(declared) do
    if type(extent) == "number" and extent ~= shape[position] then return false end
  end
  return #shape == #declared
end

---How a tensor holds samples of an input: on an axis of their own, or along the batch.
---@param is_stack boolean Whether an open batch is taken a row at a time.
---@return integer count
---@return integer[]? shape Of each. Nil if the tensor is to be used as it is.
local function layout_of(tensor, declared, is_stack)
  local shape = nd.is_tensor(tensor) and { table.unpack(tensor.shape) }
  if not (shape and declared) then return 1 end
  local rest = { table.unpack(shape, 2) }
  if #shape > 0 and fits(rest, declared) then return shape[1], rest end
  if fits(lists.join({ 1 }, shape), declared) then return 1, lists.join({ 1 }, shape) end
  if #shape < 2 or not is_stack and fits(shape, declared) then return 1 end
  local batch = type(declared[1]) == "number" and declared[1] or 1
  local each = lists.join({ batch }, rest)
  if batch == 0 or shape[1] < batch or not fits(each, declared) then return 1 end
  return shape[1] // batch, each
end

local function piece_of(tensor, input, layout, number)
  if layout.shape then
    local rows = tensor.ndim > #layout.shape and 1 or layout.shape[1]
    local first = layout.count > 1 and (number - 1) * rows or 0
    if tensor.ndim >= #layout.shape then tensor = tensor:slice(0, first, first + rows) end
    tensor = tensor:copy():reshape(layout.shape)
  end
  local is_real = nd.is_tensor(tensor) and tensor.dtype:find("float") and input.dtype:find("float")
  return is_real and tensor.dtype ~= input.dtype and tensor:astype(input.dtype) or tensor
end

local function by_name(given, inputs)
  if nd.is_tensor(given) then given = { given } end
  if type(given) ~= "table" then
    errors.raise("quantize: a sample must be a tensor or a table of them, not %s",
      errors.describe(given))
  end
  if #given == 0 then return given end
  local names, named = lists.map(inputs, function(input) return input.name end), {}
  if #given ~= #names then
    errors.raise("quantize: a sample has %d of the model's %d inputs (%s); give a table of them by "
      .. "name", #given, #names, table.concat(names, ", "))
  end
  for position, name in ipairs(names) do named[name] = given[position] end
  return named
end

---An input with only one sample has it in all of them.
local function each_in(given, inputs, is_stack, visit)
  local named, layouts, count = by_name(given, inputs), {}, 1
  for _, input in ipairs(inputs) do
    local own, shape = layout_of(named[input.name], input.shape, is_stack)
    if own ~= 1 and count ~= 1 and own ~= count then
      errors.raise("quantize: input '%s' has %d samples, but another has %d",
        input.name, own, count)
    end
    layouts[input], count = { count = own, shape = shape }, own ~= 1 and own or count
  end
  for number = 1, count do
    local sample = tables.with(named)
    for _, input in ipairs(inputs) do
      sample[input.name] = piece_of(named[input.name], input, layouts[input], number)
    end
    visit(sample)
  end
end

---@param samples tvm.Samples
---@param inputs tvm.Param[]
---@param visit fun(sample: tvm.Tensors)
return function(samples, inputs, visit)
  if type(samples) == "function" then
    for sample in samples, inputs do each_in(sample, inputs, false, visit) end
  elseif nd.is_tensor(samples) or #samples == 0 and next(samples --[[@as table]]) then
    each_in(samples, inputs, true, visit)
  else
    for _, sample in ipairs(samples --[[@as table]]) do each_in(sample, inputs, false, visit) end
  end
end
