-- What a format declares of each operator's translation, and what in a model has none.

local file = require("tvm.frontend.common.file")

local support = {}

---@class tvm.Translation
---@field inputs integer[] The fewest and the most.
---@field outputs? integer The most; 1 by default.
---@field attributes? table<string, string|any[]> For each, its kind or the values it may have.
---@field takes_containers? boolean Its inputs may be sequences and optionals.
---@field broadcasts? integer Its inputs broadcast with each other, but for so many last axes.
---@field refuse? fun(attributes: table, opset: integer, node: any): string? What else it lacks.
---@field translate fun(node: any, ...: tvm.Value?): tvm.Value, tvm.Value?, ...

---As the most inputs or outputs: any number. One can be added to it.
support.MANY = math.maxinteger - 1

local MOST_NAMES_LISTED = 5

---A node's attributes by name.
---@param node { attributes: tvm.FileAttribute[] }
---@return table<string, any>
function support.attribute_values(node)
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

local function node_problems(node, model)
  if node.supplied or node.is_checked_later then return {} end
  local translation = model.importer.translations[node.op]
  if not translation then return { "operator " .. node.op } end
  local problems = {}
  for _, attribute in ipairs(node.attributes) do
    local declared = (translation.attributes or {})[attribute.name]
    problems[#problems + 1] = attribute_problem(declared, attribute)
  end
  if #problems == 0 and translation.refuse then
    local opset = node.opset or model.opset or 0
    problems[1] = translation.refuse(support.attribute_values(node), opset, node)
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

---@class tvm.Unsupported
---@field what string Such as "operator Foo" or "Conv with attribute 'colour'".
---@field nodes string[] The names of the nodes concerned.

---Everything that the importer lacks for a model, in order of first appearance.
---@param model tvm.ModelFile
---@return tvm.Unsupported[]
function support.unsupported(model)
  local entries, by_text = {}, {}
  local function note(what, node_name)
    if not by_text[what] then
      by_text[what] = { what = what, nodes = {} }
      entries[#entries + 1] = by_text[what]
    end
    local nodes = by_text[what].nodes
    nodes[#nodes + 1] = node_name
  end
  local lack = model.importer.lacks and model.importer.lacks(model)
  if lack then note(lack) end
  for _, input in ipairs(model.inputs) do
    if not input.supported then
      local kind = input.dtype and "has " .. input.dtype .. " elements"
        or "is no tensor, sequence or optional"
      note(("input '%s', which %s"):format(input.name, kind))
    end
  end
  for _, node in ipairs(file.all_nodes(model)) do
    for _, problem in ipairs(node_problems(node, model)) do
      note(problem, node.name)
    end
  end
  return entries
end

---One line of a message.
---@param entry tvm.Unsupported
---@return string
function support.describe_unsupported(entry)
  local count = #entry.nodes
  if count == 0 then return entry.what end
  local listed = math.min(count, MOST_NAMES_LISTED)
  return ("%s, in %s '%s'%s"):format(entry.what, count == 1 and "node" or "nodes",
    table.concat(entry.nodes, "', '", 1, listed),
    count > listed and (" and %d more"):format(count - listed) or "")
end

return support
