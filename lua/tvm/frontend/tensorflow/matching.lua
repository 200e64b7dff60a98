-- Patterns over the nodes of a loop's body.
--
-- A pattern takes the body, the name of a tensor and the names captured so far. It gives those with
-- its own added, or nil. A string is the pattern that captures a tensor, the same one each time.

local lists = require("tvm.runtime.lists")
local support = require("tvm.frontend.common.support")

local matching = {}

---@alias tvm.Captures table<string, any>
---@alias tvm.BodyPattern string|fun(body: tvm.LoopGraph, name: string, found: tvm.Captures): any

---@class tvm.LoopGraph
---@field graph tvm.FileGraph
---@field producers table<string, tvm.FileNode>
---@field places table<string, integer> Of each tensor among its node's outputs.
---@field constants table<string, tvm.NDArray>
local Body = {}
Body.__index = Body

local IS_COPY = { Identity = true, ReadVariableOp = true }
local IS_COMMUTATIVE = { AddV2 = true, Mul = true }
local LARGEST_CONSTANT = 8

---@param graph tvm.FileGraph
---@return tvm.LoopGraph
function matching.body(graph)
  local self = setmetatable({ graph = graph, producers = {}, places = {}, constants = {} }, Body)
  for _, node in ipairs(graph.nodes) do
    for place, name in ipairs(node.outputs) do
      self.producers[name], self.places[name] = node, place
    end
  end
  for _, initializer in ipairs(graph.initializers) do
    self.constants[initializer.name] = initializer.data
  end
  return self
end

---@return string name Of the tensor of which it is only a copy.
---@return tvm.FileNode? node Unless the user translates that.
function Body:original(name)
  local node = self.producers[name]
  for _ = 1, #self.graph.nodes do
    if not (node and IS_COPY[node.op] and node.inputs[1]) or node.supplied then break end
    name = node.inputs[1]
    node = self.producers[name]
  end
  return name, node and not (node.supplied or node.callee) and node or nil
end

---@return number[]
function Body:elements(name)
  local data = self.constants[self:original(name or "")]
  return data and data.size <= LARGEST_CONSTANT and data:reshape({ data.size }):totable() or {}
end

---Whether a tensor is the same on every trip.
---@param name string
---@param is_changing table<string, any> By the names of the body's inputs.
---@return boolean
function Body:is_steady(name, is_changing)
  local pending, seen = { name }, {}
  for _, own in ipairs(pending) do
    local node = self.producers[own]
    if is_changing[own] or node and (node.callee or node.supplied or node.op:find("Random")) then
      return false
    end
    for _, attribute in ipairs(node and node.attributes or {}) do
      if attribute.kind == "graph" then return false end
    end
    for _, input in ipairs(node and not seen[node] and node.inputs or {}) do
      pending[#pending + 1] = input
    end
    seen[node or own] = true
  end
  return true
end

local function with(found, key, value)
  return setmetatable({ [key] = value }, { __index = found })
end

---@param pattern tvm.BodyPattern
---@param name string
---@param found? tvm.Captures
---@return tvm.Captures?
function Body:match(pattern, name, found)
  name, found = self:original(name), found or {}
  if type(pattern) ~= "string" then return pattern(self, name, found) end
  if found[pattern] == nil then return with(found, pattern, name) end
  return found[pattern] == name and found or nil
end

local function match_all(body, patterns, names, found)
  for position, pattern in ipairs(patterns) do
    found = found and names[position] and body:match(pattern, names[position], found)
  end
  return found
end

---A node that transposes nothing and has its channels last.
---@param op string
---@param ... tvm.BodyPattern For its first inputs.
---@return tvm.BodyPattern
function matching.call(op, ...)
  local patterns = { ... }
  return function(body, name, found)
    local _, node = body:original(name)
    if not node or node.op ~= op then return nil end
    local given = support.attribute_values(node)
    if given.transpose_a or given.transpose_b or given.data_format == "NCHW" then return nil end
    return match_all(body, patterns, node.inputs, found)
      or IS_COMMUTATIVE[op] and match_all(body, patterns, { node.inputs[2], node.inputs[1] }, found)
      or nil
  end
end

---@param ... tvm.BodyPattern
---@return tvm.BodyPattern
function matching.any(...)
  local patterns = { ... }
  return function(body, name, found)
    for _, pattern in ipairs(patterns) do
      local more = body:match(pattern, name, found)
      if more then return more end
    end
  end
end

---@param value number
---@return tvm.BodyPattern
function matching.number(value)
  return function(body, name, found)
    local elements = body:elements(name)
    return #elements == 1 and elements[1] == value and found or nil
  end
end

---x[:, first:last], as the width that makes it part `index`, or nil.
local function width_of_slice(body, node, index, count)
  local given = support.attribute_values(node)
  local begins, stops, strides = table.unpack(lists.map({ 2, 3, 4 }, function(position)
    return body:elements(node.inputs[position])
  end))
  local others =
    (given.ellipsis_mask or 0) | (given.new_axis_mask or 0) | (given.shrink_axis_mask or 0)
  local is_plain = others == 0 and #strides == 2 and strides[1] == 1 and strides[2] == 1
    and math.type(begins[2]) == "integer" and math.type(stops[2]) == "integer"
    and (given.begin_mask or 0) & (given.end_mask or 0) & 1 == 1
  if not is_plain then return nil end
  local first, is_open = given.begin_mask & 2 == 0 and begins[2] or 0, given.end_mask & 2 ~= 0
  local width =
    is_open and index == count - 1 and first // index or not is_open and stops[2] - first
  return width and first == index * width and width or nil
end

---One of the equal parts of a matrix's columns. If it is a slice, its width is captured as "width".
---@param index integer From 0.
---@param count integer
---@param whole tvm.BodyPattern
---@return tvm.BodyPattern
function matching.part(index, count, whole)
  return function(body, name, found)
    local _, node = body:original(name)
    if node and node.op == "Split" and #node.outputs == count
      and body.places[name] == index + 1 then
      local axis = body:elements(node.inputs[1])[1]
      return (axis == 1 or axis == -1) and match_all(body, { whole }, { node.inputs[2] }, found)
        or nil
    end
    local width = node and node.op == "StridedSlice" and width_of_slice(body, node, index, count)
    if not (node and width) or (found.width or width) ~= width then return nil end
    return match_all(body, { whole }, node.inputs, with(found, "width", width))
  end
end

return matching
