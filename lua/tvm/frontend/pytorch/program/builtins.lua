-- The operators of Python's own values: numbers, strings, lists and dicts.
--
-- Where a name also has a translation, that serves the calls with tensors.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local NONE, items_of, kind_of = values.NONE, values.items, values.kind
local LONGEST_LIST = 1 << 20

---@type table<string, fun(node: tvm.TorchCall, ...: any): any>
local builtins = {}

local function define(names, apply)
  for name in names:gmatch("%S+") do
    builtins[name:find("::") and name or "aten::" .. name] = apply
  end
end

local function giving(value) return function() return value end end

local function check_length(length)
  if length > LONGEST_LIST then errors.raise("a list or string is longer than %d", LONGEST_LIST) end
end

local function is_sequence(list) return kind_of(list) == "list" and type(list.items) ~= "table" end

local function known_integer(node, value)
  return values.expect(scalars.known(node, value, "an index or a count"), "int")
end

-- Numbers.

local function combining(op)
  return function(node, a, b) return scalars.combine(node, op, a, b) end
end

for names, op in pairs({
  ["sub python::sub"] = "subtract",
  ["div python::truediv python::float_truediv"] = "divide",
  ["floordiv python::floordiv"] = "floor_divide",
  ["remainder python::mod"] = "floor_mod",
  ["pow python::pow"] = "power",
  ["lt python::lt"] = "less",
  ["le python::le"] = "less_equal",
  ["gt python::gt"] = "greater",
  ["ge python::ge"] = "greater_equal",
  ["__and__ python::and_"] = "bitwise_and",
  ["__or__ python::or_"] = "bitwise_or",
  __xor__ = "bitwise_xor",
  ["__lshift__ python::lshift"] = "left_shift",
  ["__rshift__ python::rshift"] = "right_shift",
}) do
  define(names, combining(op))
end

local function fold(node, op, items, total)
  for _, item in ipairs(items) do
    if total == nil then total = item else total = scalars.combine(node, op, total, item) end
  end
  if total == nil then errors.raise("the list is empty") end
  return total
end

for name, op in pairs({ max = "maximum", min = "minimum" }) do
  define(("prim::%s python::sym_%s"):format(name, name), function(node, a, b)
    return fold(node, op, b == nil and items_of(a) or { a, b })
  end)
end

define("sum python::sym_sum", function(node, list) return fold(node, "add", items_of(list), 0) end)

for name, row in pairs({ all = { "bitwise_and", true }, any = { "bitwise_or", false } }) do
  define(name, function(node, list)
    return fold(node, row[1], lists.map(items_of(list), function(item)
      return scalars.convert(node, item, "bool")
    end), row[2])
  end)
end

define("neg python::neg", function(node, a) return scalars.combine(node, "subtract", 0, a) end)
define("python::pos", function(_, a) return a end)
define("python::sym_float", function(node, a) return scalars.convert(node, a, "float64") end)
define("python::sym_int python::trunc", function(node, a)
  return scalars.convert(node, a, "int64")
end)
define("prim::abs python::abs", function(node, a) return scalars.apply(node, "abs", a) end)
define("__not__ python::sym_not python::not_", function(node, a)
  return scalars.apply(node, "logical_not", a, "bool")
end)

for name, op in pairs({ floor = "floor", ceil = "ceil", ["python::round"] = "nearbyint" }) do
  define(name .. (name:find("::") and "" or " python::" .. name), function(node, a)
    if scalars.dtype(a) == "int64" then return a end
    return scalars.convert(node, scalars.apply(node, op, a), "int64")
  end)
end

for name in ("sqrt exp log log10 log1p sin cos tan tanh erf isnan isinf isfinite"):gmatch("%S+") do
  define(name, function(node, a, base)
    local result = scalars.apply(node, name, a, "float64")
    if base == nil then return result end
    return scalars.combine(node, "divide", result, scalars.apply(node, name, base, "float64"))
  end)
end

define("python::_sym_sqrt python::sym_sqrt python::sqrt", builtins["aten::sqrt"])
define("round", function(node, a) return scalars.apply(node, "nearbyint", a, "float64") end)

define("__range_length", function(node, first, stop, step)
  step = known_integer(node, step)
  local span = scalars.combine(node, "subtract", stop, first)
  span = scalars.combine(node, "add", span, step > 0 and step - 1 or step + 1)
  return scalars.combine(node, "maximum", scalars.combine(node, "floor_divide", span, step), 0)
end)

define("__derive_index", function(node, trip, first, step)
  return scalars.combine(node, "add", scalars.combine(node, "multiply", trip, step), first)
end)

-- Values of any kind.

local function are_equal(node, a, b)
  if scalars.dtype(a) and scalars.dtype(b) then return scalars.combine(node, "equal", a, b) end
  if kind_of(a) == "enum" and kind_of(b) == "enum" then return a.value == b.value end
  if kind_of(a) == "tensor" then errors.raise("lists of tensors cannot be compared") end
  if not (values.has_items(a) and values.has_items(b)) then return rawequal(a, b) end
  local left, right, equalities = items_of(a), items_of(b), {}
  if #left ~= #right then return false end
  for position, item in ipairs(left) do
    equalities[position] = are_equal(node, item, right[position])
    if equalities[position] == false then return false end
  end
  return fold(node, "bitwise_and", equalities, true)
end

define("eq python::eq", are_equal)
define("ne python::ne", function(node, a, b)
  return scalars.apply(node, "logical_not", are_equal(node, a, b))
end)
define("__is__", function(_, a, b) return rawequal(a, b) end)
define("__isnot__", function(_, a, b) return not rawequal(a, b) end)
define("_unwrap_optional prim::unchecked_unwrap_optional", function(_, a) return a end)

define("add python::add", function(node, a, b)
  if scalars.dtype(a) then return scalars.combine(node, "add", a, b) end
  local is_text = kind_of(a) == "str"
  local joined = is_text and a .. values.expect(b, "str") or lists.join(items_of(a), items_of(b))
  check_length(#joined)
  return is_text and joined or values.list(joined)
end)

define("mul python::mul", function(node, a, b)
  if values.has_items(b) then a, b = b, a end
  if not values.has_items(a) then return scalars.combine(node, "multiply", a, b) end
  local items, count, repeated = items_of(a), known_integer(node, b), {}
  check_length(math.max(#items, 1) * (count + 0.0))
  for _ = 1, count do table.move(items, 1, #items, #repeated + 1, repeated) end
  return values.list(repeated)
end)

local function text_of(value)
  if values.has_items(value) and not is_sequence(value) then
    return "[" .. table.concat(lists.map(value.items, function(item)
      return type(item) == "table" and "?" or tostring(item)
    end), ", ") .. "]"
  end
  if type(value) == "boolean" then return value and "True" or "False" end
  return value == NONE and "None" or type(value) == "table" and "?" or tostring(value)
end

define("str", function(_, value) return text_of(value) end)

define("format", function(_, text, ...)
  local given, count = { ... }, 0
  text = values.expect(text, "str"):gsub("{}", function()
    count = count + 1
    return text_of(given[count])
  end)
  check_length(#text)
  return text
end)

define("startswith", function(_, text, start)
  return values.expect(text, "str"):sub(1, #values.expect(start, "str")) == start
end)

-- Lists and dicts.

define("len", function(node, holder)
  if is_sequence(holder) then return scalars.of(node, relay.sequence.length(holder.items)) end
  if kind_of(holder) == "str" then return utf8.len(holder) or #holder end
  return #(kind_of(holder) == "dict" and holder.items or items_of(holder))
end)

local function position_in(node, items, index)
  index = known_integer(node, index)
  if index < -#items or index >= #items then
    errors.raise("index %d is out of range for a list of %d", index, #items)
  end
  return index % #items + 1
end

local function key_of(node, key)
  if kind_of(key) == "tensor" then
    errors.raise("a tensor as the key of a dict is not supported")
  end
  return scalars.dtype(key) and not scalars.is_known(key) and scalars.known(node, key, "a key")
    or key
end

define("__getitem__ python::getitem", function(node, holder, index)
  if kind_of(holder) == "dict" then
    local value = values.look_up(holder, key_of(node, index))
    if value == nil then errors.raise("the dict has no key %s", text_of(index)) end
    return value
  elseif is_sequence(holder) then
    return tensors.new(relay.sequence.at(holder.items, scalars.value(node, index), node.name))
  end
  local items = items_of(holder)
  if scalars.is_known(index) or kind_of(items[1]) ~= "tensor" then
    return items[position_in(node, items, index)]
  end
  local all = relay.sequence.construct(lists.map(items, tensors.read), node.name)
  local chosen = tensors.new(relay.sequence.at(all, scalars.value(node, index), node.name))
  for _, item in ipairs(items) do tensors.entangle(chosen, item) end
  return chosen
end)

local function set_item(node, holder, key, value)
  local items = node.run.heap:edit(holder)
  if holder.kind == "list" then
    items[position_in(node, items, key)] = value
  else
    key = key_of(node, key)
    items[select(2, values.look_up(holder, key)) or #items + 1] = values.tuple({ key, value })
  end
  return holder
end

define("_set_item", set_item)

define("append", function(node, list, item)
  if is_sequence(list) then
    local value = tensors.read(values.expect(item, "tensor"))
    node.run.heap:set(list, "items", relay.sequence.insert(list.items, value, nil, node.name))
  else
    table.insert(node.run.heap:edit(values.expect(list, "list")), item)
  end
  return list
end)

define("extend add_", function(node, list, more)
  check_length(#items_of(list) + #items_of(more))
  for _, item in ipairs(lists.join(items_of(more))) do
    builtins["aten::append"](node, list, item)
  end
  return list
end)

define("insert", function(node, list, index, item)
  local items = node.run.heap:edit(values.expect(list, "list"))
  index = known_integer(node, index)
  table.insert(items, math.min(math.max(index < 0 and index + #items or index, 0), #items) + 1,
    item)
  return NONE
end)

define("pop Delete", function(node, holder, key, default)
  local items = node.run.heap:edit(holder)
  if holder.kind == "list" then return table.remove(items, position_in(node, items, key or -1)) end
  local value, position = values.look_up(holder, key_of(node, key))
  if position then table.remove(items, position) else value = default end
  if value == nil then errors.raise("the dict has no key %s", text_of(key)) end
  return value
end)

define("clear", function(node, holder)
  node.run.heap:edit(holder)
  node.run.heap:set(holder, "items", {})
  return NONE
end)

define("reverse", function(node, list)
  local items = node.run.heap:edit(values.expect(list, "list"))
  for low = 1, #items // 2 do
    items[low], items[#items + 1 - low] = items[#items + 1 - low], items[low]
  end
  return NONE
end)

define("list copy", function(_, holder)
  if kind_of(holder) == "dict" then return values.dict(lists.join(holder.items)) end
  return values.list(lists.join(items_of(holder)))
end)

define("slice", function(node, list, first, stop, step)
  local items, sliced = items_of(list), {}
  step = known_integer(node, step or 1)
  if step == 0 then errors.raise("the step of a slice is 0") end
  local low, high = step > 0 and 0 or -1, step > 0 and #items or #items - 1
  local function bound(index, default)
    if index == nil or index == NONE then return default end
    index = known_integer(node, index)
    return math.min(math.max(index < 0 and index + #items or index, low), high)
  end
  first, stop = bound(first, step > 0 and low or high), bound(stop, step > 0 and high or low)
  for index = first, step > 0 and stop - 1 or stop + 1, step do
    sliced[#sliced + 1] = items[index + 1]
  end
  return values.list(sliced)
end)

define("__contains__", function(node, holder, sought)
  if kind_of(holder) == "dict" then return values.look_up(holder, key_of(node, sought)) ~= nil end
  if kind_of(holder) == "str" then
    return holder:find(values.expect(sought, "str"), 1, true) ~= nil
  end
  return fold(node, "bitwise_or",
    lists.map(items_of(holder), function(item) return are_equal(node, item, sought) end), false)
end)

define("index", function(node, list, sought)
  for position, item in ipairs(items_of(list)) do
    if scalars.known(node, are_equal(node, item, sought), "an item") then return position - 1 end
  end
  errors.raise("the list has no item %s", text_of(sought))
end)

define("update", function(node, dict, more)
  for _, entry in ipairs(lists.join(values.expect(more, "dict").items)) do
    set_item(node, values.expect(dict, "dict"), table.unpack(entry.items))
  end
  return NONE
end)

define("dict", function(node, entries)
  local dict = values.dict({})
  for _, entry in ipairs(kind_of(entries) == "dict" and entries.items
    or items_of(entries or values.tuple({}))) do
    local pair = items_of(entry)
    if #pair ~= 2 then errors.raise("an entry of a dict must be a pair") end
    set_item(node, dict, pair[1], pair[2])
  end
  return dict
end)

define("get", function(node, dict, key, default)
  local value = values.look_up(dict, key_of(node, key))
  if value == nil then value = default end
  if value == nil then return NONE end
  return value
end)

for name, place in pairs({ keys = 1, values = 2, items = false }) do
  define(name, function(_, dict)
    return values.list(lists.map(values.expect(dict, "dict").items, function(entry)
      if place then return entry.items[place] end
      return entry
    end))
  end)
end

-- The process that runs the model: it infers, on a processor.

define("warn prim::Print set_grad_enabled _assert_tensor_metadata", giving(NONE))
define([[is_grad_enabled is_autocast_enabled is_autocast_cpu_enabled _get_tracing_state
  prim::is_nested prim::is_cuda prim::is_xpu prim::is_mps prim::is_meta prim::is_sparse
  prim::is_mkldnn prim::requires_grad is_complex _nested_tensor_from_mask_left_aligned]],
    giving(false))
define("is_scripting prim::is_cpu", giving(true))
define("device prim::device", giving(values.DEVICE))
define("prim::type", giving("cpu"))
define("prim::layout", giving(0))

define("prim::RaiseException", function(node, message) node.run:raise(text_of(message)) end)

define("_assert_scalar _assert", function(node, condition, message)
  node.run:require(node, condition, text_of(message))
  return NONE
end)

define("sym_constrain_range_for_size", giving(NONE))

return builtins
