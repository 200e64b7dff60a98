-- LiftAllocations: allocate on-chip buffers first in the function, or in their virtual thread.
--
--   before:  for k do local A; load A; local W; load W; gemm end
--   after:   local A; local W; for k do load A; load W; gemm end
--
-- Each has one address anyway, and the instructions that it stood between become neighbours.

local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

---The statement, with the on-chip buffers from within it allocated around its body.
local function gather_in(scope)
  local allocations, is_listed = {}, {}
  local function strip(statement)
    if notes.get(statement, notes.THREADS) and tvm.ir.kind(statement.body) == "For" then
      return statements.map(statement, gather_in)
    end
    if not notes.get(statement, notes.MEMORY) then return statements.map(statement, strip) end
    -- The copies of a peeled loop allocate one buffer.
    if not is_listed[statement.body.buffer] then table.insert(allocations, statement) end
    is_listed[statement.body.buffer] = true
    return strip(statement.body.body)
  end
  return statements.map(scope, function(body)
    body = strip(body)
    for i = #allocations, 1, -1 do
      body = notes.allocate(allocations[i].body.buffer, allocations[i].value, body)
    end
    return body
  end)
end

return tvm.tir.pass("vta.LiftAllocations", gather_in)
