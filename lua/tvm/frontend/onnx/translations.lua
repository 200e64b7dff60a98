-- The translation of each ONNX operator, and what in a model has none.

local model_file = require("tvm.frontend.onnx.model_file")

local translations = {}

---@class tvm.OnnxTranslation
---@field inputs integer[] The fewest and the most.
---@field outputs? integer The most; 1 by default.
---@field attributes? table<string, string|any[]> For each, its kind or the values it may have.
---@field takes_containers? boolean Its inputs may be sequences and optionals.
---@field has_one_version? boolean So it is the same before the oldest supported opset.
---@field refuse? fun(attributes: table, opset: integer): string? What else is not supported.
---@field translate fun(node: tvm.OnnxCall, ...: tvm.Value?): tvm.Value, tvm.Value?, ...

local FAMILIES = {
  "arithmetic",
  "classical",
  "constant",
  "containers",
  "control",
  "fused",
  "fused_attention",
  "indexing",
  "layers",
  "norms",
  "preview",
  "quantized",
  "random",
  "recurrent",
  "reduce",
  "resize",
  "shape",
  "signal",
  "slice",
  "spatial",
  "text",
  "transformer",
}
local OLDEST_OPSET = 6
local MOST_NAMES_LISTED = 5

---@type table<string, tvm.OnnxTranslation>
translations.by_name = {}

for _, family in ipairs(FAMILIES) do
  for name, translation in pairs(require("tvm.frontend.onnx.operators." .. family)) do
    assert(not translations.by_name[name], name .. " has two translations")
    translations.by_name[name] = translation
  end
end

---A node's attributes by name.
---@param node tvm.OnnxNode
---@return table<string, any>
function translations.attribute_values(node)
  local values = {}
  for _, attribute in ipairs(node.attributes) do values[attribute.name] = attribute.value end
  return values
end

local function attribute_problem(declared, attribute)
  if not declared then return ("attribute '%s'"):format(attribute.name) end
  if type(declared) == "table" then
    for _, allowed in ipairs(declared) do
      if attribute.value == allowed then return nil end
    end
    return ("attribute '%s' = %s"):format(attribute.name, attribute.value)
  end
  if declared ~= attribute.kind then
    return ("attribute '%s' of type %s, not %s"):format(attribute.name, attribute.kind, declared)
  end
end

local function node_problems(node, opset)
  if node.supplied then return {} end
  local translation = translations.by_name[node.op]
  if not translation then return { "operator " .. node.op } end
  local problems = {}
  for _, attribute in ipairs(node.attributes) do
    local declared = (translation.attributes or {})[attribute.name]
    problems[#problems + 1] = attribute_problem(declared, attribute)
  end
  if #problems == 0 and translation.refuse then
    problems[1] = translation.refuse(translations.attribute_values(node), opset)
  end
  for position = (translation.outputs or 1) + 1, #node.outputs do
    if node.outputs[position] ~= "" then
      problems[#problems + 1] = ("more than %d output(s)"):format(translation.outputs or 1)
      break
    end
  end
  for position, problem in ipairs(problems) do
    problems[position] = node.op .. " with " .. problem
  end
  return problems
end

local function depends_on_opset(model)
  for _, node in ipairs(model.nodes) do
    if not (translations.by_name[node.op] or {}).has_one_version then return true end
  end
end

---@class tvm.OnnxUnsupported
---@field what string Such as "operator Foo" or "Conv with attribute 'colour'".
---@field nodes string[] The names of the nodes concerned.

---Everything that the importer lacks for a model, in order of first appearance.
---@param model tvm.OnnxModel
---@return tvm.OnnxUnsupported[]
function translations.unsupported(model)
  local entries, by_text = {}, {}
  local function note(what, node_name)
    if not by_text[what] then
      by_text[what] = { what = what, nodes = {} }
      entries[#entries + 1] = by_text[what]
    end
    local nodes = by_text[what].nodes
    nodes[#nodes + 1] = node_name
  end
  if model.opset and model.opset < OLDEST_OPSET and depends_on_opset(model) then
    note(("opset %d (the oldest supported is %d)"):format(model.opset, OLDEST_OPSET))
  end
  for _, input in ipairs(model.inputs) do
    if not input.supported then
      local kind = input.dtype and "has " .. input.dtype .. " elements"
        or "is no tensor, sequence or optional"
      note(("input '%s', which %s"):format(input.name, kind))
    end
  end
  for _, node in ipairs(model_file.all_nodes(model)) do
    for _, problem in ipairs(node_problems(node, node.opset or model.opset or OLDEST_OPSET)) do
      note(problem, node.name)
    end
  end
  return entries
end

---One line of a message.
---@param entry tvm.OnnxUnsupported
---@return string
function translations.describe_unsupported(entry)
  local count = #entry.nodes
  if count == 0 then return entry.what end
  local listed = math.min(count, MOST_NAMES_LISTED)
  return ("%s, in %s '%s'%s"):format(entry.what, count == 1 and "node" or "nodes",
    table.concat(entry.nodes, "', '", 1, listed),
    count > listed and (" and %d more"):format(count - listed) or "")
end

return translations
