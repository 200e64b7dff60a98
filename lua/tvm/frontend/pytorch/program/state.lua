-- What a module keeps from one call to the next, as the state of a model.
--
--   before:  self.total += x;  return self.total
--   after:   inputs x, total;  outputs total + x, and that again as the next run's total
--
-- A state starts as zeros, so a flag tells the first run where the module starts otherwise. Many
-- modules make their state in the first call. That call is then imported on its own, and the graph
-- branches on the flag, unless it does just what a later call does with zeros.

local Carried = require("tvm.frontend.pytorch.program.control").Carried
local Heap = require("tvm.frontend.pytorch.program.heap")
local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local is_same_from_zeros = require("tvm.frontend.pytorch.program.from_zeros")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local patterns = require("tvm.frontend.pytorch.program.patterns")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local values = require("tvm.frontend.pytorch.program.values")

local function name_of(slot)
  local owner = slot.container[values.NAME] or "state"
  if slot.container.kind or make.is_tensor(slot.old) then return owner end
  return owner == "" and slot.key:sub(2) or owner .. slot.key
end

---A name for each leaf.
local function leaf_names(node, carried, snapshots)
  local names, is_taken = {}, {}
  for position, slot in ipairs(carried.slots) do
    local count = #patterns.leaves(node, { carried.patterns[position] }, { snapshots[position] })
    for number = 1, count do
      local name = "self." .. name_of(slot) .. (count > 1 and "." .. number - 1 or "")
      while is_taken[name] do name = name .. "_" end
      names[#names + 1], is_taken[name] = name, true
    end
  end
  return names
end

local function is_port_extent(extent)
  return type(extent) == "number" or ir.kind(extent) == "Var" and not extent.origin
end

---@param open table<string, true> The axes that change from run to run.
local function declare(names, examples, open)
  local variables = {}
  for position, example in ipairs(examples) do
    if not make.is_tensor(example) then
      errors.raise("the state '%s' is a list that grows, which is not supported", names[position])
    end
    local shape = shapes.slice(example.shape, 1)
    for place, extent in ipairs(shape) do
      local label = ("%s_dim%d"):format(names[position], place - 1)
      if open[label] or not is_port_extent(extent) then
        shape[place] = te.var((label:gsub("%W", "_")))
      end
    end
    variables[position] = relay.var(names[position], { shape = shape, dtype = example.dtype })
  end
  return variables
end

---Note the axes in which a call changes the state's shape, and say whether there are new ones.
local function note_open_axes(variables, next_leaves, open)
  local has_more = false
  for position, variable in ipairs(variables) do
    local shape = next_leaves[position].shape
    if #shape ~= #variable.shape then
      errors.raise("the rank of the state '%s' changes from call to call", variable.name)
    end
    for place, extent in ipairs(variable.shape) do
      local label = ("%s_dim%d"):format(variable.name, place - 1)
      if not (open[label] or extents.equal(extent, shape[place])) then
        open[label], has_more = true, true
      end
    end
  end
  return has_more
end

---One call, on a state with these leaves.
local function call_from(node, carried, leaves, forward)
  local heap = node.run.heap
  local changes, results = heap:try(function()
    patterns.install(heap, carried.slots, carried.patterns, leaves)
    return forward()
  end)
  local after, has_grown = carried:absorb(heap, changes)
  return results, patterns.leaves(node, carried.patterns, after), has_grown
end

---Call until the state's form holds for every call.
---@param start tvm.Slot[] The changes after which the state has the shapes to try.
---@param enter fun(variables: tvm.Value[], examples: tvm.Value[]): tvm.Value[] Gives the leaves.
local function settle(node, carried, start, forward, enter)
  local open = {}
  while true do
    local snapshots = node.run.heap:after(start, function()
      return patterns.of_slots(carried.slots)
    end)
    local examples = patterns.leaves(node, carried.patterns, snapshots)
    local variables = declare(leaf_names(node, carried, snapshots), examples, open)
    local results, leaves, has_grown = call_from(node, carried, enter(variables, examples), forward)
    if not (has_grown or note_open_axes(variables, leaves, open)) then
      return { variables = variables, examples = examples, results = results, leaves = leaves }
    end
  end
end

local function flag(name) return relay.var(name, { shape = {}, dtype = "bool" }) end

local function is_zero(node, value)
  local data = node.run.initial_data[value]
  if data then return not data:tobytes():find("[^%z]") end
  local known = relay.known_values(value)
  for _, element in ipairs(known or {}) do
    if element ~= 0 then return false end
  end
  return known ~= nil
end

---The runtime starts an open axis at 0 only if it sees that a run makes it longer.
local function check_growth(settled)
  for position, variable in ipairs(settled.variables) do
    for place, extent in ipairs(variable.shape) do
      local first, last =
        settled.examples[position].shape[place], settled.leaves[position].shape[place]
      local grows = first == 0 and type(extent) ~= "number"
        and math.type(arith.simplify(last - extent)) == "integer"
      if not (grows or extents.equal(extent, first)) then errors.raise("the shape changes") end
    end
  end
end

---The state has one form from the start.
local function uniform(node, changes, forward)
  local carried, flags = Carried.new(), {}
  carried:absorb(node.run.heap, changes)
  local settled = settle(node, carried, {}, forward, function(variables, initial)
    local leaves = lists.join(variables)
    flags = {}
    for position, variable in ipairs(variables) do
      if not is_zero(node, initial[position]) then
        flags[#flags + 1] = flag(variable.name .. ":started")
        leaves[position] = node:apply("where", flags[#flags], variable, initial[position])
      end
    end
    return leaves
  end)
  check_growth(settled)
  return settled, flags
end

---The numbers that the first call sets are constants of the later ones. They are in the flag's
---name, so that code which was compiled for other inputs takes no state that was made with these.
local function flag_name(carried)
  local name = "self:started"
  for position, pattern in ipairs(carried.patterns) do
    if scalars.is_known(pattern.origin) then
      name = ("%s:%s=%s"):format(name, name_of(carried.slots[position]), pattern.origin)
    end
  end
  return name
end

---The first call makes the state.
local function peeled(node, changes, first_results, forward)
  local heap, carried = node.run.heap, Carried.new()
  Heap.unite(carried.slots, changes)
  local snapshots = heap:after(changes, function() return patterns.of_slots(carried.slots) end)
  -- An open size in the state's shape is the same in every call.
  local is_pinned = {}
  for _, taken in ipairs(snapshots) do
    for _, extent in ipairs(taken.kind == "tensor" and taken.value.shape or {}) do
      is_pinned[extent] = is_port_extent(extent)
    end
  end
  carried.patterns = lists.map(snapshots, function(taken)
    return patterns.widened(taken, function(number)
      return scalars.is_known(number) or is_pinned[number]
    end)
  end)
  local settled = settle(node, carried, changes, forward, function(variables) return variables end)
  local started = flag(flag_name(carried))
  if not is_same_from_zeros(lists.join(settled.results, settled.leaves),
    lists.join(first_results, settled.examples), settled.variables) then
    local all = { relay.branch(started, function()
      local results, leaves = call_from(node, carried, settled.variables, forward)
      return table.unpack(lists.join(results, leaves))
    end, function()
      local again, results = heap:try(forward)
      local after = heap:after(again, function() return patterns.of_slots(carried.slots) end)
      return table.unpack(lists.join(results, patterns.leaves(node, carried.patterns, after)))
    end, "first call") }
    settled.results = shapes.slice(all, 1, #first_results)
    settled.leaves = shapes.slice(all, #first_results + 1)
  end
  return settled, { started }
end

---@param node tvm.TorchCall
---@param forward fun(): tvm.Value[] Calls the module.
---@return tvm.Value[] results
---@return tvm.KeptState[] state
return function(node, forward)
  local changes, results = node.run.heap:try(forward)
  if #changes == 0 then return results, {} end
  -- The module is called again and again, on values of which most do not stay in the graph.
  node.run.open_results = nil
  local ok, settled, flags = pcall(uniform, node, changes, forward)
  if not ok and #node.demands.asked > 0 then error(settled, 0) end
  if not ok then ok, settled, flags = pcall(peeled, node, changes, results, forward) end
  if not ok then
    for _, input in ipairs(#node.demands.asked == 0 and node.run.inputs or {}) do
      node.demands:on_extents(input.shape)
      if #input.shape == 0 then node.demands:on_elements(input, false) end
    end
    error(settled, 0)
  end
  local state = {}
  for position, variable in ipairs(settled.variables) do
    state[position] = { input = variable, output = settled.leaves[position] }
  end
  for _, own in ipairs(flags) do state[#state + 1] = { input = own, output = relay.const(true) } end
  return settled.results, state
end
