-- The JSON of an MXNet symbol as a graph, all of whose variables are inputs.
--
-- A node's result is "name_output", or "name_output0" and so on if it has several, as in MXNet.

local ascii = require("tvm.runtime.ascii")
local attribute_text = require("tvm.frontend.common.attribute_text")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local params = require("tvm.frontend.mxnet.params")
local tables = require("tvm.tables")
local translations = require("tvm.frontend.mxnet.translations")

local symbol = {}

local MOST_DEPTH, MOST_OUTPUTS = 16, 1 << 16
---For training, or for choosing among the framework's own kernels. So is any "__name__".
local IS_HINT = tables.set_of({ "lr_mult", "wd_mult", "ctx", "ctx_group", "force_mirroring",
  "mirror_stage", "workspace", "cudnn_off", "cudnn_tune" })

local function expect(value, kind, what)
  if (math.type(value) or type(value)) == kind then return value end
  errors.raise("%s is %s, but must be of type %s", what, errors.describe(value), kind)
end

---Each release has had another key for them.
local function texts_of(stored)
  local texts = {}
  for _, key in ipairs({ "param", "attr", "attrs" }) do
    for name, text in pairs(expect(stored[key] or {}, "table", key)) do
      texts[tostring(name)] = expect(text, "string", ("attribute '%s'"):format(name))
    end
  end
  return texts
end

local function attributes_of(op, texts)
  local attributes = {}
  for _, name in ipairs(lists.sorted_keys(texts)) do
    local is_hint = IS_HINT[name] or name:find("^__.*__$") or name:find("_[lw][rd]_mult$")
    -- Where an axis has a default, "None" asks for all the axes as one, and is refused.
    local has_default = name == "axis" and translations[op] and translations[op].defaults.axis
    if not is_hint and (texts[name] ~= "None" or has_default) then
      attributes[#attributes + 1] = attribute_text.read(translations[op], name, texts[name])
    end
  end
  return attributes
end

---In a declared shape, 0 and -1 are unknown.
local function variable_of(name, texts)
  local dtype = params.DTYPES[tonumber(texts.__dtype__ or "")]
  local shape =
    attribute_text.read({ kinds = { shape = "ints" } }, "shape", texts.__shape__ or "").value
  shape = type(shape) == "table"
      and #shape > 0
      and lists.map(shape, function(dim) return dim > 0 and dim or "?" end)
    or nil
  return {
    name = name,
    dtype = dtype or "float32",
    supported = true,
    shape = shape and native.list(shape),
    is_dtype_open = not dtype,
    is_compiled_by_shape = not shape,
  }
end

---Notes in each entry how many of its results are used.
local function resolve(references, entries)
  return lists.map(expect(references, "table", "a list of inputs"), function(reference)
    local number = expect(expect(reference, "table", "an input")[1], "integer", "an input's node")
    local entry, index = entries[number + 1], expect(reference[2], "integer", "an input's result")
    if not entry or index < 0 or index >= MOST_OUTPUTS then
      errors.raise("there is no result %d of an earlier node %d", index, number)
    end
    entry.count = math.max(entry.count, index + 1)
    return { entry = entry, index = index }
  end)
end

local function tensor_name(source)
  local entry = source.entry
  if entry.op == "null" then return entry.name end
  local has_several = entry.count > 1 or (tonumber(entry.texts.num_outputs or "") or 1) > 1
  return entry.name .. "_output" .. (has_several and source.index or "")
end

---Gluon gives many nodes one name. Variables of one name are one variable.
local function entries_of(nodes)
  local entries, taken = {}, {}
  for position, stored in ipairs(expect(nodes, "table", "its list of nodes")) do
    local name = expect(expect(stored, "table", "a node").name, "string", "a node's name")
    local op = expect(stored.op, "string", "a node's operator")
    if op ~= "null" then
      name = taken[name] and ("%s#%d"):format(name, position - 1) or name
      taken[name] = true
    end
    entries[position] = {
      name = name,
      op = op,
      texts = texts_of(stored),
      count = 1,
      sources = resolve(stored.inputs, entries),
      subgraphs = stored.subgraphs,
    }
  end
  return entries
end

local function node_of(entry, depth)
  local translation = translations[entry.op] or {} ---@type any
  local node = { name = entry.name, op = entry.op, outputs = {} }
  node.inputs, node.attributes =
    lists.map(entry.sources, tensor_name), attributes_of(entry.op, entry.texts)
  for index = 0, entry.count - 1 do
    node.outputs[index + 1] = tensor_name({ entry = entry, index = index })
  end
  for position, stored in ipairs(expect(entry.subgraphs or {}, "table", "a list of subgraphs")) do
    local name = (translation.subgraphs or {})[position] or "subgraph"
    table.insert(node.attributes,
      { name = name, kind = "graph", value = symbol.read(stored, depth + 1) })
  end
  if translation.has_label then node.inputs[2] = nil end
  -- Before release 0.9, a norm did not list its statistics.
  if ascii.lower(entry.op):find("^batchnorm") and #node.inputs == 3 then
    node.inputs[4], node.inputs[5] = entry.name .. "_moving_mean", entry.name .. "_moving_var"
  end
  return node
end

---@param stored any
---@param depth integer
---@return tvm.FileGraph
function symbol.read(stored, depth)
  if depth > MOST_DEPTH then errors.raise("its subgraphs nest over %d deep", MOST_DEPTH) end
  local entries = entries_of(expect(stored, "table", "a graph").nodes)
  local heads = resolve(stored.heads, entries)
  local graph = { inputs = {}, nodes = {}, initializers = {} }
  graph.outputs = lists.map(heads, function(head) return { name = tensor_name(head) } end)
  for _, entry in ipairs(entries) do
    if entry.op == "null" then
      table.insert(graph.inputs, variable_of(entry.name, entry.texts))
    else
      table.insert(graph.nodes, node_of(entry, depth))
    end
  end
  return graph
end

return symbol
