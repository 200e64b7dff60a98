-- Translating the nodes of a file's graph, each after those that it reads.

local Call = require("tvm.frontend.common.call")
local broadcasting = require("tvm.frontend.common.broadcasting")
local errors = require("tvm.runtime.errors")
local file = require("tvm.frontend.common.file")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local graph = {}

---What holds for a whole import.
---@class tvm.ImportContext
---@field model tvm.ModelFile
---@field demands tvm.Demands
---@field is_applied? boolean By tvm.import, whose caller may use only the shapes of the results.

local names_read

---The names that a subgraph takes from the scopes around it.
---@param subgraph tvm.FileGraph
---@return string[]
local function outer_names(subgraph)
  local names, seen = {}, { [""] = true }
  for _, declared in ipairs(shapes.join(subgraph.inputs, subgraph.initializers)) do
    seen[declared.name] = true
  end
  for _, node in ipairs(subgraph.nodes) do
    for _, name in ipairs(node.outputs) do seen[name] = true end
  end
  local function add(name)
    if not seen[name] then names[#names + 1], seen[name] = name, true end
  end
  for _, node in ipairs(subgraph.nodes) do
    for _, name in ipairs(names_read(node)) do add(name) end
  end
  for _, output in ipairs(subgraph.outputs) do add(output.name) end
  return names
end

---A node's inputs, and what its subgraphs take from outside.
---@param node tvm.FileNode
---@return string[]
function names_read(node)
  local names = node.inputs
  for _, attribute in ipairs(node.attributes) do
    if attribute.kind == "graph" then names = shapes.join(names, outer_names(attribute.value)) end
  end
  return names
end

graph.names_read = names_read

local function raise_undefined(reader, name, values, producers)
  local names = {}
  for known in pairs(values) do names[#names + 1] = known end
  for known in pairs(producers) do names[#names + 1] = known end
  table.sort(names)
  local nearest = errors.nearest(name, names)
  errors.raise("%s '%s', which is no input, initializer or node output%s",
    reader, name, nearest and ("; did you mean '%s'?"):format(nearest) or "")
end

local function find_producers(nodes, values)
  local producers = {}
  for _, node in ipairs(nodes) do
    for _, name in ipairs(node.outputs) do
      if producers[name] or values[name] then
        errors.raise("node '%s' defines '%s', which already has a value", node.name, name)
      end
      if name ~= "" then producers[name] = node end
    end
  end
  return producers
end

local function gather_inputs(node, translation, values)
  local fewest, most = table.unpack(translation.inputs)
  if #node.inputs > most then
    errors.raise("%s takes at most %d inputs, not %d", node.op, most, #node.inputs)
  end
  local inputs = {}
  for position = 1, math.max(#node.inputs, fewest) do
    local name = node.inputs[position] or ""
    inputs[position] = values[name] or nil
    if not inputs[position] then
      if position <= fewest or most == math.huge then
        errors.raise("input %d of %s is missing", position, node.op)
      end
    elseif not (translation.takes_containers or make.is_tensor(inputs[position])) then
      errors.raise("%s takes tensors, but '%s' is a sequence or an optional", node.op, name)
    end
  end
  return inputs
end

---@param args (tvm.Value|false)[] False for one that the caller of a function leaves out.
local function translate_subgraph(subgraph, args, outer, context)
  local values, wanted = {}, {}
  for _, name in ipairs(outer_names(subgraph)) do values[name] = outer[name] end
  for position, input in ipairs(subgraph.inputs) do values[input.name] = args[position] or false end
  for _, initializer in ipairs(subgraph.initializers) do
    values[initializer.name] = make.const(file.data_of(initializer))
  end
  for position, output in ipairs(subgraph.outputs) do wanted[position] = output.name end
  return graph.translate(subgraph, values, wanted, context)
end

---The user's function takes the inputs, and then the attributes.
local function call_supplied(node, values)
  local args, attributes = {}, support.attribute_values(node)
  for position, name in ipairs(node.inputs) do args[position] = values[name] or nil end
  for _, attribute in ipairs(node.attributes) do
    if attribute.kind == "tensor" then
      attributes[attribute.name] = file.data_of(attribute.value)
    end
  end
  args[#node.inputs + 1] = attributes
  local results = { node.supplied(table.unpack(args, 1, #node.inputs + 1)) }
  return make.checked("the results of " .. node.op, results)
end

local function results_of(node, values, context)
  if node.supplied then return call_supplied(node, values) end
  if node.callee then
    local args = {}
    for position, name in ipairs(node.inputs) do args[position] = values[name] or false end
    return translate_subgraph(node.callee, args, {}, context)
  end
  local translation = context.model.importer.translations[node.op]
  local call = Call.new(node, gather_inputs(node, translation, values), context,
    function(subgraph, args) return translate_subgraph(subgraph, args, values, context) end)
  -- In old files, an attribute may say which axes meet.
  if translation.broadcasts and not call.attributes.axis then
    broadcasting.prepare(call, call.inputs, translation.broadcasts)
  end
  return { translation.translate(call, table.unpack(call.inputs, 1, #node.inputs)) }
end

local function translate(node, values, context)
  local results = results_of(node, values, context)
  for position, name in ipairs(node.outputs) do
    if name ~= "" then
      values[name] = results[position] or errors.raise("output '%s' has no value", name)
    end
  end
end

local function translate_or_raise(node, values, context)
  local ok, failure = pcall(translate, node, values, context)
  if ok then return end
  local message, place = errors.message(failure), ("node '%s': "):format(node.name)
  errors.raise("%s%s", message:sub(1, #place) == place and "" or place, message)
end

---Give a value to the named tensors, and to all that they depend on. Files list their nodes in
---order as a rule, but not always, and a chain may be long: hence the explicit stack.
---@param model tvm.FileGraph
---@param values table<string, tvm.Value|false> By the file's names; the new values are added.
---@param wanted string[]
---@param context tvm.ImportContext
---@return tvm.Value[]
function graph.translate(model, values, wanted, context)
  values[""] = nil -- The empty name leaves an input out, even if a file gives it a tensor.
  local producers, entered, results = find_producers(model.nodes, values), {}, {}
  local stack = {}
  local function enter(name, reader)
    if not producers[name] then raise_undefined(reader, name, values, producers) end
    local node = producers[name]
    if entered[node] then errors.raise("node '%s' depends on its own output", node.name) end
    entered[node] = true
    stack[#stack + 1] = { node = node, reads = names_read(node), inputs_seen = 0 }
  end
  for position, output in ipairs(wanted) do
    if not values[output] then enter(output, "the graph returns") end
    while #stack > 0 do
      local top = stack[#stack]
      top.inputs_seen = top.inputs_seen + 1
      local name = top.reads[top.inputs_seen]
      if not name then
        translate_or_raise(table.remove(stack).node, values, context)
      elseif name ~= "" and values[name] == nil then
        enter(name, ("node '%s' reads"):format(top.node.name))
      end
    end
    results[position] = values[output]
  end
  return results
end

return graph
