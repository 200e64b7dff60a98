-- Removes the checks of indices that can be proved, and moves others in front of their loops.
--
--   before:  for i in range(#a) do  check i < #a;  check i + 1 < #b;  check k[i] < #c  end
--   after:   if #a > 0 then  check 1 < #b;  check #a < #b  end
--            for i in range(#a) do  check k[i] < #c  end
--
-- A check moves only if every trip makes it, so the script would have failed anyway.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local outline = require("tvm.script.outline")
local tir = require("tvm.tir")

local checks = {}

---Each proof takes time for each fact, so only this many of a block's latest are kept.
local MOST_RECENT_FACTS = 128

local function in_range(index, extent) return tir.all(index:ge(0), index:lt(extent)) end

---The index that is known to be in range once the check has passed. It cannot stand in for the
---check's own, since it may have wrapped.
local function claim_of(check) return check.claim or check.index end

local function remove_proved(steps, facts)
  local kept, inherited = {}, #facts
  facts = outline.joined(facts, {})
  for _, step in ipairs(steps) do
    local is_needed, fact = true, nil
    if step.kind == "check" then
      local guards, holds = {}, in_range(step.index, step.extent)
      for _, guard in ipairs(step.guards) do
        if not arith.prove(guard, facts) then guards[#guards + 1] = guard end
      end
      step.guards = guards
      is_needed = not arith.prove(holds, outline.joined(facts, guards))
      fact = is_needed and #guards == 0 and holds or nil
    elseif step.kind == "assert" or step.kind == "assume" then
      fact = step.condition
    end
    for field, inner_facts in pairs(outline.facts_inside(step)) do
      step[field] = remove_proved(step[field], outline.joined(facts, inner_facts))
    end
    if is_needed then kept[#kept + 1] = step end
    facts[#facts + 1] = fact
    if #facts > inherited + MOST_RECENT_FACTS then table.remove(facts, inherited + 1) end
  end
  return kept
end

---The stride of the check's index in the loop, if the check can move.
local function movable_stride(check, loop, defined)
  for _, guard in ipairs(check.guards) do
    if outline.mentions_any(guard, defined) then return nil end
  end
  local base, stride = arith.split_linear(check.index, loop.var)
  if not base or not stride then return nil end
  local varies = outline.mentions_any(base, defined) or outline.mentions_any(stride, defined)
  return not varies and tir.convert(stride) or nil
end

---The checks of the first trip and the last, between which the index moves in a straight line.
local function checks_at_ends(check, loop, stride)
  local function at(trip, claimed_trip)
    return {
      kind = "check", line = check.line, message = check.message, extent = check.extent,
      index = ir.substitute(check.index, { [loop.var] = trip }),
      claim = ir.substitute(claim_of(check), { [loop.var] = claimed_trip }),
      guards = outline.joined(check.guards, { loop.trips:gt(0) }),
    }
  end
  if tir.constant_value(stride) == 0 then return { at(0, 0) } end
  -- By this trip the index has surely left the range, and it cannot yet have wrapped back into it.
  local escape = tir.abs(tir.truncdiv(check.extent - 1, stride)) + 1
  return { at(0, 0), at(tir.min(loop.trips - 1, escape), loop.trips - 1) }
end

---Adds the checks that can move to `before`. What they establish is assumed inside the loop, and
---the part of it that holds for the loop as a whole is listed as `loop.known`.
local function hoist_from(loop, before)
  local defined, assumed, kept = { [loop.var] = true }, {}, {}
  local function assume(fact) assumed[#assumed + 1] = { kind = "assume", condition = fact } end
  loop.known = {}
  for _, step in ipairs(loop.body) do
    if step.var then defined[step.var] = true end
    local stride = step.kind == "check" and movable_stride(step, loop, defined)
    if not stride then kept[#kept + 1] = step end
    for _, moved in ipairs(stride and checks_at_ends(step, loop, stride) or {}) do
      before[#before + 1] = moved
      if arith.prove(tir.all(table.unpack(step.guards)), loop.range) then
        table.insert(loop.known, in_range(moved.claim, moved.extent))
        assume(loop.known[#loop.known])
      end
    end
    if stride and #step.guards == 0 then assume(in_range(claim_of(step), step.extent)) end
  end
  loop.body = outline.joined(assumed, kept)
end

local function hoist(steps)
  local result = {}
  for _, step in ipairs(steps) do
    for field in pairs(outline.facts_inside(step)) do step[field] = hoist(step[field]) end
    if step.kind == "loop" then hoist_from(step, result) end
    result[#result + 1] = step
  end
  return result
end

---@param steps tvm.ScriptStep[]
---@return tvm.ScriptStep[]
function checks.reduce(steps) return remove_proved(hoist(remove_proved(steps, {})), {}) end

return checks
