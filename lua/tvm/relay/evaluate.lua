-- Compute one call on constant tensors, now, through the operator's own compute.
--
-- Small results come from the interpreter. Large ones come from compiled kernels whose extents are
-- open, so that all the weights of a model share a few of them.

local Memo = require("tvm.memo")
local access = require("tvm.relay.access")
local distinct = require("tvm.relay.kernel").distinct
local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local nd = require("tvm.runtime.nd")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local te = require("tvm.te")

---Beyond this, interpreting a model's many weights costs more than compiling one kernel.
local MOST_ELEMENTS_INTERPRETED = 4096

local interpreted, compiled = Memo.new(1024), Memo.new(64)

---`tvm.build` and `tvm.interpret` are both ways to make a kernel of a formula.
local function kernel_of(way, inputs, outputs)
  -- The kernel is cached, so no pass of one build's context may shape it.
  local _ <close> = require("tvm.transform.context").default:enter()
  return require("tvm.build")[way](shapes.join(inputs, distinct(outputs, inputs)))
end

---For a pointwise operator, the fewest axes that give the same broadcast.
---@return integer[][] input_shapes
---@return integer[] output_shape
local function collapsed(tensors, shape)
  local padded, merged, output, previous = {}, {}, {}, nil
  for input, tensor in ipairs(tensors) do
    padded[input], merged[input] = extents.padded(tensor.shape, #shape), {}
  end
  for position, extent in ipairs(shape) do
    local pattern = ""
    for input in ipairs(tensors) do
      pattern = pattern .. (padded[input][position] == 1 and "1" or "n")
    end
    if extent ~= 1 then
      local axis = pattern == previous and #output or #output + 1
      output[axis], previous = (output[axis] or 1) * extent, pattern
      for input, own in ipairs(merged) do
        own[axis] = (own[axis] or 1) * padded[input][position]
      end
    end
  end
  return merged, output
end

---A kernel for any extents where `forms` has a name, or false if the operator needs to know them.
local function compile_open(known, forms)
  local inputs, sizes = {}, {}
  for input, form in ipairs(forms) do
    local shape = {}
    for position, name in ipairs(form) do
      sizes[name] = sizes[name] or (name == 1 and 1 or te.var(name))
      shape[position] = sizes[name]
    end
    inputs[input] = te.placeholder(shape, { dtype = known.inputs[input].dtype })
  end
  local ok, output, requirements = pcall(operator.apply, known.op, inputs, known.attrs)
  return ok and #requirements == 0 and kernel_of("build", inputs, operator.results(output))
end

local function open_kernel(known, tensors, is_pointwise)
  local forms, input_dtypes = {}, {}
  for input, tensor in ipairs(tensors) do
    forms[input], input_dtypes[input] = {}, known.inputs[input].dtype
    for position, extent in ipairs(tensor.shape) do
      local shared = extent == 1 and 1 or "n" .. position
      forms[input][position] = is_pointwise and shared or ("n%d_%d"):format(input, position)
    end
  end
  local text = key.of({ known.op, known.attrs, forms, input_dtypes })
  return compiled:get(text, compile_open, known, forms)
end

local function run_compiled(call, tensors, results)
  local known, is_pointwise = signature.of(call), access.of(call).is_pointwise
  ---@cast known -?
  local views = shapes.join(tensors, results)
  if is_pointwise then
    local input_shapes, shape = collapsed(tensors, known.shape)
    for position, view_shape in ipairs(shapes.join(input_shapes, { shape })) do
      views[position] = views[position]:reshape(view_shape)
    end
  end
  local kernel = open_kernel(known, shapes.slice(views, 1, #tensors), is_pointwise)
  if kernel then
    kernel(table.unpack(views))
  else
    kernel = compiled:get(known.key, kernel_of, "build", known.inputs, known.outputs)
    kernel(table.unpack(shapes.join(tensors, results)))
  end
  -- A view would keep its tensor's memory until the next collection.
  for _, view in ipairs(is_pointwise and views or {}) do
    view:free()
  end
end

---Its lowerings may call C, which the interpreter cannot.
local function has_custom_dtype(known)
  for _, tensor in ipairs(shapes.join(known.inputs, known.outputs)) do
    if dtypes.is_custom(tensor.dtype) then return true end
  end
  return false
end

local function compute(call, tensors)
  local known, kind = signature.of(call), access.of(call)
  ---@cast known -?
  if kind.is_reshape then return { tensors[1]:reshape(known.shape) } end
  local results, size = {}, 0
  for position, output in ipairs(known.outputs) do
    results[position] = nd.empty(output.shape, { dtype = dtypes.storage(output.dtype) })
    size = size + results[position].size
  end
  local work, reads_all = size, kind.class == "reduction" or kind.class == "opaque"
  for _, tensor in ipairs(reads_all and tensors or {}) do
    work = math.max(work, tensor.size)
  end
  if work > MOST_ELEMENTS_INTERPRETED or size > 0 and has_custom_dtype(known) then
    run_compiled(call, tensors, results)
  elseif size > 0 then
    local kernel = interpreted:get(known.key, kernel_of, "interpret", known.inputs, known.outputs)
    kernel(table.unpack(shapes.join(tensors, results)))
  end
  return results
end

---@param call tvm.Value A call of an operator, with fixed shapes; or an item of one.
---@param tensors any[] Its arguments, compact. Here a custom dtype is its bits.
---@return any result A tensor, which may be a view of an argument; for a tuple, a list of them.
return function(call, tensors)
  if ir.kind(call) == "Item" then return tensors[1][call.index + 1] end
  local ok, result = pcall(compute, call, tensors)
  if not ok then
    errors.raise("node '%s': %s", call.name ~= "" and call.name or call.op, errors.message(result))
  end
  return #result > 1 and result or result[1]
end
