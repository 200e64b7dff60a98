-- Lower a function that needs the VM: to instructions, and a Program for each table.

local Assembler = require("tvm.relay.bytecode.assembler")
local Block = require("tvm.relay.bytecode.block")
local entry_of = require("tvm.relay.bytecode.entry")
local ir = require("tvm.ir")
local lower = require("tvm.relay.lower")
local make = require("tvm.relay.make")
local plugin = require("tvm.plugin")
local shapes = require("tvm.topi.shapes")

local bytecode = {}

---Whether one table cannot run the function.
---@param func tvm.Function|tvm.Module
---@return boolean
function bytecode.is_needed(func)
  if ir.kind(func) == "Module" then return true end
  for _, param in ipairs(func.params) do
    if not make.is_tensor(param) then return true end
  end
  local attrs = func.attrs
  return attrs.has_control or attrs.sizes ~= nil
end

local function emit_graph(code, func)
  local inputs = {}
  for position in ipairs(func.params) do inputs[position] = code:new_register() end
  code:read_sizes(func.params, inputs)
  local registers = shapes.join(inputs, Block.lower(code, func, inputs, {}))
  return entry_of(func, code.sizes, registers), #inputs
end

---@param source tvm.Function|tvm.Module It has been through FuseOps. A module is a program.
---@param target tvm.Target
---@param progress fun(fraction: number)
---@return tvm.Node[] programs
---@return fun(executables: tvm.Executable[]): tvm.Bytecode link Takes them once they are compiled.
function bytecode.lower(source, target, progress)
  local code = Assembler.new()
  local emit = ir.kind(source) == "Module" and require("tvm.relay.bytecode.program") or emit_graph
  local entry, input_count = emit(code, source)
  local programs, tables, lowered = { entry.program }, code.tables, {}
  for position, pending in ipairs(tables) do
    local program = lower(pending.func, target, function(fraction)
      progress((position - 1 + fraction) / #tables)
    end, nil, lowered)
    programs[position + 1] = program:with({ params = shapes.join(pending.sizes, program.params) })
  end
  local register_count, instructions = code.register_count, code.instructions
  return programs, function(executables)
    return plugin["codegen.link"](executables, register_count, entry.bounds, entry.ports,
      input_count, instructions, entry.signature)
  end
end

return bytecode
