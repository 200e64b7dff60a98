-- A script as an operation on te tensors (`te.kernel`), or as the code of a tensor intrinsic.

local emit = require("tvm.script.emit")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local outline = require("tvm.script.outline")
local resolve = require("tvm.script.resolve")
local tensors = require("tvm.script.tensors")
local translate = require("tvm.script.translate")

local kernel = {}

local function check_inputs(inputs)
  if type(inputs) ~= "table" then
    errors.raise("te.kernel: the inputs must be a list such as { A }, not %s",
      errors.describe(inputs))
  end
  for position, input in ipairs(inputs) do
    if ir.kind(input) ~= "TeTensor" then
      errors.raise("te.kernel: input %d must be a te tensor, not %s; a scalar goes in env",
        position, errors.describe(input))
    end
  end
end

---The script's statements on the buffers, of which the first `job.input_count` are only read.
local function body_of(syntax, buffers, job)
  local arguments, is_input = {}, {}
  for i, buffer in ipairs(buffers) do
    arguments[i], is_input[buffer] = tensors.whole(buffer), i <= job.input_count
  end
  local unit, returned = translate.outline({
    func = syntax, source_name = job.name, env = job.env or {}, arguments = arguments,
    is_read_only = is_input, outputs = job.cleared,
  })
  if #returned > 0 then unit:refuse("%s returns nothing; it writes to its outputs", job.what) end
  return emit.body(unit)
end

local function parse(caller, text, name, input_count, output_count)
  local syntax = resolve.script(text, name)
  if #syntax.parameters ~= input_count + output_count then
    errors.raise("%s: '%s' takes %d tensors, but has %d inputs and %d outputs", caller, name,
      #syntax.parameters, input_count, output_count)
  end
  return syntax
end

---@param text string
---@param name string
---@param buffers tvm.Node[] A tensor intrinsic's inputs, and then its output.
---@return tvm.Node
function kernel.statement(text, name, buffers)
  local input_count = #buffers - 1
  return body_of(parse("decl_tensor_intrin", text, name, input_count, 1), buffers,
    { what = "an intrinsic", name = name, input_count = input_count })
end

---@param inputs tvm.TeTensor[]
---@param outputs tvm.TeTensor[] Placeholders with the outputs' shapes and dtypes.
---@param text string
---@param settings tvm.TeKernelOptions
---@return tvm.TeTensor ...
function kernel.define(inputs, outputs, text, settings)
  check_inputs(inputs)
  local name = settings.name or "kernel"
  local syntax, buffers = parse("te.kernel", text, name, #inputs, #outputs), {}
  for i, tensor in ipairs(outline.joined(inputs, outputs)) do
    buffers[i] = ir.make("Buffer",
      { name = syntax.parameters[i].name, dtype = tensor.dtype, shape = tensor.shape })
  end
  local body = body_of(syntax, buffers, {
    what = "a te.kernel", name = name, env = settings.env, input_count = #inputs,
    cleared = settings.zeroed == false and {} or { table.unpack(buffers, #inputs + 1) },
  })
  local func = ir.make("PrimFunc", { name = name, params = buffers, body = body })
  local results = {}
  for i, output in ipairs(outputs) do
    local op = ir.make("ExternOp",
      { name = name, inputs = inputs, func = func, position = #inputs + i - 1 })
    results[i] = output:with({ name = buffers[#inputs + i].name, op = op })
  end
  return table.unpack(results)
end

return kernel
