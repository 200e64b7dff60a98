-- Values of a program's data types, between Lua and the VM.
--
--   Cons(1f, Nil)   is   { tag = "Cons", tensor, { tag = "Nil" } }        a tuple is a plain list
--
-- Both directions take any depth, and what is shared stays shared.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")

local data = {}

local NONE = {}

---A type with its parameters filled in. Equal ones are one table, so each is expanded once.
local function type_of(layout, args, known)
  if layout.param then return args[layout.param] end
  local parts = lists.map(layout.fields or layout.args or {},
    function(part) return type_of(part, args, known) end)
  local words = lists.map(layout.shape or parts, function(part)
    return type(part) == "table" and part.text or part < 0 and "?" or tostring(part)
  end)
  local text = table.concat(words, ", ")
  text = layout.dtype and (#words > 0 and ("%s { %s }"):format(layout.dtype, text) or layout.dtype)
    or layout.name and (#words > 0 and ("%s[%s]"):format(layout.name, text) or layout.name)
    or ("(%s)"):format(text)
  known[text] = known[text]
    or { text = text, dtype = layout.dtype, shape = layout.shape, name = layout.name,
      parts = parts }
  return known[text]
end

---Each is a list of the types of its fields. csrc/lua/data.c reads the numbered items.
---@return table<integer|string, table> variants Also by their tags.
local function variants_of(own, port)
  if own[1] then return own[1] end
  local variants = {}
  for position, defined in ipairs(own.name and port.definitions[own.name] or { NONE }) do
    ---@type table
    local variant = lists.map(defined.fields or own.parts, function(field)
      return own.name and type_of(field, own.parts, port.known) or field
    end)
    variant.tag, variant[0] = defined.tag, position - 1
    variants[position], variants[defined.tag or 0] = variant, variant
  end
  own[1] = variants
  return variants
end

local function tensor_for(value, own)
  local tensor, kind = value, type(value)
  if kind == "number" or kind == "boolean" then
    tensor = native.empty("a number", NONE, own.dtype):fill(value, "a number")
    if #own.shape == 0 then return tensor end
  elseif kind == "table" and not value.tag then
    tensor = nd.array(value, { dtype = own.dtype })
  elseif not nd.is_tensor(value) then
    errors.raise("expected %s, got %s", own.text, errors.describe(value))
  end
  local shape, wanted = tensor.shape, own.shape
  local fits = tensor.dtype == own.dtype and #shape == #wanted
  for axis = 1, #wanted do fits = fits and (wanted[axis] < 0 or wanted[axis] == shape[axis]) end
  if fits then return tensor end
  errors.raise("expected %s, got %s %s", own.text, tensor.dtype, tostring(shape))
end

local function variant_for(value, own, port)
  if type(value) ~= "table" then
    errors.raise("expected %s, got %s", own.text, errors.describe(value))
  end
  local variants = variants_of(own, port)
  local variant = variants[not own.name and 1 or type(value.tag) == "string" and value.tag]
  if not variant then
    local tags = lists.map(variants, function(choice) return choice.tag end)
    errors.raise("the tag of %s must be one of %s, not %s%s", own.text, table.concat(tags, ", "),
      errors.describe(value.tag),
      value.tag == nil and variants.Cons and "; relay.prelude.from_list converts a list" or "")
  elseif #value ~= #variant then
    errors.raise("%s has %d fields, not %d", variant.tag or own.text, #variant, #value)
  end
  return variant
end

local function encode(root, port)
  return native.data(root, variant_for(root, port.type, port), function(value, own)
    return own.dtype and tensor_for(value, own) or variant_for(value, own, port)
  end)
end

local function decode(root, port)
  local tables, pending, types = { [root] = {} }, { root }, { port.type }
  for index, value in ipairs(pending) do
    local variant, result = variants_of(types[index], port)[value.tag + 1], tables[value]
    result.tag = variant.tag
    for position, field in ipairs(value.fields) do
      local field_type = variant[position]
      if not (field_type.dtype or tables[field]) then
        tables[field], pending[#pending + 1], types[#pending + 1] = {}, field, field_type
      end
      result[position] = tables[field] or field
    end
  end
  return tables[root]
end

local ports = setmetatable({}, { __mode = "k" })

local function port_of(param)
  if not ports[param] then
    local known = {}
    ports[param] = { definitions = param.data.definitions, known = known,
      type = type_of(param.data.layout, nil, known) }
  end
  return ports[param]
end

---@param name string The model's.
---@param input tvm.Param It has `data`.
---@param value any
---@return userdata
function data.from_lua(name, input, value)
  local ok, result = pcall(encode, value, port_of(input))
  if not ok then errors.raise("%s: input '%s': %s", name, input.name, errors.message(result)) end
  return result
end

---@param output tvm.Param It has `data`.
---@param value userdata
---@return table
function data.to_lua(output, value) return decode(value, port_of(output)) end

return data
