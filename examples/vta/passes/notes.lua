-- The marks that the passes leave in the loops for one another.

local hardware = require("vta.hardware")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local notes = {
  ---A pragma around an Allocate, which names the buffer's on-chip memory.
  MEMORY = "vta.memory",
  ---A pragma around instructions, which names the module that runs them.
  MODULE = "vta.module",
  ---A pragma around a loop, with its count of virtual threads.
  THREADS = "vta.threads",
  ---A call that stands for one step of the compute module, until FoldMicroOps.
  STEP = "vta.step",
}

---@param statement tvm.Node
---@param key string
---@return any value Nil unless the statement is a pragma with that key.
function notes.get(statement, key)
  return ir.kind(statement) == "Pragma" and statement.key == key and statement.value or nil
end

---@param key string
---@param value string|integer
---@param body tvm.Node
---@return tvm.Node
function notes.put(key, value, body)
  return ir.make("Pragma", { key = key, value = value, body = body })
end

---@param operation string
---@param target tvm.Node The address of the accumulators that it changes.
---@param ... any For "gemm", the addresses of the input and the weight, and the stride of the
---weight's rows. For the ALU, an address or a number.
---@return tvm.Node
function notes.step(operation, target, ...)
  return notes.put(notes.MODULE, "compute", statements.call(notes.STEP, operation, target, ...))
end

---@param buffer tvm.Node
---@param memory vta.MemoryName
---@param body tvm.Node
---@return tvm.Node
function notes.allocate(buffer, memory, body)
  return notes.put(notes.MEMORY, memory, ir.make("Allocate", { buffer = buffer, body = body }))
end

---The memory of each on-chip buffer that is allocated within a node.
---@param root tvm.Node
---@return table<tvm.Node, vta.Memory>
function notes.memories(root)
  local memories = {}
  for _, pragma in ipairs(ir.collect(root, "Pragma")) do
    local name = notes.get(pragma, notes.MEMORY)
    if name then memories[pragma.body.buffer] = hardware.MEMORIES[name] end
  end
  return memories
end

---The buffers whose addresses a statement takes or that it loads from, and whether it may write.
---@param statement tvm.Node
---@return table<tvm.Node, "reads"|"writes">
function notes.accesses(statement)
  local accesses = {}
  tir.post_order_visit(statement, {
    Load = function(load) accesses[load.buffer] = accesses[load.buffer] or "reads" end,
    Address = function(address)
      if address.is_written then accesses[address.element.buffer] = "writes" end
    end,
  })
  return accesses
end

return notes
