-- Model-local functions: each node that calls one gets its own copy of the body, as `callee`, in
-- which the attributes that refer to the caller's have their values.

local errors = require("tvm.runtime.errors")
local tables = require("tvm.tables")

local MOST_DEPTH = 32
local MOST_NODES = 1000000

---@class tvm.OnnxFunction: tvm.FileGraph
---@field defaults tvm.FileAttribute[]
---@field opset? integer

---@class tvm.OnnxCallSite
---@field attributes table<string, tvm.FileAttribute>
---@field prefix string Of the names of the nodes in it.
---@field depth integer
---@field opset? integer

local expand_graph

local function expand_attributes(node, site, state)
  local attributes = {}
  for _, attribute in ipairs(node.attributes) do
    if attribute.reference then
      local given = site.attributes[attribute.reference]
      attributes[#attributes + 1] = given and tables.with(given, { name = attribute.name })
    elseif attribute.kind == "graph" then
      local nested = tables.with(site, { depth = site.depth + 1 })
      attributes[#attributes + 1] =
        tables.with(attribute, { value = expand_graph(attribute.value, nested, state) })
    else
      attributes[#attributes + 1] = attribute
    end
  end
  return attributes
end

local function expand_node(node, site, state)
  state.count = state.count + 1
  if state.count > MOST_NODES then
    errors.raise("the model's functions expand to more than %d nodes", MOST_NODES)
  elseif site.depth > MOST_DEPTH then
    errors.raise("functions are nested more than %d deep, or %s calls itself", MOST_DEPTH, node.op)
  end
  node = tables.with(node, {
    name = site.prefix .. node.name,
    opset = site.opset,
    attributes = expand_attributes(node, site, state),
  })
  local called = state.functions[node.op .. "/" .. node.overload]
  if not called then return node end
  local inner = { attributes = {}, prefix = node.name .. "/", depth = site.depth + 1 }
  inner.opset = called.opset or site.opset
  for _, attributes in ipairs({ called.defaults, node.attributes }) do
    for _, attribute in ipairs(attributes) do inner.attributes[attribute.name] = attribute end
  end
  node.callee, node.attributes = expand_graph(called, inner, state), {}
  return node
end

function expand_graph(graph, site, state)
  local nodes = {}
  for position, node in ipairs(graph.nodes) do nodes[position] = expand_node(node, site, state) end
  return tables.with(graph, { nodes = nodes })
end

---@param graph tvm.FileGraph
---@param functions table<string, tvm.OnnxFunction> By "operator/overload".
---@return tvm.FileNode[] nodes The graph's.
return function(graph, functions)
  local site = { attributes = {}, prefix = "", depth = 0 }
  return expand_graph(graph, site, { functions = functions, count = 0 }).nodes
end
