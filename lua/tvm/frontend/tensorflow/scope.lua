-- The nodes of a TensorFlow graph or function, with one spelling for each tensor.
--
--   graph:     "split:1", "relu:0", "relu", "^init"       function:  "top:indices:0", "x"
--   here:      "split:1", "relu",   "relu", a control                "top:1",         "@x"

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local translations = require("tvm.frontend.tensorflow.translations")

---@class tvm.TensorflowStored
---@field name string
---@field op string
---@field inputs string[]
---@field controls string[] The nodes that must run before it.
---@field attr table<string, table>
---@field output? string The name by which a function reads it, if we lack its operator.
---@field is_ambiguous? boolean Whether it does so by several.

---@class tvm.TensorflowScope
---@field nodes table<string, tvm.TensorflowStored>
---@field order tvm.TensorflowStored[]
---@field arguments string[] Of a function.
---@field results string[] Of a function.
---@field effects? string[] The nodes of a function that run whatever its results need.
local Scope = {}
Scope.__index = Scope

local MOST_OUTPUTS = 1 << 16
local ROUTED = { Switch = { output_true = 1 }, Merge = { value_index = 1 } }

---@param name string
---@param index integer
---@return string
function Scope.tensor(name, index) return index == 0 and name or name .. ":" .. index end

local function split(tensor)
  local name, index = tensor:match("^(.*):(%d+)$")
  index = math.tointeger(tonumber(index or 0))
  if not index or index >= MOST_OUTPUTS then errors.raise("'%s' is no tensor", tensor) end
  return name or tensor, index
end

---@param tensor string As a graph or a user writes it.
---@return string
function Scope.spelling(tensor) return Scope.tensor(split(tensor)) end

local function add(self, node)
  if self.nodes[node.name] then errors.raise("two nodes are named '%s'", node.name) end
  self.nodes[node.name], self.order[#self.order + 1] = node, node
end

local function new(stored_nodes)
  local self = setmetatable({ nodes = {}, order = {}, arguments = {}, results = {} }, Scope)
  for _, stored in ipairs(stored_nodes) do
    local node =
      { name = stored.name or "", op = stored.op or "", inputs = {}, controls = {}, attr = {} }
    if node.name == "" or node.name:find(":") then
      errors.raise("a node is named '%s'", node.name)
    end
    for _, input in ipairs(stored.input) do
      local control = input:match("^%^(.*)$")
      table.insert(control and node.controls or node.inputs, control or input)
    end
    for _, entry in ipairs(stored.attr) do node.attr[entry.key or ""] = entry.value or {} end
    add(self, node)
  end
  return self
end

---@param graph table
---@return tvm.TensorflowScope
function Scope.of_graph(graph)
  local self = new(graph.node)
  for _, node in ipairs(self.order) do node.inputs = lists.map(node.inputs, Scope.spelling) end
  return self
end

---A function names an output, where a graph numbers it. Of an operator that we lack, only one
---name can be placed.
function Scope:numbered(reference)
  local name, output, index = reference:match("^([^:]*):([^:]*):(%d+)$")
  if not name then return "@" .. reference end
  local node = self:node(name)
  local places = (translations[node.op] or {}).results or ROUTED[node.op] or {}
  if not translations[node.op] and not ROUTED[node.op] then
    node.is_ambiguous, node.output = node.is_ambiguous or (node.output or output) ~= output, output
  end
  return Scope.tensor(name, (places[output] or 0) + select(2, split(":" .. index)))
end

---@param stored table
---@return tvm.TensorflowScope
function Scope.of_function(stored)
  local self, returned = new(stored.node), {}
  for _, node in ipairs(self.order) do
    node.inputs = lists.map(node.inputs, function(input) return self:numbered(input) end)
  end
  for position, argument in ipairs(stored.signature.input_arg) do
    self.arguments[position] = "@" .. (argument.name or "")
    add(self, { name = self.arguments[position], op = "_Arg", inputs = {}, controls = {},
      attr = {} })
  end
  for _, entry in ipairs(stored.ret) do returned[entry.key or ""] = entry.value end
  self.results = lists.map(stored.signature.output_arg, function(output)
    return self:numbered(returned[output.name or ""] or errors.raise("a result has no value"))
  end)
  self.effects = lists.map(stored.control_ret, function(entry) return entry.value or "" end)
  return self
end

---@param name string
---@return tvm.TensorflowStored
function Scope:node(name)
  if self.nodes[name] then return self.nodes[name] end
  local nearest = #name < 256 and errors.nearest(name, lists.sorted_keys(self.nodes))
  return errors.raise("it has no node '%s'%s", name,
    nearest and ("; did you mean '%s'?"):format(nearest) or "")
end

---@param tensor string
---@return tvm.TensorflowStored
---@return integer index
function Scope:producer(tensor)
  local name, index = split(tensor)
  return self:node(name), index
end

---@param node tvm.TensorflowStored
---@param position integer
---@return string
function Scope.input(node, position)
  return node.inputs[position] or errors.raise("input %d of '%s' is missing", position, node.name)
end

---The tensor of which this one is only a copy.
---@param tensor string
---@return string
function Scope:original(tensor)
  for _ = 0, #self.order do
    local node = self:producer(tensor)
    if node.op ~= "Identity" then return tensor end
    tensor = Scope.input(node, 1)
  end
  return errors.raise("'%s' is a copy of itself", tensor)
end

---The nodes that run when those with these names do.
---@param names string[]
---@param skips_controls? boolean
---@return tvm.TensorflowStored[]
function Scope:needed_by(names, skips_controls)
  local needed, seen = {}, {}
  local function note(tensor)
    local node = self.nodes[split(tensor)]
    if node and not seen[node] then needed[#needed + 1], seen[node] = node, true end
  end
  for _, name in ipairs(names) do note(name) end
  for _, node in ipairs(needed) do
    for _, name in ipairs(node.inputs) do note(name) end
    for _, name in ipairs(skips_controls and {} or node.controls) do note(name) end
  end
  return needed
end

return Scope
