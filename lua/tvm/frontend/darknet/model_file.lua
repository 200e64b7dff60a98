-- A Darknet model as plain tables. Its weights are one run of floats, which only the shapes of the
-- layers divide.

local Cursor = require("tvm.frontend.common.cursor")
local attribute_text = require("tvm.frontend.common.attribute_text")
local companions = require("tvm.frontend.companions")
local declarations = require("tvm.frontend.common.declarations")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local layouts = require("tvm.frontend.darknet.layouts")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local read_sections = require("tvm.frontend.darknet.sections")
local reading = require("tvm.frontend.common.reading")
local support = require("tvm.frontend.common.support")
local translations = require("tvm.frontend.darknet.translations")
local unread = require("tvm.frontend.unread")

local model_file = {}

local NET = { kinds = { width = "int", height = "int", channels = "int", inputs = "int" } }
local POSITIVE = "filters groups size stride stride_x stride_y dilation output hidden"
local IS_HEAD = { yolo = true, region = true }
local EXPECTED = { int = "an integer", float = "a number", bool = "0 or 1" }

---Of two values for one name Darknet takes the first and OpenCV the last, so neither is chosen.
local function attributes_of(section, translation)
  local attributes, seen = {}, {}
  for _, option in ipairs(section.options) do
    local name, kind = option.name, translation and translation.kinds[option.name]
    local attribute = attribute_text.read(translation, name, option.text)
    if kind and attribute.kind ~= kind then
      errors.raise("line %d: %s must be %s, not '%s'", option.line, name,
        EXPECTED[kind] or "numbers between commas", option.text)
    elseif not seen[name] then
      attributes[#attributes + 1], seen[name] = attribute, option
    elseif
      seen[name].text ~= option.text and (name == "activation" or kind ~= "string" and kind)
    then
      errors.raise("line %d: %s has another value on line %d", option.line, name, seen[name].line)
    end
  end
  return attributes
end

local function port(name, shape)
  return { name = name, dtype = "float32", supported = true, shape = native.list(shape) }
end

---One layer while its place in the weights is found.
---@class tvm.DarknetLayer
---@field node tvm.FileNode
---@field model tvm.ModelFile
---@field earlier { tensor: string, shape: integer[] }[]
---@field cursor? tvm.ByteCursor
local Layer = {}
Layer.__index = Layer

---The next weights are the node's next input.
---@param role string
---@param shape integer[]
function Layer:take(role, shape)
  local name = self.node.name .. "." .. role
  if not self.cursor then errors.raise("there is no .weights file of the same name beside it") end
  local data = self.cursor:tensor(shape, "float32", name)
  table.insert(self.model.initializers, { name = name, data = data })
  table.insert(self.node.inputs, name)
end

---An earlier layer is the node's next input.
---@param number integer From the first layer, or back from this one.
---@return integer[] shape
function Layer:read(number)
  local source = self.earlier[(number < 0 and #self.earlier + number or number) + 1]
  if not source or source == self.earlier[0] then
    errors.raise("%d names no earlier layer", number)
  end
  table.insert(self.node.inputs, source.tensor)
  return source.shape
end

---A vector that lasts from run to run is the node's next input and output.
---@param size integer
function Layer:keep(size)
  local name, model = self.node.name .. ".state", self.model
  table.insert(model.inputs, port(name, { "batch", size }))
  table.insert(self.node.inputs, name)
  table.insert(self.node.outputs, name .. ":next")
  model.state = model.state or {}
  model.state[name] = name .. ":next"
end

local function start(section, given)
  local net = support.attribute_values({ attributes = attributes_of(section, NET) })
  local is_image = net.width and net.height and net.channels
  local shape = is_image and { net.channels, net.height, net.width } or { net.inputs or 0, 1, 1 }
  if math.min(table.unpack(shape)) < 1 then
    errors.raise("[net] needs a positive width, height and channels, or inputs")
  end
  local declared = is_image and lists.join({ "batch" }, shape) or { "batch", net.inputs }
  if is_image and (given.shapes or {}).data then
    declared[3], declared[4] = "?", "?"
  end
  local input = port("data", declared)
  return { format = "Darknet", inputs = { input }, outputs = {}, initializers = {}, nodes = {} },
    shape
end

local function lay_out(layer, shape)
  local node = layer.node
  local translation, layout = translations[node.op], layouts[node.op]
  if not layout then return shape end
  local given = declarations.complete(translation, support.attribute_values(node))
  for name in POSITIVE:gmatch("%S+") do
    if translation.kinds[name] and (given[name] or 1) < 1 then
      errors.raise("%s must be positive, not %d", name, given[name])
    end
  end
  shape = layout(layer, given, table.unpack(shape))
  if math.min(table.unpack(shape)) < 1 then errors.raise("its output would be empty") end
  return shape
end

local function add_layer(model, section, earlier, cursor)
  local kind, previous = section.kind, earlier[#earlier]
  local name = ("%s_%d"):format(kind == "convolutional" and "conv" or kind, #earlier)
  local node = {
    name = name,
    op = kind,
    inputs = { kind ~= "route" and previous.tensor or nil },
    outputs = { name, IS_HEAD[kind] and name .. ":map" or nil },
    attributes = attributes_of(section, translations[kind]),
  }
  local layer =
    setmetatable({ node = node, model = model, earlier = earlier, cursor = cursor }, Layer)
  local ok, shape = pcall(lay_out, layer, previous.shape)
  if not ok then errors.raise("line %d, [%s]: %s", section.line, kind, errors.message(shape)) end
  table.insert(model.nodes, node)
  if IS_HEAD[kind] then table.insert(model.outputs, { name = name, dtype = "float32" }) end
  earlier[#earlier + 1] = { tensor = IS_HEAD[kind] and node.outputs[2] or name, shape = shape }
end

local function read_header(cursor)
  local function number() return cursor:number("i4", "their header") end
  local major, minor, revision = number(), number(), number()
  if major < 0 or major > 1000 or minor < 0 or minor > 1000 then
    errors.raise("the weights are not Darknet's, or have a header from before 2016")
  end
  cursor:take(major * 10 + minor >= 2 and 8 or 4, "their header")
  return ("weights of version %d.%d.%d"):format(major, minor, revision)
end

---Past a layer or an option that is not known, nothing says where the weights are.
local function is_understood(sections, given)
  for position = 2, #sections do
    local section = sections[position]
    local translation = translations[section.kind]
    if not (translation or (given.operators or {})[section.kind]) then return false end
    for _, option in ipairs(translation and section.options or {}) do
      if not translation.kinds[option.name] then return false end
    end
  end
  return true
end

local function list_layers(model, sections)
  for position = 2, #sections do
    local section = sections[position]
    model.nodes[position - 1] = {
      name = ("[%s] on line %d"):format(section.kind, section.line),
      op = section.kind,
      inputs = {},
      outputs = {},
      attributes = attributes_of(section, translations[section.kind]),
    }
  end
  return model
end

local function read(text, bytes, given)
  unread.refuse_download(text)
  if bytes then unread.refuse_download(bytes, "the file of its weights") end
  local sections, cursor = read_sections(text), bytes and Cursor.new(bytes)
  local model, shape = start(sections[1], given)
  model.producer = cursor and read_header(cursor) or ""
  if #sections == 1 then errors.raise("it has no layers") end
  if not is_understood(sections, given) then return list_layers(model, sections) end
  local earlier = { [0] = { tensor = "data", shape = shape } }
  for position = 2, #sections do add_layer(model, sections[position], earlier, cursor) end
  if cursor and cursor:left() > 0 then
    errors.raise("its layers leave %d bytes of the weights unread, so the two files do not match",
      cursor:left())
  end
  model.outputs[1] = model.outputs[1] or { name = earlier[#earlier].tensor, dtype = "float32" }
  for _, input in ipairs(lists.sorted_keys(model.state or {})) do
    table.insert(model.outputs, { name = model.state[input], dtype = "float32" })
  end
  return model
end

---@param path string
---@param given tvm.ImportOptions
---@return tvm.ModelFile
function model_file.read(path, given)
  local description, weights, other = companions.find(path, "darknet")
  local model = reading.attempt(description, "a Darknet model", read, files.read(description),
    weights and files.read(weights), given)
  model.files = { other }
  return model
end

return model_file
