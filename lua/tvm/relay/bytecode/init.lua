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
---@param func tvm.Function
---@return boolean
function bytecode.is_needed(func)
  for _, param in ipairs(func.params) do
    if not make.is_tensor(param) then return true end
  end
  local attrs = func.attrs
  return attrs.has_control or attrs.sizes ~= nil
end

local function take_inputs(code, params)
  local registers = {}
  for position, param in ipairs(params) do
    registers[position] = code:new_register()
    for axis, extent in ipairs(make.is_tensor(param) and param.shape or {}) do
      if ir.kind(extent) == "Var" and not code.slots[extent] then
        code:emit("extent", param.name, code:new_slot(extent), registers[position], axis - 1)
      end
    end
  end
  return registers
end

---@param func tvm.Function It has been through FuseOps.
---@param target tvm.Target
---@param progress fun(fraction: number)
---@return tvm.Node[] programs
---@return fun(executables: tvm.Executable[]): tvm.Bytecode link Takes them once they are compiled.
function bytecode.lower(func, target, progress)
  local code = Assembler.new()
  local inputs = take_inputs(code, func.params)
  local entry = entry_of(func, code.sizes, shapes.join(inputs, Block.lower(code, func, inputs, {})))
  local programs, tables = { entry.program }, code.tables
  for position, pending in ipairs(tables) do
    local program = lower(pending.func, target, function(fraction)
      progress((position - 1 + fraction) / #tables)
    end)
    programs[position + 1] = program:with({ params = shapes.join(pending.sizes, program.params) })
  end
  local register_count, instructions = code.register_count, code.instructions
  return programs, function(executables)
    return plugin["codegen.link"](executables, register_count, entry.bounds, entry.ports, #inputs,
      instructions, entry.signature)
  end
end

return bytecode
