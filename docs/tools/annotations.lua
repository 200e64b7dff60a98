-- Reads the LuaCATS annotations of the library's source.

local files = require("tvm.runtime.files")
local lfs = require("lfs")

local annotations = {}

---@class docs.Item A parameter, a result or a field.
---@field name? string
---@field type string
---@field text string

---@class docs.Block The `---` lines above one line of code. There may be none.
---@field code string
---@field text string
---@field params docs.Item[]
---@field results docs.Item[]
---@field fields docs.Item[]
---@field type? string
---@field overload? string
---@field class? string
---@field parent? string
---@field is_hidden? boolean

---@class docs.Source
---@field header string The first paragraph of the comment at its top.
---@field blocks docs.Block[] In order.
---@field at_line table<integer, docs.Block> By the line of their code.

---A type ends at the first space outside brackets and quotes that follows no `:` or `,`.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local depth = 0
  local unquoted = text:gsub('%b""', function(quoted) return ("_"):rep(#quoted) end)
  for position, character in unquoted:gmatch("()(.)") do
    if character:find("[({<[]") then
      depth = depth + 1
    elseif character:find("[])}>]") then
      depth = depth - 1
    elseif character == " " and depth == 0 and not text:find("^[:,]", position - 1) then
      return text:sub(1, position - 1), text:sub(position + 1)
    end
  end
  return text, ""
end

local function append(list, item)
  list[#list + 1] = item
  return item
end

local function named_item(text)
  local name, rest = text:match("^(%S+) ?(.*)$")
  local type, description = split_type(rest)
  return { name = name, type = type, text = description }
end

-- Each adds a tag to a block, and gives the item whose text a following plain line continues.
local TAGS = {}

function TAGS.param(block, text) return append(block.params, named_item(text)) end

function TAGS.field(block, text)
  if text:find("^package ") or text:find("^private ") then return { text = "" } end
  return append(block.fields, named_item(text))
end

TAGS["return"] = function(block, text)
  local type, rest = split_type(text)
  local name, description = rest:match("^([%l_.]+)%f[ \0] ?(.*)$")
  return append(block.results, { type = type, name = name, text = description or rest })
end

function TAGS.type(block, text) block.type = split_type(text) end

function TAGS.overload(block, text) block.overload = split_type(text) end

function TAGS.package(block) block.is_hidden = true end

TAGS.private = TAGS.package

function TAGS.class(block, text)
  local name, rest = text:match("^([%w_.]+)(.*)$")
  block.class, block.parent = name, rest:match("^: (%S+)")
  if not block.parent then block.text = block.text .. rest end
end

function TAGS.alias(block, text)
  local alias = named_item(text)
  alias.text, block.text = block.text .. " " .. alias.text, ""
  annotations.aliases[alias.name] = alias
  return alias
end

local function new_block() return { text = "", params = {}, results = {}, fields = {} } end

---@return docs.Source
local function read(path)
  local text = files.read(path)
  local header = (text:match("^(%-%- .-)\n%-?%-?\n") or ""):gsub("\n?%-%- ", " ")
  local source, block, number = { header = header, blocks = {}, at_line = {} }, new_block(), 0
  local item
  for line in text:gmatch("([^\n]*)\n") do
    number = number + 1
    local comment = line:match("^ *%-%-%-(.*)$")
    local tag, rest = (comment or ""):match("^@(%a+) ?(.*)$")
    if tag then
      item = TAGS[tag] and TAGS[tag](block, rest)
    elseif comment then
      local continued = item or block
      continued.text = continued.text .. " " .. comment
    elseif block.class or block.text ~= "" or block.type or item or line:find("^%a") then
      block.code, source.at_line[number] = line, append(source.blocks, block)
      block, item = new_block(), nil
    end
  end
  return source
end

---@type table<string, docs.Source> By the path below lua/.
local sources = {}

---@type table<string, docs.Item>
annotations.aliases = {}

---@type table<string, { block: docs.Block, source: docs.Source }[]> Each place that declares one.
annotations.classes = {}

local function read_folder(folder)
  local names = {}
  for name in lfs.dir("lua/" .. folder) do names[#names + 1] = name:match("^[^.].*") end
  table.sort(names)
  for _, name in ipairs(names) do
    local path = folder .. "/" .. name
    if name:find("%.lua$") then
      sources[path] = read("lua/" .. path)
      for _, block in ipairs(sources[path].blocks) do
        if block.class then
          annotations.classes[block.class] = annotations.classes[block.class] or {}
          append(annotations.classes[block.class], { block = block, source = sources[path] })
        end
      end
    elseif lfs.attributes("lua/" .. path, "mode") == "directory" then
      read_folder(path)
    end
  end
end

read_folder("tvm")

---Where a function of the library is written. One that is written in C has no such place.
---@param defined function
---@return docs.Source?
---@return docs.Block? block Nil for a function that another one makes.
function annotations.locate(defined)
  local info = debug.getinfo(defined, "S")
  local source = sources[info.source:match("^.*lua/(tvm/.*)$")]
  return source, source and source.at_line[info.linedefined]
end

---What a line of code defines: `function Stage:split(`, `tir.abs = ` or `  FastMath = `.
---@param block docs.Block
---@return string? name
---@return string? owner
function annotations.defined_by(block)
  local owner, name = block.code:match("^function ([%w_]+)[.:]([%w_]+)%(")
  if not name then owner, name = block.code:match("^([%w_]+)%.([%w_]+) = ") end
  return name or block.code:match("^ +([%w_]+) = "), owner
end

return annotations
