-- TensorFlow 1's branches and loops, which route tensors, as nodes with subgraphs.
--
--   before:  Merge(f(Switch(x, p):0), g(Switch(x, p):1))
--   after:   If(p) { g(x) } else { f(x) }
--
--   before:  m = Merge(Enter(x), NextIteration(f(s:1)));  s = Switch(m, LoopCond(c(m)));  Exit(s:0)
--   after:   While(x) { cond = c, body = f }
--
-- A subgraph takes what it needs from outside by name. It gains results and state on demand.

local Scope = require("tvm.frontend.tensorflow.scope")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")

local frames = {}

local MOST_GUARD_DEPTH = 50000

local ROLES = { Switch = "switch", RefSwitch = "switch", Merge = "merge", RefMerge = "merge",
  Enter = "enter", RefEnter = "enter", NextIteration = "next", RefNextIteration = "next" }

local IS_OUTER = { Const = true, Placeholder = true, PlaceholderWithDefault = true, _Arg = true,
  VarHandleOp = true, Variable = true, VariableV2 = true }

local function loop_of_switch(scope, node)
  local condition = ROLES[node.op] == "switch" and scope:producer(Scope.input(node, 2))
  return condition and condition.op == "LoopCond" and condition or nil
end

---@return tvm.TensorflowStored? enter Nil for the Merge of a branch.
---@return tvm.TensorflowStored? next
local function parts_of_merge(scope, node)
  local parts = {}
  for _, input in ipairs(ROLES[node.op] == "merge" and node.inputs or {}) do
    local source = scope:producer(input)
    parts[ROLES[source.op] or "other"] = source
  end
  return parts.next and parts.enter, parts.next
end

---Take from outside what is not a subgraph's own.
local function escape(extraction, node, index)
  if not (IS_OUTER[node.op] or ROLES[node.op]) then return false end
  local scope = extraction.scope
  local starts_construct = ROLES[node.op] == "merge" and not parts_of_merge(scope, node)
    or index == 0 and loop_of_switch(scope, node)
  if starts_construct then return false end
  extraction.outer:want(Scope.tensor(node.name, index))
  return true
end

local function pass_in(extraction, node, index)
  extraction:alias(extraction:name(Scope.tensor(node.name, index)),
    extraction.outer:want(Scope.input(node, 1)))
  return true
end

---@class tvm.Guard The innermost branch that a tensor is in.
---@field switch tvm.TensorflowStored
---@field side integer

local guard_of

---The tensors that are in the same branch as a node.
local function peers_of(extraction, node, depth)
  local scope = extraction.scope
  if ROLES[node.op] == "merge" then
    local enter = parts_of_merge(scope, node)
    local inner = not enter and guard_of(extraction, Scope.input(node, 1), depth)
    return enter and { enter.name } or inner and inner.switch.inputs or {}
  end
  return loop_of_switch(scope, node) and { node.inputs[1] }
    or lists.join(node.inputs, node.controls)
end

---@return tvm.Guard|false
function guard_of(extraction, tensor, depth)
  local node, index = extraction.scope:producer(tensor)
  if ROLES[node.op] == "switch" and not loop_of_switch(extraction.scope, node) then
    return { switch = node, side = index }
  end
  if depth > MOST_GUARD_DEPTH then
    errors.raise("a branch is more than %d nodes long", depth - 1)
  end
  local guards = extraction.guards
  if guards[node] == nil then
    guards[node] = false
    for _, peer in ipairs(peers_of(extraction, node, depth + 1)) do
      guards[node] = guards[node] or guard_of(extraction, peer, depth + 1)
    end
  end
  return guards[node]
end

---Whether a tensor may lie within a branch or a loop.
---@param extraction tvm.Extraction
---@param tensor string
---@return boolean
function frames.is_routed(extraction, tensor)
  for _, node in ipairs(extraction.scope:needed_by({ tensor })) do
    if ROLES[node.op] == "enter" then return true end
  end
  return guard_of(extraction, tensor, 0) ~= false
end

local function condition_of(scope, switch) return scope:original(Scope.input(switch, 2)) end

local function graph_attribute(name, extraction)
  return { name = name, kind = "graph", value = extraction.graph }
end

local function new_branch(extraction, merge, condition)
  local function intercept(inner, node, index)
    local is_own = ROLES[node.op] == "switch" and condition_of(inner.scope, node) == condition
    return is_own and pass_in(inner, node, index) or escape(inner, node, index)
  end
  local sides = { [0] = extraction:nested(intercept), extraction:nested(intercept) }
  local node = extraction:add({ name = merge.name, op = "If",
    inputs = { extraction:want(condition) },
    attributes =
      { graph_attribute("then_branch", sides[1]), graph_attribute("else_branch", sides[0]) } })
  return { node = node, sides = sides }
end

---The Merges of one tf.cond share a condition and a folder of names.
local function add_branch_result(extraction, merge)
  local guards = lists.map(merge.inputs, function(input) return guard_of(extraction, input, 0) end)
  local condition = guards[1] and condition_of(extraction.scope, guards[1].switch)
  if not (#guards == 2 and guards[1] and guards[2] and guards[1].side + guards[2].side == 1
    and condition == condition_of(extraction.scope, guards[2].switch)) then
    errors.raise("'%s' does not merge the two sides of one Switch", merge.name)
  end
  local key = condition .. " " .. (merge.name:match("^(.*)/") or merge.name)
  local branch = extraction.constructs[key] or new_branch(extraction, merge, condition)
  extraction.constructs[key] = branch
  table.insert(branch.node.outputs, extraction:name(merge.name))
  for position, guard in ipairs(guards) do
    local side = branch.sides[guard.side]
    table.insert(side.graph.outputs, { name = side:want(merge.inputs[position]) })
  end
end

---@return integer position
local function add_variable(extraction, loop, merge)
  local enter, next_trip = parts_of_merge(extraction.scope, merge)
  if not (enter and next_trip) then
    return errors.raise("'%s' is no variable of a loop", merge.name)
  end
  if not loop.positions[merge] then
    local own = { name = extraction:name(merge.name) }
    table.insert(loop.node.inputs, extraction:want(Scope.input(enter, 1)))
    table.insert(loop.node.outputs, "")
    table.insert(loop.condition.graph.inputs, own)
    table.insert(loop.body.graph.inputs, own)
    table.insert(loop.body.graph.outputs, { name = loop.body:want(Scope.input(next_trip, 1)) })
    loop.positions[merge] = #loop.node.inputs
  end
  return loop.positions[merge]
end

local function new_loop(extraction, condition)
  local loop, scope = { positions = {} }, extraction.scope
  local function intercept(inner, node, index)
    if ROLES[node.op] == "enter" then return pass_in(inner, node, index) end
    if index == 0 and parts_of_merge(scope, node) then
      return add_variable(extraction, loop, node)
    end
    if index ~= 1 or loop_of_switch(scope, node) ~= condition then
      return escape(inner, node, index)
    end
    inner:alias(Scope.tensor(node.name, 1), inner:want(node.inputs[1]))
    return true
  end
  loop.condition, loop.body = extraction:nested(intercept), extraction:nested(intercept)
  loop.condition.graph.outputs[1] = { name = loop.condition:want(Scope.input(condition, 1)) }
  loop.node = extraction:add({ name = condition.name:match("^(.*)/") or condition.name,
    op = "While",
    attributes = { graph_attribute("cond", loop.condition), graph_attribute("body", loop.body) } })
  return loop
end

local function add_loop_result(extraction, switch, condition)
  local loop = extraction.constructs[condition] or new_loop(extraction, condition)
  extraction.constructs[condition] = loop
  local position = add_variable(extraction, loop, (extraction.scope:producer(switch.inputs[1])))
  local name, earlier = extraction:name(switch.name), loop.node.outputs[position]
  if earlier ~= "" then return extraction:alias(name, earlier) end
  loop.node.outputs[position] = name
end

---Give a value to a tensor that leaves a branch or a loop.
---@param extraction tvm.Extraction
---@param node tvm.TensorflowStored
---@param index integer
---@return boolean is_routed False for a node of any other kind.
function frames.provide(extraction, node, index)
  if not ROLES[node.op] then return false end
  local condition = loop_of_switch(extraction.scope, node)
  if index == 0 and condition then
    add_loop_result(extraction, node, condition)
  elseif index == 0 and ROLES[node.op] == "merge"
    and not parts_of_merge(extraction.scope, node) then
    add_branch_result(extraction, node)
  else
    errors.raise("'%s' has a value only within its branch or loop", Scope.tensor(node.name, index))
  end
  return true
end

return frames
