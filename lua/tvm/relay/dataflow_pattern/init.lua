-- relay.dataflow_pattern: finding parts of a graph, and replacing them or making functions of them.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local matcher = require("tvm.relay.dataflow_pattern.matcher")
local options = require("tvm.runtime.options")
local outline = require("tvm.relay.outline")
local patterns = require("tvm.relay.dataflow_pattern.pattern")
local substitute = require("tvm.relay.substitute")
local tables = require("tvm.tables")
local tests = require("tvm.relay.dataflow_pattern.tests")

---A rule that still changes the graph after so many rounds is taken to feed itself.
local MOST_ROUNDS = 100
---So is one whose later rounds multiply the values by so much, and add so many.
local MOST_GROWTH, MOST_VALUES_ADDED = 10, 50000

---@class tvm.PatternRule
---@field pattern tvm.DataflowPattern
---@field callback fun(value: tvm.Value, found: tvm.Found): tvm.Value? Nothing keeps the value.
---@field rewrite_once? boolean It is not tried on the graph that it has made.

---@class tvm.relay.dataflow_pattern
---@field has_attr fun(attrs: table, pattern?: tvm.DataflowPattern): tvm.DataflowPattern
---Matches a call that has these attributes.
---@field has_dtype fun(dtype: string, pattern?: tvm.DataflowPattern): tvm.DataflowPattern
---Matches a value of that dtype.
---@field has_shape fun(shape: table, pattern?: tvm.DataflowPattern): tvm.DataflowPattern
---Matches a value of that shape, in which false is any extent.
---@field has_type fun(type: tvm.Node, pattern?: tvm.DataflowPattern): tvm.DataflowPattern
---Matches a value of that type.
---@field [string] any The makers of pattern.lua.
local dataflow_pattern = {}
for name, maker in pairs(patterns) do
  if name ~= "Pattern" and name ~= "checked" then dataflow_pattern[name] = maker end
end

---Apply a change of functions to a module, a function or a value.
local function on_graph(caller, root, change)
  local kind = ir.kind(root)
  if kind == "Module" then
    return require("tvm.transform").function_pass(change, { name = caller })(root)
  elseif kind == "Function" then
    return graph.everywhere(root, change)
  end
  tests.check_value(caller, root)
  local func = require("tvm.relay.scope").func({}, root)
  return graph.everywhere(func, change).body
end

---The value that each part of a pattern matches.
---@param pattern tvm.DataflowPattern
---@param value tvm.Value
---@return tvm.Found? found Nil unless it matches.
function dataflow_pattern.match(pattern, value)
  return patterns.checked("match", pattern):match(value)
end

---A rule for `rewrite`, checked. A plain table serves too.
---@param given tvm.PatternRule
---@return tvm.PatternRule
function dataflow_pattern.DFPatternCallback(given)
  local rule = options.check("rewrite", given,
    { pattern = "any", callback = "function", rewrite_once = "boolean" })
  rule.pattern = patterns.checked("rewrite", rule.pattern)
  if not rule.callback then errors.raise("rewrite: a rule needs a callback") end
  return rule
end

local function apply_rule(rule, func)
  local scope
  return substitute.values("rewrite", func, function(value, flow)
    scope = scope or { flow = flow }
    local found = matcher.match(rule.pattern, value, scope)
    return found and rule.callback(value, found)
  end)
end

local function count_values(func) return #graph.order(graph.roots(func)) end

local function apply_rules(rules, func)
  local most_values, trouble = nil, ("still changes after %d rounds"):format(MOST_ROUNDS)
  for round = 1, MOST_ROUNDS do
    local before, is_last = func, true
    for _, rule in ipairs(rules) do
      if round == 1 or not rule.rewrite_once then func = apply_rule(rule, func) end
      is_last = is_last and rule.rewrite_once == true
    end
    if is_last or rawequal(before, func) or ir.structural_equal(before, func) then return func end
    local count = count_values(func)
    most_values = most_values or count * MOST_GROWTH + MOST_VALUES_ADDED
    if count > most_values then
      trouble = ("has grown to %d values in %d rounds"):format(count, round)
      break
    end
  end
  errors.raise("rewrite: the graph %s; a rule matches its own result, and may need "
    .. "rewrite_once = true", trouble)
end

local function rewriter(given)
  if type(given) ~= "table" or getmetatable(given) == patterns.Pattern then
    errors.raise("rewrite: expected a rule { pattern, callback }, or a list of rules")
  end
  local rules = {}
  for position, rule in ipairs((given[1] or not next(given)) and given or { given }) do
    rules[position] = dataflow_pattern.DFPatternCallback(rule)
  end
  return function(func) return apply_rules(rules, func) end
end

---Replace each match by what its rule's callback gives, until nothing changes.
---@generic T: tvm.Node
---@param rules tvm.PatternRule|tvm.PatternRule[]
---@param root T A value, a function or a module.
---@return T
function dataflow_pattern.rewrite(rules, root) return on_graph("rewrite", root, rewriter(rules)) end

---`rewrite` as a pass, which `opt_level = 0` leaves out.
---@param name string
---@param rules tvm.PatternRule|tvm.PatternRule[]
---@return tvm.Pass
function dataflow_pattern.rewrite_pass(name, rules) return graph.pass(name, rewriter(rules)) end

---Whether only the root is needed outside the members.
local function is_closed(members, root, flow)
  for member in pairs(members) do
    if not rawequal(member, root) then
      if flow.is_output[member] then return false end
      for _, user in ipairs(flow.users[member]) do
        if not members[user] then return false end
      end
    end
  end
  return members[root]
end

local function function_attrs(root, members, given)
  local attrs, names = {}, {}
  for _, value in ipairs((graph.order({ root }, function(own) return not members[own] end))) do
    local op = members[value] and (ir.kind(value) == "Item" and "TupleGetItem" or value.op)
    if op then names[#names + 1] = (type(op) == "string" and op or "FunctionCall") .. "_" end
  end
  attrs.PartitionedFromPattern = table.concat(names)
  return tables.with(attrs, given)
end

---Move each match into a function of what it takes. One whose inner values have other uses stays.
---@generic T: tvm.Node
---@param pattern tvm.DataflowPattern
---@param root T A value, a function or a module.
---@param given? { attrs: table?, check: (fun(value: tvm.Value, found: tvm.Found): any)? }
---@return T
function dataflow_pattern.partition(pattern, root, given)
  pattern = patterns.checked("partition", pattern)
  local settings = options.check("partition", given, { attrs = "table", check = "function" })
  return on_graph("partition", root, function(func)
    local scope
    return substitute.values("partition", func, function(value, flow)
      if make.is_constant(value) then return nil end
      scope = scope or { flow = flow }
      local members
      local is_match = matcher.match(pattern, value, scope, function(found)
        members = matcher.members(found)
        return is_closed(members, value, flow)
          and (not settings.check or settings.check(value, found))
      end)
      return is_match
        and outline.call({ value }, members, function_attrs(value, members, settings.attrs))
    end)
  end)
end

patterns.Pattern.partition = dataflow_pattern.partition

return dataflow_pattern
