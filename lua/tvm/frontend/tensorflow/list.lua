-- TensorFlow's tensor lists and arrays, which are written at any place and in any order.
--
-- A list is its items in the order in which they were written, and for each place the number of its
-- item, or -1. So a write appends, and costs no copy of the others. An unwritten place is zeros.

local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local is_tensor = require("tvm.relay.make").is_tensor
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local sequence = relay.sequence

---@class tvm.TensorList
---@field items tvm.Value A sequence, or a tensor whose rows they are.
---@field slots? tvm.Value An int64 vector. Without it, each row of `items` is at its own place.
---@field element_shape? (tvm.Dim|false)[] As declared.
---@field grows? boolean Whether a write beyond its end makes it longer.
local List = {}
List.__index = List

---@param value any
---@return boolean
function List.is(value) return getmetatable(value) == List end

---@param value any
---@return tvm.TensorList
function List.expect(value)
  if not List.is(value) then errors.raise("needs a list of tensors") end
  return value
end

---@param node tvm.ImportCall
---@param length tvm.Dim
---@param dtype string
---@param element_shape? (tvm.Dim|false)[]
---@return tvm.TensorList
function List.blank(node, length, dtype, element_shape)
  local slots = node:composer():full({ length }, -1, "int64")
  return setmetatable(
    { items = sequence.empty(dtype, node.name), slots = slots, element_shape = element_shape },
      List)
end

---@param rows tvm.Value
---@return tvm.TensorList
function List.of_rows(rows)
  if not is_tensor(rows) or #rows.shape == 0 then errors.raise("needs a tensor with rows") end
  return setmetatable({ items = rows }, List)
end

---@return tvm.TensorList
function List:with(items, slots)
  return setmetatable(
    { items = items, slots = slots, element_shape = self.element_shape, grows = self.grows }, List)
end

---@return tvm.Dim
function List:length() return (self.slots or self.items):dim(0) end

local function scalar(size) return relay.dims({ size }, {}) end

---`items` with one more for each number below a count.
local function appended(node, items, count, item_at)
  return node:loop(scalar(count), nil, { items }, function(trip, grown)
    return { sequence.insert(grown, item_at(trip), nil, node.name) }
  end)[1]
end

---The same list, in the one form that branches and loops carry.
---@param node tvm.ImportCall
---@return tvm.TensorList
function List:as_sequence(node)
  local rows = self.items
  if not is_tensor(rows) then return self end
  local items = appended(node, sequence.empty(rows.dtype, node.name), rows:dim(0),
    function(trip) return node:call("take", { rows, trip }, { axis = 0 }) end)
  return self:with(items, self.slots or node:range(rows:dim(0)))
end

---The shape of an item, with false for each extent that is not known now.
---@return any[]
function List:item_shape()
  if is_tensor(self.items) then return shapes.slice(self.items.shape, 2) end
  return forms.of(self.items).extents or self.element_shape
    or errors.raise("the rank of the list's tensors is not known")
end

local function is_whole(shape)
  for _, extent in ipairs(shape) do
    if not extent then return false end
  end
  return true
end

---The items, and then the zeros that slot -1 finds.
function List:with_zeros(node)
  local items, shape, ops = self.items, self:item_shape(), node:composer()
  if is_tensor(items) then
    return self.slots and ops:join({ items, ops:full(lists.join({ 1 }, shape), 0, items.dtype) })
      or items
  end
  if not is_whole(shape) and forms.of(items).is_empty then
    shape = lists.join(shape)
    for position, extent in ipairs(shape) do shape[position] = extent or 0 end
  end
  shape = is_whole(shape) and shape or sequence.at(items, -1, node.name).shape
  return sequence.insert(items, ops:full(shape, 0, items.dtype), nil, node.name)
end

function List:slots_at(node, places)
  return self.slots and node:call("take", { self.slots, places }, { axis = 0 }) or places
end

---@param node tvm.ImportCall
---@param place tvm.Value A scalar.
---@return tvm.Value
function List:get(node, place)
  local items, slot = self:with_zeros(node), self:slots_at(node, node:reshape(place, {}))
  if is_tensor(items) then return (node:call("take", { items, slot }, { axis = 0 })) end
  return sequence.at(items, slot, node.name)
end

---@param node tvm.ImportCall
---@param places? tvm.Value A vector; all of them by default.
---@return tvm.Value rows
function List:gather(node, places)
  local items, slots = self:with_zeros(node), places and self:slots_at(node, places) or self.slots
  local rows = is_tensor(items) and items or sequence.stack(items, 0, node.name)
  return slots and node:call("take", { rows, slots }, { axis = 0 }) or rows
end

---The slots, of which those at some places are now the items from number `first` on.
function List:renumbered(node, places, first)
  local ops, slots = node:composer(), self.slots
  places = ops:cast(ops:reshape(places, { shapes.product(places.shape) }), "int64")
  if self.grows then
    local needed = ops:add(ops:call("max", { places }), 1)
    local more =
      node:read_sizes(ops:call("maximum", { ops:subtract(needed, scalar(self:length())), 0 }))
    slots = ops:call("nn.pad", { slots }, { pad_before = { 0 }, pad_after = more, pad_value = -1 })
  end
  return ops:call("scatter", { slots, places, ops:add(node:range(places:dim(0)), first) })
end

---@param node tvm.ImportCall
---@param place tvm.Value
---@param item tvm.Value
---@return tvm.TensorList
function List:set(node, place, item)
  local list = self:as_sequence(node)
  local slots = list:renumbered(node, place, sequence.length(list.items, node.name))
  return list:with(sequence.insert(list.items, item, nil, node.name), slots)
end

---@param node tvm.ImportCall
---@param places tvm.Value A vector.
---@param item_at fun(number: tvm.Value): tvm.Value
---@return tvm.TensorList
function List:set_each(node, places, item_at)
  local list = self:as_sequence(node)
  local slots = list:renumbered(node, places, sequence.length(list.items, node.name))
  return list:with(appended(node, list.items, places:dim(0), item_at), slots)
end

---@param node tvm.ImportCall
---@param places tvm.Value A vector.
---@param rows tvm.Value
---@return tvm.TensorList
function List:scatter(node, places, rows)
  if not is_tensor(self.items) and forms.of(self.items).is_empty then
    return self:with(rows, self:renumbered(node, places, 0))
  end
  return self:set_each(node, places, function(number)
    return node:call("take", { rows, number }, { axis = 0 })
  end)
end

---The items end to end along their first axis, in which they may differ.
---@param node tvm.ImportCall
---@return tvm.Value
function List:concatenate(node)
  local shape = self:item_shape()
  if #shape == 0 then errors.raise("scalars cannot be joined") end
  if is_whole(shape) then
    return node:reshape(self:gather(node), shapes.with(shape, 1, self:length() * shape[1]))
  end
  local none, start = shapes.with(shape, 1, 0), sequence.empty(self.items.dtype, node.name)
  if is_whole(none) then
    start = sequence.insert(start, node:composer():full(none, 0, self.items.dtype), nil, node.name)
  end
  local ordered = appended(node, start, self:length(), function(place)
    return self:get(node, place)
  end)
  return sequence.concatenate(ordered, 0, node.name)
end

return List
