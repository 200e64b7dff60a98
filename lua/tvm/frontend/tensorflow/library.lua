-- The functions of a TensorFlow file, each made a graph when it is first called.

local Extraction = require("tvm.frontend.tensorflow.extraction")
local Scope = require("tvm.frontend.tensorflow.scope")
local assertions = require("tvm.frontend.tensorflow.assertions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")

---@class tvm.TensorflowLibrary
---@field stored table<string, table> All four are by a function's name.
---@field scopes table<string, tvm.TensorflowScope>
---@field graphs table<string, table> With the depth of the call before it.
---@field changes table<string, tvm.TensorflowStored|false>
---@field supplied table<string, function> The user's translations.
local Library = {}
Library.__index = Library

local MOST_NODES = 1 << 20
local MOST_DEPTH = 24

---@param graph table
---@param supplied table<string, function>
---@return tvm.TensorflowLibrary
function Library.new(graph, supplied)
  local self =
    { stored = {}, scopes = {}, graphs = {}, changes = {}, nodes = 0, supplied = supplied }
  for _, stored in ipairs(graph.library and graph.library["function"] or {}) do
    if stored.signature then self.stored[stored.signature.name or ""] = stored end
  end
  return setmetatable(self, Library)
end

---Every call of a function counts all its nodes.
---@param nodes integer
function Library:count(nodes)
  self.nodes = self.nodes + nodes
  if self.nodes > MOST_NODES then errors.raise("it has more than %d nodes", MOST_NODES) end
end

---@param name string
---@return boolean
function Library:has(name) return self.stored[name] ~= nil and not self.supplied[name] end

---@param node tvm.TensorflowStored A call, or a node whose operator is a function.
---@return string
function Library.callee_of(node)
  local named = node.attr.f and node.attr.f.func
  return named and named.name or node.op
end

---@param name string
---@return tvm.TensorflowScope
function Library:scope_of(name)
  self.scopes[name] = self.scopes[name]
    or Scope.of_function(self.stored[name] or errors.raise("it has no function '%s'", name))
  return self.scopes[name]
end

local function is_argument(_, node) return node.op == "_Arg" end

local function extract(self, name, depth)
  local scope = self:scope_of(name)
  local extraction = Extraction.new(scope, self, depth, is_argument)
  local graph = extraction.graph
  graph.inputs = lists.map(scope.arguments, function(argument) return { name = argument } end)
  local found = assertions.find(extraction, lists.join(scope.results, scope.effects or {}))
  graph.outputs = lists.map(scope.results, function(result)
    local own = extraction:want(scope:original(result))
    -- A loop knows by this name what its body leaves unchanged.
    if is_argument(nil, scope:producer(own)) then return { name = own } end
    return { name = assertions.guard(extraction, found, own) }
  end)
  return extraction:finish()
end

---@param name string
---@param depth integer
---@param arguments? integer How many it is given.
---@return tvm.FileGraph
function Library:graph_of(name, depth, arguments)
  local key = depth .. " " .. name
  local made = self.graphs[key]
  if made then self:count(made.nodes) else
    local before = self.nodes
    made = { graph = extract(self, name, depth) }
    made.nodes, self.graphs[key] = self.nodes - before, made
  end
  if arguments and arguments ~= #made.graph.inputs then
    errors.raise("function '%s' takes %d inputs, not %d", name, #made.graph.inputs, arguments)
  end
  return made.graph
end

local function changes_variable(op)
  return op:find("^Assign") or op:find("^Scatter%u%l%l") or op:find("^ScatterNd%u")
    or op:find("^Resource.*Scatter") or op:find("^Resource.*Apply") or op:find("^Apply")
    or op:find("^ResourceStridedSliceAssign") or op:find("^StridedSliceAssign") or op == "CountUpTo"
end

local function called_by(self, node)
  local names = { self.stored[node.op] and node.op or nil }
  for _, key in ipairs(lists.sorted_keys(node.attr)) do
    local named = not key:find("^_") and node.attr[key].func
    names[#names + 1] = named and self.stored[named.name or ""] and named.name or nil
  end
  return names
end

---Such a node has no output that would make it needed, so it must be looked for.
---@param nodes tvm.TensorflowStored[]
---@param depth? integer
---@return tvm.TensorflowStored? node One that changes a variable, among them or in what they call.
function Library:find_change(nodes, depth)
  depth = depth or 0
  for _, node in ipairs(nodes) do
    if changes_variable(node.op) then return node end
    for _, name in ipairs(depth < MOST_DEPTH and called_by(self, node) or {}) do
      if self.changes[name] == nil then
        self.changes[name] = false
        self.changes[name] = self:find_change(self:scope_of(name).order, depth + 1) or false
      end
      local found = self.changes[name]
      if found then return found end
    end
  end
end

return Library
