-- Branches and loops that depend on data. Their bodies change the heap, and what they change
-- becomes the results of a Branch, or the state of a Repeat.

local Heap = require("tvm.frontend.pytorch.program.heap")
local Run = require("tvm.frontend.pytorch.program.run")
local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local lists = require("tvm.runtime.lists")
local patterns = require("tvm.frontend.pytorch.program.patterns")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local scope = require("tvm.relay.scope")

local control = {}

---Fill the gaps in a list of leaves with values that are never read, like those in another.
local function fill_gaps(node, leaves, others, is_outer)
  for position, leaf in ipairs(leaves) do
    if not leaf then
      local form = forms.outside(others[position], is_outer)
      leaves[position] = form.is_sequence and relay.sequence.empty(form.dtype) or node:full(
        lists.map(form.extents, function(extent) return extent or 0 end), 0, form.dtype)
    end
  end
  return leaves
end

---@return { changes: tvm.Slot[]?, raised: string? }
local function attempt(heap, body)
  local ok, result = pcall(heap.try, heap, body)
  if ok then return { changes = result } end
  return { raised = Run.raised_by_program(result) or error(result, 0) }
end

---A variable that only one side sets is that side's own.
local function shared_slots(heap, first, second)
  local slots = {}
  local function is_set(changes, slot_list)
    return heap:after(changes, function()
      return lists.map(slot_list, function(slot) return slot.container[slot.key] ~= nil end)
    end)
  end
  local all = Heap.unite(lists.join(first), second)
  local in_first, in_second = is_set(first, all), is_set(second, all)
  for position, slot in ipairs(all) do
    if in_first[position] and in_second[position] or slot.container.kind == "tensor" then
      slots[#slots + 1] = slot
    end
  end
  return slots
end

local function merge(node, sides, is_outer)
  local heap, joined = node.run.heap, {}
  local slots = shared_slots(heap, sides[1].changes, sides[2].changes)
  local taken = lists.map(sides, function(side)
    return heap:after(side.changes, function() return patterns.of_slots(slots) end)
  end)
  for position in ipairs(slots) do
    joined[position] = patterns.join(taken[1][position], taken[2][position])
  end
  local first = patterns.leaves(node, joined, taken[1])
  local second = patterns.leaves(node, joined, taken[2])
  fill_gaps(node, first, second, is_outer)
  return { slots = slots, joined = joined, first, fill_gaps(node, second, first, is_outer) }
end

local function branch(node, condition, if_true, if_false)
  local run, sides, merged = node.run, {}, { {}, {} }
  local never_empty = relay.const(false)
  local function run_both()
    local is_outer = scope.open()
    sides = { attempt(run.heap, if_true), attempt(run.heap, if_false) }
    if sides[1].changes and sides[2].changes then merged = merge(node, sides, is_outer) end
    return table.unpack(#merged[1] > 0 and merged[1] or { never_empty })
  end
  local results = { relay.branch(condition.value, run_both, function()
    return table.unpack(#merged[2] > 0 and merged[2] or { never_empty })
  end, node.name) }
  if merged.slots then return patterns.install(run.heap, merged.slots, merged.joined, results) end
  if sides[1].raised and sides[2].raised then run:raise(sides[1].raised) end
  local is_kept = sides[1].raised and scalars.apply(node, "logical_not", condition) or condition
  run.heap:apply(sides[1].changes or sides[2].changes)
  run:require(node, is_kept, sides[1].raised or sides[2].raised)
end

---What a graph cannot express may still be possible for each value of the condition's inputs.
local function or_demand(node, condition, action, ...)
  local ok, failure = pcall(action, node, condition, ...)
  if ok then return end
  local is_lacking = errors.message(failure):find("is not supported$")
  if #node.demands.asked == 0 and not is_lacking and not scalars.is_known(condition) then
    node.demands:on_elements(scalars.value(node, condition), false)
  end
  error(failure, 0)
end

---@param node tvm.TorchCall
---@param condition any A boolean.
---@param if_true fun()
---@param if_false fun()
function control.branch(node, condition, if_true, if_false)
  if type(condition) == "boolean" then return (condition and if_true or if_false)() end
  or_demand(node, condition, branch, if_true, if_false)
end

local MORE_VARIES = {}
local MOST_ROUNDS = 256

---What a loop or a model's state carries from one time to the next. It grows as more is found.
---@class tvm.Carried
---@field slots tvm.Slot[]
---@field patterns tvm.Pattern[]
---@field private rounds integer
local Carried = {}
Carried.__index = Carried
control.Carried = Carried

---@return tvm.Carried
function Carried.new() return setmetatable({ slots = {}, patterns = {}, rounds = 0 }, Carried) end

---Take in what one time has changed.
---@param heap tvm.Heap
---@param changes tvm.Slot[]
---@return tvm.Pattern[] after A snapshot of each slot after those changes.
---@return boolean has_grown
function Carried:absorb(heap, changes)
  self.rounds = self.rounds + 1
  if self.rounds > MOST_ROUNDS then
    errors.raise("what a loop or a state carries has not settled after %d rounds", MOST_ROUNDS)
  end
  local outline, lasting = patterns.outline(self.patterns), {}
  for _, slot in ipairs(changes) do
    if slot.old ~= nil or slot.container.kind == "tensor" then lasting[#lasting + 1] = slot end
  end
  local slots = Heap.unite(self.slots, lasting)
  local after = heap:after(changes, function() return patterns.of_slots(slots) end)
  for position, slot in ipairs(slots) do
    local before = self.patterns[position] or patterns.of_slots({ slot })[1]
    self.patterns[position] = patterns.join(before, after[position])
  end
  return after, patterns.outline(self.patterns) ~= outline
end

local function goes_on(node, condition)
  local run = node.run
  for _, message in ipairs(run:possible_failures()) do
    local is_sound = scalars.apply(node, "logical_not", run.failures[message])
    condition = scalars.combine(node, "bitwise_and", condition, is_sound)
  end
  return scalars.value(node, condition, "bool")
end

local function try_loop(node, carried, condition, trip)
  local heap, is_outer = node.run.heap, scope.open()
  local initial = patterns.leaves(node, carried.patterns, patterns.of_slots(carried.slots))
  fill_gaps(node, initial, carried.latest, is_outer)
  local results = { relay.loop(goes_on(node, condition), initial, function(...)
    local state = { ... }
    local changes, next_condition = heap:try(function()
      patterns.install(heap, carried.slots, carried.patterns, state)
      return goes_on(node, trip())
    end)
    local after, has_grown = carried:absorb(heap, changes)
    carried.latest = patterns.leaves(node, carried.patterns, after)
    if has_grown then error(MORE_VARIES) end
    return next_condition, fill_gaps(node, carried.latest, state, is_outer)
  end, node.name) }
  patterns.install(heap, carried.slots, carried.patterns, results)
end

local function loop(node, condition, trip)
  local carried = Carried.new()
  repeat
    local ok, failure = pcall(try_loop, node, carried, condition, trip)
    if not ok and failure ~= MORE_VARIES then error(failure, 0) end
  until ok
end

---@param node tvm.TorchCall
---@param condition any For the first trip.
---@param trip fun(): any Runs the body, and gives the condition for the next.
function control.loop(node, condition, trip) or_demand(node, condition, loop, trip) end

return control
