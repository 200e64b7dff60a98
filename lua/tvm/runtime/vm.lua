-- Bytecode, dressed as the executable that a model expects.

local native = require("tvm.native")

local vm = {}

---Instructions and the tables that they run; see csrc/lua/vm.c.
---@class tvm.Bytecode
---@field tables tvm.Executable[]
---@field signature tvm.Param[] The inputs, and then the outputs.
---@field input_count integer

local function summarize(tables, output_count)
  local summary = { name = tables[1].summary.name, output_count = output_count }
  local step_names = native.list({})
  for _, part in ipairs(tables) do
    for _, key in ipairs({ "weight_bytes", "step_count", "kernel_count" }) do
      summary[key] = (summary[key] or 0) + part.summary[key]
    end
    for _, name in ipairs(part.step_names) do step_names[#step_names + 1] = name end
  end
  return summary, step_names
end

---@param bytecode tvm.Bytecode
---@return tvm.Executable
function vm.executable(bytecode)
  local params, input_count = bytecode.signature, bytecode.input_count
  local summary, step_names = summarize(bytecode.tables, #params - input_count)
  return {
    params = params,
    summary = summary,
    step_names = step_names,
    tables = bytecode.tables,
    bytecode = bytecode,
  }
end

return vm
