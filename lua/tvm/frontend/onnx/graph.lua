-- Translating the nodes of an ONNX graph, each after those that it reads.

local Call = require("tvm.frontend.onnx.call")
local errors = require("tvm.runtime.errors")
local translations = require("tvm.frontend.onnx.translations")

local graph = {}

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
    if name ~= "" then
      inputs[position] = values[name]
    elseif position <= fewest or most == math.huge then
      errors.raise("input %d of %s is missing", position, node.op)
    end
  end
  return inputs
end

local function translate(node, values, opset)
  local translation = translations.by_name[node.op]
  local call = Call.new(node, gather_inputs(node, translation, values), opset)
  local results = { translation.translate(call, table.unpack(call.inputs, 1, #node.inputs)) }
  for position, name in ipairs(node.outputs) do
    if name ~= "" then
      values[name] = results[position] or errors.raise("output '%s' has no value", name)
    end
  end
end

local function translate_or_raise(node, values, opset)
  local ok, failure = pcall(translate, node, values, opset)
  if ok then return end
  local message, place = errors.message(failure), ("node '%s': "):format(node.name)
  errors.raise("%s%s", message:sub(1, #place) == place and "" or place, message)
end

---Give a value to the named tensors, and to all that they depend on. Files list their nodes in
---order as a rule, but not always, and a chain may be long: hence the explicit stack.
---@param model tvm.OnnxModel
---@param values table<string, tvm.Value> By ONNX name; the new values are added.
---@param wanted string[]
---@return tvm.Value[]
function graph.translate(model, values, wanted)
  local producers, entered, results = find_producers(model.nodes, values), {}, {}
  local stack = {}
  local function enter(name, reader)
    if not producers[name] then raise_undefined(reader, name, values, producers) end
    local node = producers[name]
    if entered[node] then errors.raise("node '%s' depends on its own output", node.name) end
    entered[node] = true
    stack[#stack + 1] = { node = node, inputs_seen = 0 }
  end
  for position, output in ipairs(wanted) do
    if not values[output] then enter(output, "the graph returns") end
    while #stack > 0 do
      local top = stack[#stack]
      top.inputs_seen = top.inputs_seen + 1
      local name = top.node.inputs[top.inputs_seen]
      if not name then
        translate_or_raise(table.remove(stack).node, values, model.opset)
      elseif name ~= "" and not values[name] then
        enter(name, ("node '%s' reads"):format(top.node.name))
      end
    end
    results[position] = values[output]
  end
  return results
end

return graph
