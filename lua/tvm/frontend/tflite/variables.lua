-- TensorFlow Lite's variables, which operators change in place, as values that never change.
--
--   before:  h = VAR_HANDLE();  y = ADD(READ_VARIABLE(h), x);  ASSIGN_VARIABLE(h, y)
--   after:   inputs x, v;  y = ADD(v, x);  outputs y, and y again as the next run's v
--
-- Every subgraph takes all the variables after its own inputs, and gives them after its outputs.
-- A model's state starts as zeros, so one more variable tells whether the first run has begun.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")

---@class tvm.TfliteVariables
---@field keys string[] Those of the whole model.
---@field infos table<string, table> By key; the whole model shares them.
---@field current table<string, string> By key, the name of its latest value in this subgraph.
---@field handles table<string, string> The key that each tensor of type "resource" stands for.
---@field private changes integer
local Variables = {}
Variables.__index = Variables

Variables.STARTED = "variables:started"

---@return tvm.TfliteVariables
function Variables.new() return setmetatable({ keys = {}, infos = {} }, Variables) end

---@param key string
---@param like? { dtype: string, extents: integer[] }
function Variables:declare(key, like)
  if not self.infos[key] then
    self.keys[#self.keys + 1], self.infos[key] = key, { name = key }
    self:describe(key, { dtype = "float32", extents = {} })
    self.infos[key].is_guessed = true
  end
  if like then self:describe(key, like) end
end

---Give a variable its type, unless it has one.
function Variables:describe(key, like)
  local info = self.infos[key]
  if info.dtype and not info.is_guessed then return end
  info.dtype, info.extents, info.is_guessed = like.dtype, like.extents, nil
  info.shape, info.supported = native.list(lists.join(like.extents)), like.supported ~= false
end

---The variables as one subgraph sees them.
---@return tvm.TfliteVariables
function Variables:enter()
  local scope = { keys = self.keys, infos = self.infos, current = {}, handles = {}, changes = 0 }
  for _, key in ipairs(self.keys) do scope.current[key] = key end
  return setmetatable(scope, Variables)
end

---@param key string
---@return string name For its next value.
function Variables:change(key)
  self.changes = self.changes + 1
  self.current[key] = ("%s:%d"):format(key, self.changes)
  return self.current[key]
end

---@return string[]
function Variables:latest()
  return lists.map(self.keys, function(key) return self.current[key] end)
end

---@param handle string?
---@return string key
function Variables:key_of(handle)
  if not self.handles[handle] then errors.raise("'%s' is no handle of a variable", handle or "") end
  return self.handles[handle]
end

---Make a node with subgraphs take and give all the variables.
---@param node tvm.TfliteNode
function Variables:thread(node)
  node.inputs = lists.join(node.inputs, self:latest())
  node.outputs = lists.join(node.outputs, lists.map(self.keys, function(key)
    return self:change(key)
  end))
end

---Make a node that reads or changes variables name their values.
---@param node tvm.TfliteNode
---@param keys table<integer, string> Those of its inputs that are variables, by position.
function Variables:resolve(node, keys)
  if node.op == "READ_VARIABLE" then
    local key = self:key_of(node.inputs[1])
    self:declare(key, node.results[1])
    node.inputs = { self.current[key] }
  elseif node.op == "ASSIGN_VARIABLE" then
    local key = self:key_of(node.inputs[1])
    self:declare(key, node.operands[2] or nil)
    node.inputs, node.outputs = { node.inputs[2] }, { self:change(key) }
  end
  for _, position in ipairs(lists.sorted_keys(keys)) do
    node.inputs[position] = self.current[keys[position]]
    if node.is_recurrent then table.insert(node.outputs, self:change(keys[position])) end
  end
end

return Variables
