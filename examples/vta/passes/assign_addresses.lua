-- AssignAddresses: lay the on-chip buffers end to end, so that only numbers are left of them.
--
--   before:  local A = allocate(int8[4, 16]);  local B = allocate(int8[2, 16]);  f(&B[i][0])
--   after:   f(4 + i)

local nests = require("vta.passes.nests")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

---The address of each buffer's first element.
local function lay_out(func, memories)
  local starts, used = {}, {}
  for _, allocate in ipairs(ir.collect(func, "Allocate")) do
    local buffer, memory = allocate.buffer, memories[allocate.buffer]
    if memory and not starts[buffer] then
      local count = tir.constant_value(nests.size(buffer))
      if not count then statements.refuse("'%s' needs a constant size", buffer.name) end
      starts[buffer] = used[memory] or 0
      used[memory] = starts[buffer] + nests.in_elements(count, memory.lanes, buffer)
      if used[memory] > memory.depth then
        statements.refuse("with '%s' the %s memory would need %d elements, but it has %d; use "
          .. "smaller tiles", buffer.name, memory.name, used[memory], memory.depth)
      end
    end
  end
  return starts
end

return tir.pass("vta.AssignAddresses", function(func)
  local memories = notes.memories(func)
  local starts = lay_out(func, memories)
  local function lower(arg)
    local buffer = ir.kind(arg) == "Address" and arg.element.buffer
    if not starts[buffer] then return arg end
    return starts[buffer]
      + nests.in_elements(nests.offset(arg.element), memories[buffer].lanes, buffer)
  end
  return tir.rewrite(statements.map_arguments(func, lower), {
    Pragma = function(pragma) return notes.get(pragma, notes.MEMORY) and pragma.body.body end,
  })
end)
