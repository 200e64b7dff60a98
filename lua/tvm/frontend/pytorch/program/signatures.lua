-- How translations are declared, and how a call's arguments are matched with one.
--
--   define("softmax", "self, int dim, dtype=None", function(node, x, dim, dtype) ... end)
--
-- The parameters are PyTorch's, in its order and with its names. One with no type has that of its
-- default, or else is a tensor; `?` or a default of None lets it be nil. An operator may be defined
-- several times: the first form that fits is taken, as TorchScript does.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local stored = require("tvm.frontend.pytorch.stored")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local signatures = {}

---@class tvm.FormTraits
---@field view? "same"|"reshape"|"unsure"|"part"|"unknown" How the result shares its first
---argument's
---memory: if it is that very value; always, in the same order; if the strides allow; always, some
---of it; or with the tensors of that list, in a way that is not followed.
---@field restore? function Of a part: `(node, whole, part, ...)` gives the whole with that part. If
---there are several parts it is given the list of them.
---@field is_contiguous? function Of a part: `(whole, part, ...)`, for a contiguous whole.
---@field quantized? "moves"|"same"|table What it does with a quantised tensor: it moves the
---integers; or its real result has the same scale, or this one.
---@field takes_nested? boolean
---@field layout? boolean Whether the result is contiguous, where that is always so.

---@class tvm.TorchForm: tvm.FormTraits
---@field params { name: string, type: table, is_list: boolean, is_optional: boolean }[]
---@field positional integer How many may be given without their names.
---@field text string
---@field apply function

---@class tvm.TorchTranslation: tvm.Translation
---@field forms tvm.TorchForm[]
---@field translate fun(node: tvm.TorchCall, form: tvm.TorchForm, ...: any): any, ...

---@type table<string, tvm.TorchTranslation>
signatures.translations = {}

local function of_kind(kind) return function(value) return values.kind(value) == kind end end
local function of_dtype(dtype) return function(value) return scalars.dtype(value) == dtype end end
local function as_it_is(_, value) return value end
local function anything() return true end

local is_tensor, is_integer = of_kind("tensor"), of_dtype("int64")

local function as_graph_value(node, tensor, _, form)
  local value, own = tensors.read(tensor), tensor.quantization
  if tensor.is_present and not form.takes_nested then
    errors.raise("it is not implemented for nested tensors")
  end
  if not own or form.quantized == "moves" or form.view then return value end
  if not form.quantized then errors.raise("it is not implemented for quantised tensors") end
  return node:dequantize({ value = value, quantization = own })
end

local TYPES = {
  Tensor = { fits = is_tensor, convert = as_graph_value },
  Operand = {
    fits = function(value) return is_tensor(value) or scalars.dtype(value) end,
    convert = function(node, value, ...)
      if not is_tensor(value) then return value end
      if value.is_number then return scalars.of(node, tensors.read(value)) end
      return as_graph_value(node, value, ...)
    end,
  },
  Quantized = {
    fits = function(value) return is_tensor(value) and value.quantization end,
    convert = function(_, tensor)
      return { value = tensors.read(tensor), quantization = tensor.quantization }
    end,
  },
  Sequence = {
    fits = function(value) return values.kind(value) == "list" and type(value.items) ~= "table" end,
    convert = function(_, list) return list.items end,
  },
  Complex = { fits = of_kind("complex tensor"), convert = function(_, z) return z.value end },
  Scalar = { fits = scalars.dtype, convert = as_it_is },
  index = { fits = is_integer, convert = as_it_is },
  size = { fits = is_integer, convert = function(node, value)
    return scalars.size(node, value)
  end },
  offset = {
    fits = is_integer,
    convert = function(node, value) return scalars.size(node, value, true) end,
  },
  int = { fits = is_integer, convert = scalars.known },
  bool = { fits = of_dtype("bool"), convert = scalars.known },
  float = {
    fits = function(value) return is_integer(value) or scalars.dtype(value) == "float64" end,
    convert = function(...) return scalars.known(...) + 0.0 end,
  },
  dtype = {
    fits = of_kind("int"),
    convert = function(_, code) return stored.element("code", code).dtype end,
  },
  str = { fits = of_kind("str"), convert = as_it_is },
  device = { fits = of_kind("device"), convert = as_it_is },
  any = { fits = anything, convert = as_it_is },
}

local LITERALS = { None = values.NONE, True = true, False = false }

local function parse_default(text)
  if LITERALS[text] ~= nil then return LITERALS[text] end
  if text == "[]" then return values.tuple({}) end
  return text:match("^'(.*)'$") or assert(tonumber(text), text)
end

local function parse_param(text)
  local declared, default = text:match("^(.-)=(.*)$")
  local type_text, name = (declared or text):match("^(%S-) ?([%w_]+)$")
  local param = { name = name, is_list = type_text:find("[]", 1, true) ~= nil }
  if default then param.default = parse_default(default) end
  local implied = name == "dtype" and TYPES.dtype or TYPES[values.kind(param.default)]
  param.type =
    assert(type_text:find("^%a") and TYPES[type_text:match("^%a+")] or implied or TYPES.Tensor)
  param.has_optional_items = type_text:find("?[]", 1, true) ~= nil
  param.is_optional = type_text:find("%?$") ~= nil or param.default == values.NONE
  return param
end

local function translate(node, form, ...) return form.apply(node, ...) end

---@param names string Between spaces; "aten::" is implied.
---@param text string The parameters. Those after `*` must be given by name.
---@param apply fun(node: tvm.TorchCall, ...: any): any, ... Gives graph values, lists or numbers.
---@param traits? tvm.FormTraits
function signatures.define(names, text, apply, traits)
  local form = setmetatable({ params = {}, text = text, apply = apply }, { __index = traits })
  for piece in text:gmatch("%s*([^,]+)") do
    if piece == "*" then
      form.positional = #form.params
    else
      table.insert(form.params, parse_param(piece))
    end
  end
  form.positional = form.positional or #form.params
  for name in names:gmatch("%S+") do
    name = name:find("::") and name or "aten::" .. name
    local translations = signatures.translations
    translations[name] = translations[name] or { forms = {}, translate = translate }
    table.insert(translations[name].forms, form)
  end
end

local function fits(param, value)
  if value == values.NONE then return param.is_optional or param.type == TYPES.any end
  if not param.is_list then return param.type.fits(value) end
  -- One number stands for a list of one, or for as many as are needed.
  if not values.has_items(value) then return is_integer(value) and param.type.fits(value) end
  if type(value.items) ~= "table" then return false end
  for _, item in ipairs(value.items) do
    local is_absent = item == values.NONE and param.has_optional_items
    if not (is_absent or param.type.fits(item)) then return false end
  end
  return true
end

---Keywords that say where a tensor lies, which changes none of its elements.
local PLACEMENT = {
  device = anything,
  layout = function(value) return value == 0 or value == values.NONE end,
  memory_format = anything,
  non_blocking = anything,
  pin_memory = anything,
  requires_grad = anything,
  generator = function(value) return value == values.NONE end,
}

local function match(form, args, keywords)
  if #args > form.positional then return nil end
  local matched, is_used = {}, {}
  for position, param in ipairs(form.params) do
    local value = args[position]
    if value == nil then value, is_used[param.name] = keywords[param.name], true end
    if value == nil then value = param.default end
    if value == nil or not fits(param, value) then return nil end
    matched[position] = value
  end
  for name, value in pairs(keywords) do
    if not (is_used[name] or PLACEMENT[name] and PLACEMENT[name](value)) then return nil end
  end
  return matched
end

local function convert(node, form, param, value)
  if value == values.NONE then return nil end
  local what = ("'%s'"):format(param.name)
  if not param.is_list then return param.type.convert(node, value, what, form) end
  return lists.map(values.has_items(value) and value.items or { value }, function(item)
    return item ~= values.NONE and param.type.convert(node, item, what, form)
  end)
end

local function refuse(op, translation, args, keywords)
  local given = lists.map(args, values.kind)
  for _, name in ipairs(lists.sorted_keys(keywords)) do
    given[#given + 1] = ("%s=%s"):format(name, values.kind(keywords[name]))
  end
  local forms = lists.map(translation.forms, function(form) return (form.text:gsub("%s+", " ")) end)
  errors.raise("%s is not implemented for (%s); it takes (%s)", op, table.concat(given, ", "),
    table.concat(forms, ") or ("))
end

---@param node tvm.TorchCall
---@param op string
---@param args any[]
---@param keywords table<string, any>
---@return tvm.TorchForm form
---@return any[] given The program's value for each parameter.
---@return any[] converted What the translation takes for each, which may be nil.
function signatures.bind(node, op, args, keywords)
  local translation = signatures.translations[op]
  for _, form in ipairs(translation.forms) do
    local matched = match(form, args, keywords)
    if matched then
      local converted = {}
      for position, param in ipairs(form.params) do
        converted[position] = convert(node, form, param, matched[position])
      end
      return form, matched, converted
    end
  end
  return refuse(op, translation, args, keywords) ---@diagnostic disable-line: return-type-mismatch
end

return signatures
