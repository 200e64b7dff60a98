-- Changes to a program's variables, attributes, lists and tensors, which can be taken back.
--
-- A branch that depends on data runs both ways, and a loop's body runs on values that stand for
-- any trip. What each of them changes is noted, and becomes the results of the graph's node.

local values = require("tvm.frontend.pytorch.program.values")

---One field of a container.
---@class tvm.Slot
---@field container table
---@field key any
---@field old any
---@field new any

---@class tvm.Heap
---@field depth integer How many calls of `try` are under way.
---@field private journal? { start: integer, slots: tvm.Slot[], noted: table }
local Heap = {}
Heap.__index = Heap

---@return tvm.Heap
function Heap.new() return setmetatable({ depth = 0 }, Heap) end

local function is_unnoted(journal, container, key)
  return journal and container[values.BORN] < journal.start
    and not (journal.noted[container] or {})[key]
end

---@param container table
---@param key any
---@param value any
function Heap:set(container, key, value)
  local journal = self.journal
  if journal and is_unnoted(journal, container, key) then
    journal.noted[container] = journal.noted[container] or {}
    journal.noted[container][key] = true
    table.insert(journal.slots, { container = container, key = key, old = container[key] })
  end
  container[key] = value
end

---The items of a list or a dict, which the caller may change.
---@param holder table
---@return any[]
function Heap:edit(holder)
  local items =
    holder.kind == "dict" and holder.items or values.items(values.expect(holder, "list"))
  if is_unnoted(self.journal, holder, "items") then
    self:set(holder, "items", table.move(items, 1, #items, 1, {}))
  end
  return holder.items
end

---Call a function, and take back what it changes in the containers that exist now.
---@param action fun(): any
---@return tvm.Slot[] changes
---@return any result
function Heap:try(action)
  local outer, changes = self.journal, {}
  self.journal = { start = values.now(), slots = {}, noted = {} }
  self.depth = self.depth + 1
  local ok, result = pcall(action)
  self.depth = self.depth - 1
  for _, slot in ipairs(self.journal.slots) do
    slot.new, slot.container[slot.key] = slot.container[slot.key], slot.old
    if not rawequal(slot.new, slot.old) then changes[#changes + 1] = slot end
  end
  self.journal = outer
  if not ok then error(result, 0) end
  return changes, result
end

---@param changes tvm.Slot[]
function Heap:apply(changes)
  for _, slot in ipairs(changes) do self:set(slot.container, slot.key, slot.new) end
end

---What a function gives while some changes are in force.
---@param changes tvm.Slot[]
---@param look fun(): any
---@return any
function Heap:after(changes, look)
  return (select(2, self:try(function()
    self:apply(changes)
    return look()
  end)))
end

---Add the slots that a list lacks.
---@param slots tvm.Slot[]
---@param more tvm.Slot[]
---@return tvm.Slot[] slots
function Heap.unite(slots, more)
  local listed = {}
  local function is_new(slot)
    listed[slot.container] = listed[slot.container] or {}
    local was_listed = listed[slot.container][slot.key]
    listed[slot.container][slot.key] = true
    return not was_listed
  end
  for _, slot in ipairs(slots) do is_new(slot) end
  for _, slot in ipairs(more) do
    if is_new(slot) then slots[#slots + 1] = slot end
  end
  return slots
end

return Heap
