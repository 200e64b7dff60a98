-- Match a pattern at one value. Each rule is given what is left to do as a function, and so can try
-- its other choices when a later part fails. The work depends on the pattern, not on the graph.

local dominance = require("tvm.relay.dataflow_pattern.dominance")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local signature = require("tvm.relay.signature")

---The value that each part of a pattern has matched; for a dominator's path, a list of them.
---@alias tvm.Found table<tvm.DataflowPattern, any>

---The graph around the value, which only dominators ask about.
---@class tvm.MatchScope
---@field flow tvm.Dataflow
---@field parents? table<tvm.DataflowPattern, table<tvm.Value, tvm.Value[]>>

local COMMUTES = { add = true, multiply = true }

local matcher, rules = {}, {}

local function step(pattern, value, state, rest)
  local found = state.found
  if found[pattern] then return rawequal(found[pattern], value) and rest() end
  found[pattern] = value
  if rules[pattern.kind](pattern, value, state, rest) then return true end
  found[pattern] = nil
  return false
end

---Matches the parts from `position` on with the values, past `skipped` parts.
local function each(parts, skipped, values, position, state, rest)
  if position > #values then return rest() end
  return step(parts[position + skipped], values[position], state, function()
    return each(parts, skipped, values, position + 1, state, rest)
  end)
end

function rules.any(pattern, value, state, rest)
  return (not pattern.test or pattern.test(value, state.found)) and rest()
end

function rules.op(pattern, value, _, rest)
  local known = signature.of(value)
  return known and known.op == pattern.name and rest()
end

function rules.where(pattern, value, state, rest)
  return step(pattern.parts[1], value, state, function()
    return pattern.test(value, state.found) and rest()
  end)
end

function rules.either(pattern, value, state, rest)
  return step(pattern.parts[1], value, state, rest) or step(pattern.parts[2], value, state, rest)
end

---A callee is bound to nothing, so one `is_op` serves many calls.
local function is_callee(pattern, call, found)
  local kind, parts = pattern.kind, pattern.parts
  if kind == "op" then return call.op == pattern.name end
  if kind == "either" then
    return is_callee(parts[1], call, found) or is_callee(parts[2], call, found)
  end
  if kind == "where" and not is_callee(parts[1], call, found) then return false end
  return (kind == "where" or kind == "any") and (not pattern.test or pattern.test(call, found))
end

function rules.call(pattern, value, state, rest)
  local parts = pattern.parts
  if ir.kind(value) ~= "GraphCall" or not is_callee(parts[1], value, state.found) then
    return false
  end
  local args = value.args
  if #args ~= #parts - 1 then return false end
  return each(parts, 1, args, 1, state, rest) or COMMUTES[value.op]
    and not rawequal(args[1], args[2]) and each(parts, 1, { args[2], args[1] }, 1, state, rest)
end

function rules.tuple(pattern, value, state, rest)
  local fields = ir.kind(value) == "Tuple" and value.fields
  return fields and #fields == #pattern.parts and each(pattern.parts, 0, fields, 1, state, rest)
end

function rules.item(pattern, value, state, rest)
  return ir.kind(value) == "Item" and value.index == (pattern.index or value.index)
    and step(pattern.parts[1], value.tuple, state, rest)
end

local function parents_of(pattern, state)
  state.scope = state.scope or { flow = graph.dataflow(make.func({}, state.root)) }
  local scope = state.scope
  scope.parents = scope.parents or {}
  local function test_for(part)
    return function(value) return matcher.match(part, value, scope) ~= nil end
  end
  scope.parents[pattern] = scope.parents[pattern]
    or dominance.parents(scope.flow, test_for(pattern.parts[1]), test_for(pattern.parts[2]))
  return scope.parents[pattern]
end

function rules.dominator(pattern, value, state, rest)
  local parent, path, child = table.unpack(pattern.parts)
  local function with_path()
    local earlier = state.found[path]
    state.found[path] = dominance.between(state.scope.flow, state.found[parent], value)
    if rest() then return true end
    state.found[path] = earlier
  end
  return step(child, value, state, function()
    for _, candidate in ipairs(parents_of(pattern, state)[value] or {}) do
      if step(parent, candidate, state, with_path) then return true end
    end
  end)
end

local function succeed() return true end

---@param pattern tvm.DataflowPattern
---@param value tvm.Value
---@param scope? tvm.MatchScope By default, only what the value is made from.
---@param accept? fun(found: tvm.Found): any If it refuses one way to match, the next is tried.
---@return tvm.Found?
function matcher.match(pattern, value, scope, accept)
  local state = { found = {}, scope = scope, root = value }
  local rest = accept and function() return accept(state.found) end or succeed
  return step(pattern, value, state, rest) and state.found or nil
end

local IS_MEMBER = { op = true, call = true, item = true, tuple = true }

---The values that a match spells out. What they take from outside is not among them.
---@param found tvm.Found
---@return table<tvm.Value, boolean>
function matcher.members(found)
  local members = {}
  for pattern, value in pairs(found) do
    if type(value) == "table" then
      for _, on_path in ipairs(value) do members[on_path] = true end
    elseif IS_MEMBER[pattern.kind] or pattern.kind == "dominator" then
      members[value] = true
    end
  end
  return members
end

return matcher
