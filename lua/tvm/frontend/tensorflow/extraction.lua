-- The part of a TensorFlow graph that some tensors need, as a graph of ours.
--
-- It grows backwards from what is wanted, so whatever only trains or saves is never looked at.

local Scope = require("tvm.frontend.tensorflow.scope")
local attributes = require("tvm.frontend.tensorflow.attributes")
local errors = require("tvm.runtime.errors")
local frames = require("tvm.frontend.tensorflow.frames")
local lists = require("tvm.runtime.lists")
local tensors = require("tvm.frontend.tensorflow.tensors")
local translations = require("tvm.frontend.tensorflow.translations")

---@class tvm.Extraction
---@field graph tvm.FileGraph
---@field scope tvm.TensorflowScope
---@field library tvm.TensorflowLibrary
---@field outer? tvm.Extraction The one around a branch or the body of a loop.
---@field depth integer
---@field intercept fun(self: tvm.Extraction, node: tvm.TensorflowStored, index: integer): boolean?
---It is asked first, and says whether it has given the tensor a value.
---@field reserved table<string, boolean> Names that a signature uses, which no tensor may have.
---@field wanted table<string, boolean>
---@field queue table[] Each extraction, and a tensor that it wants. Those within share it.
---@field made table<tvm.TensorflowStored, tvm.FileNode>
---@field guards table<tvm.TensorflowStored, tvm.Guard|false>
---@field constructs table<string, table> Its branches and loops; see frames.lua.
local Extraction = {}
Extraction.__index = Extraction

local MOST_DEPTH = 24
local MOST_PARTS = 1 << 12

local function new(fields)
  if fields.depth > MOST_DEPTH then
    errors.raise("its functions, branches and loops nest more than %d deep", MOST_DEPTH)
  end
  fields.graph = { inputs = {}, outputs = {}, initializers = {}, nodes = {} }
  fields.wanted, fields.made, fields.constructs = {}, {}, {}
  return setmetatable(fields, Extraction)
end

---@param scope tvm.TensorflowScope
---@param library tvm.TensorflowLibrary
---@param depth integer
---@param intercept function
---@return tvm.Extraction
function Extraction.new(scope, library, depth, intercept)
  return new({ scope = scope, library = library, depth = depth, intercept = intercept,
    reserved = {}, queue = {}, guards = {} })
end

---@param intercept function
---@return tvm.Extraction
function Extraction:nested(intercept)
  return new({ scope = self.scope, library = self.library, depth = self.depth + 1, outer = self,
    intercept = intercept, reserved = self.reserved, queue = self.queue, guards = self.guards })
end

---@param tensor string
---@return string
function Extraction:name(tensor) return self.reserved[tensor] and tensor .. ":0" or tensor end

---@param tensor string
---@return string name Under which it will have a value, after `finish`.
function Extraction:want(tensor)
  if not self.wanted[tensor] then
    self.wanted[tensor] = true
    table.insert(self.queue, { self, tensor })
  end
  return self:name(tensor)
end

---@param node table The fields of a tvm.FileNode; its lists may be left out.
---@return tvm.FileNode
function Extraction:add(node)
  self.library:count(1)
  node.inputs, node.outputs, node.attributes =
    node.inputs or {}, node.outputs or {}, node.attributes or {}
  table.insert(self.graph.nodes, node)
  return node
end

---@param name string
---@param source string
function Extraction:alias(name, source)
  self:add({ name = name, op = "Identity", inputs = { source }, outputs = { name } })
end

---@param name string
---@param read fun(): tvm.NDArray Its failure is the model's only if the tensor is used.
function Extraction:add_initializer(name, read)
  local ok, result = pcall(read)
  table.insert(self.graph.initializers,
    ok and { name = name, data = result } or { name = name, problem = errors.message(result) })
end

function Extraction:add_constant(stored)
  local name, shape = self:name(stored.name), nil
  self:add_initializer(name, function()
    local data
    data, shape =
      tensors.decode((stored.attr.value or {}).tensor or errors.raise("it has no value"))
    return data
  end)
  if not shape then return end
  self.graph.initializers[#self.graph.initializers].name = name .. ":start"
  self:add({ name = name, op = "Const", inputs = { name .. ":start" }, outputs = { name },
    attributes = { { name = "shape", kind = "ints", value = shape } } })
end

local IS_CALL = { PartitionedCall = true, StatefulPartitionedCall = true }

local function element_problem(stored)
  local dtype, is_ours = tensors.dtype((stored.attr.T or stored.attr.SrcT or {}).type or 1)
  return not (is_ours or dtype == "resource" or dtype == "variant") and dtype .. " elements" or nil
end

local IS_READ_HERE = { Const = true, Merge = true, Switch = true, VarHandleOp = true,
  Variable = true, VariableV2 = true, _Arg = true }

---Whether we have the node's operator, for elements of its type.
---@param stored tvm.TensorflowStored
---@return boolean
function Extraction:can_provide(stored)
  local op = stored.op
  local is_known = translations[op] or IS_READ_HERE[op] or IS_CALL[op] or self.library:has(op)
  return is_known and not element_problem(stored) or self.library.supplied[op] ~= nil
end

function Extraction:add_operator(stored)
  local library, op = self.library, stored.op
  local translation = not library.supplied[op] and translations[op] or nil
  local node = self:add({
    name = stored.name,
    op = op,
    inputs = lists.map(stored.inputs, function(input) return self:want(input) end),
    problem = op ~= "Identity" and element_problem(stored) or nil,
  })
  if IS_CALL[op] or library:has(op) then
    node.callee = library:graph_of(library.callee_of(stored), self.depth + 1, #node.inputs)
    return node
  end
  -- Unless the user supplies it, such an operator is listed with all else that is lacking.
  if stored.is_ambiguous and library.supplied[op] then
    errors.raise("the outputs of %s cannot be told apart in a function", op)
  end
  node.attributes = attributes.read(stored.attr, translation and translation.attributes)
  for _, attribute in ipairs(node.attributes) do
    if translation and attribute.kind == "function" then
      attribute.kind, attribute.value = "graph", library:graph_of(attribute.value, self.depth + 1)
    end
  end
  local parts = translation and translation.parts and (stored.attr[translation.parts] or {}).i or 0
  if parts > MOST_PARTS then errors.raise("'%s' has more than %d parts", node.name, MOST_PARTS) end
  for position = 1, parts do node.outputs[position] = "" end
  return node
end

function Extraction:provide(tensor)
  local stored, index = self.scope:producer(tensor)
  if self:intercept(stored, index) or frames.provide(self, stored, index) then return end
  if stored.op == "Const" and index == 0 then return self:add_constant(stored) end
  local node = self.made[stored] or self:add_operator(stored)
  self.made[stored] = node
  self.library:count(math.max(index - #node.outputs, 0))
  for position = #node.outputs + 1, index do node.outputs[position] = "" end
  node.outputs[index + 1] = self:name(Scope.tensor(stored.name, index))
end

---Give a value to all that is wanted, here and in the graphs within.
---@return tvm.FileGraph
function Extraction:finish()
  for _, entry in ipairs(self.queue) do entry[1]:provide(entry[2]) end
  return self.graph
end

return Extraction
