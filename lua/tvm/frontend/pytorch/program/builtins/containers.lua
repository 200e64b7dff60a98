-- The operators of Python's lists and dicts.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shared = require("tvm.frontend.pytorch.program.builtins.shared")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local NONE = values.NONE
local items_of = values.items
local kind_of = values.kind
local define = shared.define
local check_length = shared.check_length
local is_sequence = shared.is_sequence
local known_integer = shared.known_integer
local fold = shared.fold
local are_equal = shared.are_equal
local text_of = shared.text_of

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
    shared.by_name["aten::append"](node, list, item)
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
