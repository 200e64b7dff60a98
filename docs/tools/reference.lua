-- Makes the pages of docs/reference/ from the annotations.

local annotations = require("docs.tools.annotations")
local contents = require("docs.tools.contents")
local entries = require("docs.tools.entries")
local files = require("tvm.runtime.files")
local lists = require("tvm.runtime.lists")
local members = require("spec.support.members")
local operator_tables = require("docs.tools.operator_tables")
local tvm = require("tvm")

local NOTICE = "<!-- `make docs` writes this page from the source. -->"

local listed = {} ---@type table<string, string> The page of each module and type that has one.
local undescribed = {}

local function words(text) return text:match("^ *(.-) *$") end

-- The source calls a table of options `given`, since `options` is the module that checks it. Only
-- the library passes a `caller`, for its errors.
local function code(text)
  return "`" .. text:gsub("%f[%w.]tvm%.", ""):gsub("%f[%w_]given%?", "options?")
    :gsub("given(: [%w.]+Options)", "options%1"):gsub(", caller%?: string", "") .. "`"
end

local function short(name) return (name:gsub("^tvm%.", "")) end

local function link(name)
  return ("[%s](%s.md#%s)"):format(short(name), listed[name], short(name):lower():gsub("%.", ""))
end

local function resolve(path)
  if contents.required[path] then return require(path) end
  local value = { tvm = tvm }
  for key in path:gmatch("[^.]+") do value = value[key] end
  return value
end

local function is_among(key, names)
  return (" " .. names .. " "):find(" " .. key .. " ", 1, true)
end

local function is_internal(owner, key)
  local only = contents.required[owner]
  if only then return not is_among(key, only) end
  return is_among(key, contents.internal[owner] or "")
end

---@class docs.Page
---@field name string
---@field paragraphs string[]
---@field types string[] Those that it mentions first.
local Page = {}
Page.__index = Page

function Page:add(format, ...) self.paragraphs[#self.paragraphs + 1] = format:format(...) end

---Give this page the types in a text that have none.
---@return string[] links To those of the types that are tables of options.
function Page:mention(text)
  local links = {}
  for name in text:gmatch("tvm%.[%w_.]*[%w_]") do
    if not listed[name] and (annotations.classes[name] or annotations.aliases[name]) then
      listed[name], self.types[#self.types + 1] = self.name, name
    end
    if listed[name] and name:find("Options$") then links[#links + 1] = link(name) end
  end
  return links
end

---@param entry docs.Entry
local function signature_of(entry)
  return ("(%s)%s%s"):format(entry.params, entry.results ~= "" and " -> " or "", entry.results)
end

---@param entry docs.Entry
function Page:add_entry(name, entry)
  if entry.text == "" then undescribed[#undescribed + 1] = name end
  local signature = signature_of(entry)
  local options = self:mention(signature)
  local lines = { ("- **`%s`**%s  "):format(name, code(signature)), "  " .. words(entry.text) }
  if options[1] then lines[2] = ("%s See %s."):format(lines[2], options[1]) end
  if entry.overload then lines[3] = "  - Also " .. code(signature_of(entry.overload)) end
  for _, note in ipairs(entry.notes) do
    local subject = note.name and code(note.name):gsub("%?", "") or "The result"
    lines[#lines + 1] = ("  - %s: %s"):format(subject, words(note.text))
  end
  self:add("%s", table.concat(lines, "\n"))
end

local is_operator = {}
for _, name in ipairs(tvm.topi.operator.names()) do
  is_operator["tvm.topi." .. name], is_operator["tvm.relay." .. name] = true, true
end

local function is_listed_here(path, key, member)
  if is_internal(path, key) or key:find("^__") then return false end
  -- A function that is written by hand may take an operator's place, as `relay.dims` does.
  if is_operator[path .. "." .. key] then return select(2, annotations.locate(member)) ~= nil end
  local included = contents.includes[path] and resolve(contents.includes[path])
  -- A class may also be a module, as `arith.IntSet` is. Its methods are listed with the class.
  local is_method = entries.methods_of("tvm." .. path:match("[^.]*$"))[key]
  return not is_method and not (included and rawget(included, key) == member)
end

function Page:add_module(path)
  local found, functions, inner = members.of(resolve(path)), {}, {}
  for _, key in ipairs(lists.sorted_keys(found)) do
    local member = found[key]
    if is_listed_here(path, key, member) then
      if members.is_callable(member) then functions[#functions + 1] = key end
      local is_module = type(member) == "table" and not listed[path .. "." .. key]
      if is_module then inner[#inner + 1] = path .. "." .. key end
    end
  end
  if functions[1] then self:add("## %s", path) end
  if contents.required[path] then self:add('Load it with `require("%s")`.', path) end
  if contents.includes[path] then
    self:add("It also has the functions of %s that make expressions.", ("[%s](%s.md)")
      :format(contents.includes[path], listed[contents.includes[path]]))
  end
  for _, key in ipairs(functions) do
    local name = (path == "tvm" and path or short(path)) .. "." .. key
    self:add_entry(name, entries.of_function(path, key, found[key]))
  end
  for _, module in ipairs(inner) do self:add_module(module) end
end

function Page:add_fields(class, methods)
  local rows = {}
  for _, field in ipairs(entries.fields_of(class)) do
    if not methods[field.name] and not is_internal(class, (field.name:gsub("%?$", ""))) then
      self:mention(field.type)
      local cells = lists.map({ code(field.name), code(field.type), words(field.text) },
        function(cell) return (cell:gsub("|", "\\|")) end)
      rows[#rows + 1] = ("| %s |"):format(table.concat(cells, " | "))
    end
  end
  if rows[1] then self:add("| Field | Type | |\n|---|---|---|\n%s", table.concat(rows, "\n")) end
end

function Page:add_class(class)
  local block = assert(annotations.classes[class], "there is no class " .. class)[1].block
  local methods, text = entries.methods_of(class), block.text
  self:add("## %s", short(class))
  if block.parent then
    self:mention(block.parent)
    text = ("%s It has all that %s has."):format(text, link(block.parent))
  end
  local call = entries.overload_of(block)
  if call then text = ("%s A call is %s."):format(text, code(signature_of(call))) end
  if text ~= "" then self:add("%s", words(text)) end
  self:add_fields(class, methods)
  for _, key in ipairs(lists.sorted_keys(methods)) do
    if not is_internal(class, key) then self:add_entry(short(class) .. ":" .. key, methods[key]) end
  end
end

function Page:add_alias(name)
  local alias = annotations.aliases[name]
  self:mention(alias.type)
  self:add("## %s", short(name))
  self:add("%s", words(code(alias.type) .. " " .. words(alias.text)))
end

local function topic_link(name)
  local title = files.read(("docs/%s.md"):format(name)):match("^# ([^\n]*)")
  return ("[%s](../%s.md)"):format(title, name)
end

local function write_page(plan)
  local page = setmetatable({ name = plan.name, paragraphs = {}, types = {} }, Page)
  page:add("# %s\n\n%s", plan.title, NOTICE)
  page:add("Part of [the reference](README.md). The manual explains these in %s.",
    table.concat(lists.map(plan.topics, topic_link), ", "))
  for _, module in ipairs(plan.modules) do page:add_module(module) end
  for _, class in ipairs(plan.classes) do page:add_class(class) end
  for _, name in ipairs(page.types) do -- which grows meanwhile
    if annotations.classes[name] then page:add_class(name) else page:add_alias(name) end
  end
  return table.concat(page.paragraphs, "\n\n") .. "\n"
end

local INDEX = [[
# Reference

%s

Every public function of `require("tvm")`, with the types of its annotations, which an editor with
lua-language-server also reads. A `?` marks what may be left out, or be nil. C has
[its headers](../c-api.md), and the command has [its own page](../command-line.md).

| Page | Modules | Holds |
|---|---|---|
%s
| [Operators](operators.md) | `tvm.relay`, `tvm.topi` | each operator's inputs and attributes |

## Types

%s
]]

local OPERATORS = [[
# Operators

%s

Part of [the reference](README.md). Each is `relay.NAME` for graph values and `nd` tensors, and
`topi.NAME` for te tensors. It takes its inputs, and then a table of attributes. The manual explains
them in %s.

An attribute in **bold** is required. A value after `=` is the default, as is the first of several
words. An input in [brackets] may be left out.

%s]]

local function write_index()
  local rows = lists.map(contents.pages, function(plan)
    return ("| [%s](%s.md) | `%s` | %s |"):format(plan.title, plan.name,
      table.concat(plan.modules, "`, `"), plan.about)
  end)
  local types = {}
  for _, name in ipairs(lists.sorted_keys(listed)) do
    if name:find("%.%u%w*$") then types[#types + 1] = link(name) end
  end
  return INDEX:format(NOTICE, table.concat(rows, "\n"), table.concat(types, ",\n"))
end

---@return table<string, string> pages By their paths.
---@return string[] undescribed The functions that have no description.
return function()
  for _, plan in ipairs(contents.pages) do
    for _, name in ipairs(lists.join(plan.modules, plan.classes)) do listed[name] = plan.name end
  end
  local pages = {}
  for _, plan in ipairs(contents.pages) do
    pages[("docs/reference/%s.md"):format(plan.name)] = write_page(plan)
  end
  pages["docs/reference/README.md"] = write_index()
  local topics = lists.map({ "operators", "layers", "quantization" }, topic_link)
  pages["docs/reference/operators.md"] =
    OPERATORS:format(NOTICE, table.concat(topics, ", "), operator_tables.operators())
  return pages, undescribed
end
