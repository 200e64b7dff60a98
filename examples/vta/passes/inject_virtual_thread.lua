-- InjectVirtualThread: give each thread its own buffers, and let the threads take turns by blocks.
--
--   before:  for t in threads(2) do local A;  for k do load A;  compute A end end
--   after:   local A0, A1;  for k do load A0;  load A1;  compute A0;  compute A1 end
--
-- Each block keeps its tokens, so one thread's load now waits only for its own last compute, and
-- runs during the other's. All threads push and pop in the same order, which pairs tokens rightly.

local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local interleave

local function allocate_for_each(pragma, threads)
  local buffer = pragma.body.buffer
  for number, own in ipairs(threads) do
    own[buffer] = buffer:with({ name = ("%s_thread%d"):format(buffer.name, number - 1) })
  end
  local body = interleave(pragma.body.body, threads)
  for number = #threads, 1, -1 do
    body = notes.allocate(threads[number][buffer], pragma.value, body)
  end
  return body
end

---@param threads table<tvm.Node, tvm.Node>[] What each has in place of a variable or a buffer.
function interleave(statement, threads)
  if notes.get(statement, notes.MEMORY) then return allocate_for_each(statement, threads) end
  if not notes.get(statement, notes.MODULE) and ir.kind(statement) ~= "Evaluate" then
    return statements.map(statement, function(child) return interleave(child, threads) end)
  end
  local turns = {}
  for number, own in ipairs(threads) do turns[number] = ir.substitute(statement, own) end
  return statements.sequence(turns)
end

local function check_private(loop, memories)
  local private = notes.memories(loop)
  for buffer, access in pairs(notes.accesses(loop)) do
    if access == "writes" and memories[buffer] and not private[buffer] then
      statements.refuse("the virtual threads of '%s' would all write '%s'; choose a loop outside "
        .. "the one where that is computed", loop.var.name, buffer.name)
    end
  end
end

return tir.pass("vta.InjectVirtualThread", function(func)
  local memories = notes.memories(func)
  local function inject(statement)
    local count = notes.get(statement, notes.THREADS)
    if not count then return statements.map(statement, inject) end
    local loop, threads = statement.body, {}
    check_private(loop, memories)
    for number = 1, count do threads[number] = { [loop.var] = loop.min + (number - 1) } end
    return interleave(loop.body, threads)
  end
  return inject(func)
end)
