-- The JSON of a graph from torch.export, as plain nodes.
--
-- An argument is a constant of the program, or { kind = "name", name }, or { kind = "several",
-- items } of such arguments, or { kind = "graph", inputs, nodes, outputs }.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local stored = require("tvm.frontend.pytorch.stored")
local values = require("tvm.frontend.pytorch.program.values")

local graph = {}

local POSITIONAL, STRIDED = 1, 7
local SPECIAL_FLOATS = { Infinity = math.huge, ["-Infinity"] = -math.huge, NaN = 0 / 0 }
local MEMORY_FORMATS = { 0, 2, 3, 1 }

---Raise unless some JSON is of a Lua type.
---@param json any
---@param kind string
---@return any json
function graph.expect(json, kind)
  if type(json) == kind then return json end
  errors.raise("its JSON is damaged: there is %s in place of a %s", errors.describe(json), kind)
end

local expect = graph.expect

---The one field of a union.
---@param json any
---@return string tag
---@return any content
function graph.variant(json)
  local tag, content = next(expect(json, "table"))
  if json["$type"] then tag, content = json["$type"], json["$value"] end
  return expect(tag, "string"), content
end

local function reference(name) return { kind = "name", name = expect(name, "string") } end
local function named(json) return reference(expect(json, "table").name) end
local function float(json) return SPECIAL_FLOATS[json] or expect(json, "number") + 0.0 end
local function integer(json) return values.expect(json, "int") end

local function several(read)
  return function(json)
    return { kind = "several", items = lists.map(expect(json, "table"), read) }
  end
end

local READERS = {
  as_none = function() return values.NONE end,
  as_name = reference,
  as_tensor = named,
  as_int = integer,
  as_float = float,
  as_bool = function(json) return expect(json, "boolean") end,
  as_string = function(json) return expect(json, "string") end,
  as_scalar_type = function(json) return stored.element("exported", json).code end,
  as_memory_format = function(json) return MEMORY_FORMATS[json] or values.NONE end,
  as_layout = function(json) return json == STRIDED and 0 or 1 end,
  as_device = function() return values.DEVICE end,
  as_graph = function(json) return graph.read(expect(json, "table").graph) end,
}

---@param json any
---@return any argument
function graph.argument(json)
  local tag, content = graph.variant(json)
  local read = READERS[tag] or errors.raise("an argument of the kind '%s' is not supported", tag)
  return read(content)
end

for _, tag in ipairs({ "as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor" }) do
  READERS[tag], READERS[tag .. "s"] = graph.argument, several(graph.argument)
end
for _, tag in ipairs({ "as_tensor", "as_int", "as_float", "as_bool", "as_string" }) do
  READERS[tag .. "s"] = several(READERS[tag])
end
READERS.as_operator = READERS.as_string

---"torch.ops.aten.add.Tensor" is "aten::add", and "_operator.add" is "python::add".
local function operator_name(target)
  local domain, name = expect(target, "string"):match("^torch%.ops%.([^.]+)%.([^.]+)")
  return domain and domain .. "::" .. name or "python::" .. target:match("[^.]*$")
end

local function read_arguments(node, inputs)
  for _, input in ipairs(inputs) do
    local argument = graph.argument(expect(input, "table").arg)
    if input.kind == POSITIONAL
      or not input.kind and (input.name == "" or node.op:find("^python")) then
      table.insert(node.args, argument)
    else
      node.keywords[expect(input.name, "string")] = argument
    end
  end
end

---@param argument any
---@param names? string[] To add to.
---@return string[] names Those that it refers to.
function graph.names_in(argument, names)
  names = names or {}
  if values.kind(argument) == "name" then names[#names + 1] = argument.name end
  for _, item in ipairs(values.kind(argument) == "several" and argument.items or {}) do
    graph.names_in(item, names)
  end
  return names
end

local function read_node(json)
  local node = { op = operator_name(expect(json, "table").target), args = {}, keywords = {} }
  node.results = lists.map(expect(json.outputs, "table"), graph.argument)
  node.outputs = graph.names_in({ kind = "several", items = node.results })
  node.name = type(json.name) == "string" and json.name or node.outputs[1] or node.op
  local ok, failure = pcall(read_arguments, node, expect(json.inputs, "table"))
  if not ok then errors.raise("node '%s': %s", node.name, errors.message(failure)) end
  node.inputs, node.attributes = graph.names_in({ kind = "several", items = node.args }), {}
  for _, argument in ipairs(node.args) do
    if values.kind(argument) == "graph" then
      table.insert(node.attributes, { name = "body", kind = "graph", value = argument })
    end
  end
  return node
end

local function fixed_or_false(sizes)
  return lists.map(expect(sizes, "table"), function(size)
    return math.type(expect(size, "table").as_int) == "integer" and size.as_int
  end)
end

---For each tensor, whether it was contiguous when it was exported.
local function read_layouts(metas)
  local is_contiguous = {}
  for name, meta in pairs(expect(metas, "table")) do
    is_contiguous[name] = stored.is_contiguous(fixed_or_false(expect(meta, "table").sizes),
      fixed_or_false(meta.strides))
  end
  return is_contiguous
end

---@param json any
---@return table graph
function graph.read(json)
  expect(json, "table")
  return {
    kind = "graph",
    inputs = lists.map(expect(json.inputs, "table"), graph.argument),
    outputs = lists.map(expect(json.outputs, "table"), graph.argument),
    nodes = lists.map(expect(json.nodes, "table"), read_node),
    is_contiguous = read_layouts(json.tensor_values),
  }
end

return graph
