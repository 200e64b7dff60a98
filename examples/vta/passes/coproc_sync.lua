-- CoProcSync: divide the instructions into runs, and place the tokens that tokens.lua finds.
--
--   before:  for n in range(batch) do  load A;  compute A  end
--   after:   for n in range(batch) do  begin;  load A, push;  pop, compute A;  run(&X)  end
--
-- A run is as large as it can be. It has no work for the CPU, and its modules meet only on the
-- chip, since no token passes between loads and stores. The CPU waits for its end.
-- An address is good only during a call, so transfers name their DRAM by its place among `run`'s.

local find_tokens = require("vta.passes.tokens")
local nests = require("vta.passes.nests")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

---The first reason that a statement is not only blocks in loops of known length.
local function find_obstacle(statement, memories)
  if notes.get(statement, notes.MODULE) then return nil end
  local kind = ir.kind(statement)
  if kind == "For" and (tir.constant_value(statement.extent) or 0) < 1 then
    return ("the loop '%s' has no constant extent"):format(statement.var.name)
  elseif kind == "If" or kind == "Let" then
    return "it has a partial tile"
  elseif not (kind == "For" or kind == "Seq" or kind == "Pragma" or memories[statement.buffer]) then
    return "it has work for the CPU"
  end
  for _, child in ipairs(statements.children(statement)) do
    local obstacle = find_obstacle(child, memories)
    if obstacle then return obstacle end
  end
  return nil
end

local function thread_loops(statement)
  local found = {}
  for _, pragma in ipairs(ir.collect(statement, "Pragma")) do
    found[#found + 1] = notes.get(pragma, notes.THREADS) and pragma or nil
  end
  return found
end

---The statement with a number for each address in DRAM, and the addresses that those stand for.
local function number_regions(statement, memories)
  local regions, numbers = {}, {}
  local function number(arg)
    if ir.kind(arg) ~= "Address" or memories[arg.element.buffer] then return arg end
    local own = numbers[arg.element.buffer] or {}
    if not own[arg.is_written] then
      own[arg.is_written], numbers[arg.element.buffer] = #regions, own
      table.insert(regions, arg)
    end
    return own[arg.is_written]
  end
  return statements.map_arguments(statement, number), regions
end

---A buffer in DRAM that is stored, and that a load reads, or the CPU to work out an instruction.
local function find_clash(statement, memories)
  local numbered, regions = number_regions(statement, memories)
  local is_named = {}
  for _, region in ipairs(regions) do
    local buffer = region.element.buffer
    if is_named[buffer] or region.is_written and ir.mentions(numbered, buffer) then
      return buffer.name
    end
    is_named[buffer] = true
  end
  return nil
end

local function why_not_one_run(statement, memories)
  local clash = find_clash(statement, memories)
  return find_obstacle(statement, memories)
    or #thread_loops(statement) > 1 and "it has virtual threads inside"
    or clash and ("it both stores and loads '%s'"):format(clash)
end

local function repeated(calls, count, list)
  for _, call in ipairs(calls or {}) do
    for _ = 1, count do table.insert(list, call) end
  end
  return list
end

---Each virtual thread has its own tokens, so outside their loop one stands for them all.
local function with_tokens(statement, tokens, count)
  local is_block = notes.get(statement, notes.MODULE)
  local inner_count = notes.get(statement, notes.THREADS) and 1 or count
  local inner = is_block and statement.body
    or statements.map(statement, function(child) return with_tokens(child, tokens, inner_count) end)
  local list = repeated(tokens.before[statement], count, {})
  table.insert(list, inner)
  local body = statements.sequence(repeated(tokens.after[statement], count, list))
  return is_block and statement:with({ body = body }) or body
end

local function as_run(statement, memories)
  local threads = thread_loops(statement)[1]
  local ordered = with_tokens(statement, find_tokens(statement), threads and threads.value or 1)
  local body, regions = number_regions(ordered, memories)
  local args = {}
  for _, region in ipairs(regions) do
    local buffer = region.element.buffer
    table.insert(args, region)
    table.insert(args, nests.size(buffer) * (buffer.dtype == "int32" and 4 or 1))
  end
  return statements.sequence({
    statements.call("vta.begin"), body, statements.call("vta.run", table.unpack(args)),
  })
end

local function check_threads(pragma, memories)
  local loop = pragma.body
  if ir.kind(loop) ~= "For" or tir.constant_value(loop.extent) ~= pragma.value then
    statements.refuse("%d virtual threads need a loop whose extent they divide, with their loads "
      .. "and their sums inside it", pragma.value)
  end
  local reason = why_not_one_run(pragma, memories)
  if reason then
    statements.refuse("the loop '%s' cannot run on virtual threads: %s", loop.var.name, reason)
  end
end

return tir.pass("vta.CoProcSync", function(func)
  local memories = notes.memories(func)
  for _, pragma in ipairs(thread_loops(func)) do check_threads(pragma, memories) end
  local function divide(statement)
    if not ir.collect(statement, "Address")[1] then return statement end
    local reason = why_not_one_run(statement, memories)
    if not reason then return as_run(statement, memories) end
    local module = notes.get(statement, notes.MODULE)
    if module then statements.refuse("a block of the %s module cannot run: %s", module, reason) end
    return statements.map(statement, divide)
  end
  return statements.map(func, divide)
end)
