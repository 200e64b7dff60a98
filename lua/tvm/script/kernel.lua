-- `te.kernel`: a script as an operation on te tensors.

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

---@param inputs tvm.TeTensor[]
---@param outputs tvm.TeTensor[] Placeholders with the outputs' shapes and dtypes.
---@param text string
---@param settings tvm.TeKernelOptions
---@return tvm.TeTensor ...
function kernel.define(inputs, outputs, text, settings)
  check_inputs(inputs)
  local name = settings.name or "kernel"
  local syntax = resolve.script(text, name)
  if #syntax.parameters ~= #inputs + #outputs then
    errors.raise("te.kernel: '%s' takes %d tensors, but has %d inputs and %d outputs", name,
      #syntax.parameters, #inputs, #outputs)
  end
  local buffers, arguments, is_input = {}, {}, {}
  for i, tensor in ipairs(outline.joined(inputs, outputs)) do
    buffers[i] = ir.make("Buffer",
      { name = syntax.parameters[i].name, dtype = tensor.dtype, shape = tensor.shape })
    arguments[i], is_input[buffers[i]] = tensors.whole(buffers[i]), i <= #inputs
  end
  local unit, returned = translate.outline({
    func = syntax, source_name = name, env = settings.env or {}, arguments = arguments,
    is_read_only = is_input, outputs = { table.unpack(buffers, #inputs + 1) },
  })
  if #returned > 0 then unit:refuse("a te.kernel returns nothing; it writes to its outputs") end
  local func = ir.make("PrimFunc", { name = name, params = buffers, body = emit.body(unit) })
  local results = {}
  for i, output in ipairs(outputs) do
    local op = ir.make("ExternOp",
      { name = name, inputs = inputs, func = func, position = #inputs + i - 1 })
    results[i] = output:with({ name = buffers[#inputs + i].name, op = op })
  end
  return table.unpack(results)
end

return kernel
