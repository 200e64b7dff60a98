-- Finds what the reference says of each function: of the running modules, and of the classes.

local annotations = require("docs.tools.annotations")
local lists = require("tvm.runtime.lists")

local entries = {}

---@class docs.Entry
---@field key string
---@field text string
---@field params string As in "axis: Axis, factor: integer".
---@field results string
---@field notes docs.Item[] The parameters and results that have a text.
---@field is_method boolean
---@field overload? docs.Entry Another way to call it.

local function from_type(key, type, text)
  type = annotations.aliases[type] and annotations.aliases[type].type or type
  local params, results = type:match("^fun(%b()):? ?(.*)$")
  if not params then return nil end
  local rest, selves = params:sub(2, -2):gsub("^self: [^,]*,? ?", "")
  return { key = key, text = text, params = rest, results = results, notes = {},
    is_method = selves > 0 }
end

---Another way to call a function, or the way to call an object of a class.
---@param block docs.Block
---@return docs.Entry?
function entries.overload_of(block) return block.overload and from_type("", block.overload, "") end

---The type of `tir.lt = binary("lt")` is what the local function `binary` returns.
local function made_type(source, block)
  local maker = block.code:match(" = ([%w_]+)%(")
  for _, other in ipairs(maker and source.blocks or {}) do
    if other.code:find("^local function " .. maker .. "%(") then
      return other.results[1] and other.results[1].type
    end
  end
end

local function declared_params(block)
  local annotated, params = {}, {}
  for _, param in ipairs(block.params) do annotated[param.name:gsub("%?$", "")] = param end
  for name in (block.code:match("function[^(]*(%b())") or ""):gmatch("[%w.][%w_.]*") do
    local param = annotated[name]
    params[#params + 1] = param and param.name .. ": " .. param.type or name
  end
  return table.concat(params, ", ")
end

---@return docs.Entry?
local function from_block(key, source, block)
  -- A file that returns one function is about that function.
  local is_whole_file = block.code:find("^return function") and block.text == ""
  local text = is_whole_file and source.header:gsub("^ [%w_.]+: (.)", string.upper) or block.text
  local type = block.type or made_type(source, block)
  if type then return from_type(key, type, text) end
  if not block.code:find("%f[%w_]function[ (]") then return nil end

  local results, notes = {}, {}
  for position, result in ipairs(block.results) do
    local is_named = result.name and result.name ~= "..."
    results[position] = is_named and result.name .. ": " .. result.type
      or result.type .. (result.name or "")
  end
  for _, item in ipairs(lists.join(block.params, block.results)) do
    if item.text ~= "" then notes[#notes + 1] = item end
  end
  return { key = key, text = text, params = declared_params(block), notes = notes,
    results = table.concat(results, ", "), is_method = block.code:find("^function %w+:") ~= nil,
    overload = entries.overload_of(block) }
end

---The fields of a class, from each place that declares it.
---@param name string
---@return docs.Item[]
function entries.fields_of(name)
  local fields = {}
  for _, place in ipairs(annotations.classes[name] or {}) do
    fields = lists.join(fields, place.block.fields)
  end
  return fields
end

local function described(entry) return entry and entry.text ~= "" and entry or nil end

local function from_field(class, key)
  for _, field in ipairs(entries.fields_of(class)) do
    if field.name == key then return from_type(key, field.type, field.text) end
  end
end

---@param code_block? docs.Block That of the function's code, for a line that tells no type.
local function from_name(key, source, code_block)
  for _, block in ipairs(source and source.blocks or {}) do
    if annotations.defined_by(block) == key and block.text ~= "" then
      local entry = from_block(key, source, block)
        or code_block and from_block(key, source, code_block)
      if entry then entry.text = block.text end
      return entry
    end
  end
end

---A function of a module is described by the first of these: a `@field` of the class that has the
---module's name; the annotations above its code; those above a line of its file that names it.
---@param module string As in "tvm.nd".
---@param key string
---@param member function|table A table is called through its metatable.
---@return docs.Entry
function entries.of_function(module, key, member)
  local source, block = annotations.locate(type(member) == "table" and getmetatable(member).__call
    or member)
  return described(from_field(module, key))
    or block and described(from_block(key, source, block))
    or from_name(key, source, block)
    or { key = key, text = "", params = "...", results = "", notes = {} }
end

---The methods of a class: its fields that take `self`, and what its files define on it.
---@param class string
---@return table<string, docs.Entry>
function entries.methods_of(class)
  local methods = {}
  local function add(entry)
    if entry and entry.is_method and not described(methods[entry.key]) then
      methods[entry.key] = entry
    end
  end
  for _, field in ipairs(entries.fields_of(class)) do
    add(from_type(field.name, field.type, field.text))
  end
  for _, place in ipairs(annotations.classes[class] or {}) do
    local variable = place.block.code:match("^local ([%w_]+) =")
    for _, block in ipairs(place.source.blocks) do
      local key, owner = annotations.defined_by(block)
      if variable and owner == variable and not block.is_hidden and not key:find("^__") then
        add(from_block(key, place.source, block))
      end
    end
  end
  return methods
end

return entries
