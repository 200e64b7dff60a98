-- Which of a module's functions mention which.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local syntax = require("tvm.relay.language.syntax")

---@class tvm.CallGraph
---@field names string[] Sorted.
---@field groups string[][] Functions that call each other, after all those that they call.
---@field package mentions table<string, table<string, integer>>
---@field package group_of table<string, string[]>
local CallGraph = {}
CallGraph.__index = CallGraph

local function mentions_in(func, functions)
  local counts = {}
  if not func.attrs.is_program then return counts end
  syntax.walk(func.body, { atom = function(node)
    local symbol = syntax.kind(node) == "GlobalVar" and node.symbol
    if functions[symbol] then counts[symbol] = (counts[symbol] or 0) + 1 end
  end })
  return counts
end

---The functions that one mentions.
---@param name string
---@return string[]
function CallGraph:callees(name)
  return lists.sorted_keys(self.mentions[name]
    or errors.raise("CallGraph: the module has no function '%s'", tostring(name)))
end

---The functions that mention one.
---@param name string
---@return string[]
function CallGraph:callers(name)
  local callers = {}
  for _, caller in ipairs(self.names) do
    callers[#callers + 1] = self.mentions[caller][name] and caller or nil
  end
  return callers
end

---How often the module mentions the function.
---@param name string
---@return integer
function CallGraph:ref_count(name)
  local count = 0
  for _, counts in pairs(self.mentions) do count = count + (counts[name] or 0) end
  return count
end

---How many distinct functions it mentions.
---@param name string
---@return integer
function CallGraph:global_call_count(name) return #self:callees(name) end

---Whether it may call itself, through others or not.
---@param name string
---@return boolean
function CallGraph:is_recursive(name)
  return #self:callees(name) > 0 and (#self.group_of[name] > 1 or self.mentions[name][name] ~= nil)
end

---The functions that some entries may call.
---@param entries string[]
---@return table<string, boolean> names Those, and all that they need.
function CallGraph:reachable(entries)
  local pending, found = lists.join(entries), {}
  while #pending > 0 do
    local name = table.remove(pending)
    for _, callee in ipairs(found[name] and {} or self:callees(name)) do
      pending[#pending + 1] = callee
    end
    found[name] = true
  end
  return found
end

function CallGraph:__tostring()
  return table.concat(lists.map(self.names, function(name)
    local callees = self:callees(name)
    return "@" .. name .. (#callees > 0 and " -> @" .. table.concat(callees, ", @") or "")
  end), "\n")
end

---Tarjan's strongly connected components.
local function find_groups(self)
  local numbers, stack, count = {}, {}, 0
  local function visit(name)
    count = count + 1
    local lowest, height = count, #stack
    numbers[name], stack[height + 1] = count, name
    for _, callee in ipairs(self:callees(name)) do
      if not self.group_of[callee] then
        lowest = math.min(lowest, numbers[callee] or visit(callee))
      end
    end
    if lowest == numbers[name] then
      local group = table.move(stack, height + 1, #stack, 1, {})
      for position = #stack, height + 1, -1 do
        self.group_of[stack[position]], stack[position] = group, nil
      end
      self.groups[#self.groups + 1] = group
    end
    return lowest
  end
  for _, name in ipairs(self.names) do
    if not numbers[name] then visit(name) end
  end
end

---@param module tvm.Module
---@return tvm.CallGraph
return function(module)
  local functions = module.functions
  local self = { names = lists.sorted_keys(functions), mentions = {}, groups = {}, group_of = {} }
  for name, func in pairs(functions) do self.mentions[name] = mentions_in(func, functions) end
  find_groups(setmetatable(self, CallGraph))
  return self
end
