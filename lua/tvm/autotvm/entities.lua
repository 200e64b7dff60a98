-- The values of a template's knobs: ways to split an axis, to order loops, and to annotate them.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local entities = {}

---Each has a `name`, which stands for it in records, and `features` for the model of speed.
---@class tvm.Entity
---@field name tvm.KnobValue
---@field features number[]
---@field val? any Of a plain knob.
---@field size? integer[] Of a split, from the outermost part.
---@field perm? integer[] Of an order: positions in the list of axes.
---@field anns? string[] Of an annotation.

local MOST_ENTITIES = 100000

local function add(list, entity)
  list[#list + 1] = entity
  if #list > MOST_ENTITIES then
    errors.raise("a knob may have at most %d values; narrow it with its options", MOST_ENTITIES)
  end
end

local function stage_of(schedule, tensor, axes)
  if axes == nil then return schedule, tensor end
  return schedule[tensor], axes
end

---@class tvm.SplitEntity: tvm.Entity
local Split = {}
Split.__index = Split

---As `apply(s, C, axis)` or `apply(s[C], axis)`.
---@return tvm.Axis ... One for each part.
function Split:apply(...)
  local stage, axis = stage_of(...)
  local parts = {}
  for position = 1, #self.size - 1 do
    local inner = 1
    for later = position + 1, #self.size do inner = inner * self.size[later] end
    parts[position], axis = stage:split(axis, inner)
  end
  parts[#self.size] = axis
  return table.unpack(parts)
end

---@param size integer[] The first is ignored.
---@param extent integer
---@return tvm.SplitEntity
function entities.split(size, extent)
  local inner = 1
  for position = 2, #size do inner = inner * size[position] end
  size = lists.join({ shapes.divide_up(extent, inner) }, { table.unpack(size, 2) })
  local features = lists.map(size, function(part) return math.log(part, 2) end)
  features[#features + 1] = extent % inner == 0 and 0 or 1
  return setmetatable({ size = size, name = table.concat(size, "x"), features = features }, Split)
end

local function factors_for(extent, policy, most)
  local factors = {}
  for factor = 1, math.min(extent, most) do
    local is_divisor, is_power = extent % factor == 0, factor & (factor - 1) == 0
    if is_divisor and policy ~= "power2" or is_power and policy ~= "factors" then
      factors[#factors + 1] = factor
    end
  end
  return factors
end

---@param extent integer
---@param given tvm.SplitKnobOptions
---@return tvm.SplitEntity[]
function entities.splits(extent, given)
  local policy, found, size = given.policy or "factors", {}, {}
  if policy == "candidate" then
    return lists.map(given.candidate or {}, function(own) return entities.split(own, extent) end)
  end
  local factors = factors_for(extent, policy, given.max_factor or extent)
  local must_divide = policy == "factors" or given.no_tail
  local function choose(position, product)
    if position > (given.num_outputs or 2) then return add(found, entities.split(size, extent)) end
    for _, factor in ipairs(factors) do
      size[position] = factor
      if product * factor <= extent and not (must_divide and extent % (product * factor) ~= 0) then
        choose(position + 1, product * factor)
      end
    end
  end
  size[1] = 1
  choose(2, 1)
  return found
end

---@class tvm.ReorderEntity: tvm.Entity
local Reorder = {}
Reorder.__index = Reorder

---As `apply(s, C, axes)` or `apply(s[C], axes)`.
---@return tvm.Axis[] ordered
function Reorder:apply(...)
  local stage, axes = stage_of(...)
  local ordered = lists.map(self.perm, function(position) return axes[position] end)
  stage:reorder(table.unpack(ordered))
  return ordered
end

---@param perm integer[]
---@return tvm.ReorderEntity
function entities.order(perm)
  local features = {}
  for place, position in ipairs(perm) do features[position] = place end
  local entity = { perm = lists.join(perm), name = table.concat(perm, " "), features = features }
  return setmetatable(entity, Reorder)
end

---Every order, the given one first.
---@param count integer
---@return tvm.ReorderEntity[]
function entities.orders(count)
  local found, perm, is_used = {}, {}, {}
  local function choose(place)
    if place > count then return add(found, entities.order(perm)) end
    for position = 1, count do
      if not is_used[position] then
        perm[place], is_used[position] = position, true
        choose(place + 1)
        is_used[position] = false
      end
    end
  end
  choose(1)
  return found
end

---@class tvm.AnnotateEntity: tvm.Entity
local Annotate = {}
Annotate.__index = Annotate

local METHODS = { unroll = "unroll", vec = "vectorize", parallel = "parallel" }
local NUMBERS = { none = 0, unroll = 1, vec = 2, parallel = 3 }

---As `apply(s, C, axes)` or `apply(s[C], axes)`.
function Annotate:apply(...)
  local stage, axes = stage_of(...)
  for position, kind in ipairs(self.anns) do
    if METHODS[kind] then stage[METHODS[kind]](stage, axes[position]) end
  end
end

---Every way to give each of so many loops one of the kinds. At most one is a vector.
---@param count integer
---@param kinds string[]
---@return tvm.AnnotateEntity[]
function entities.annotations(count, kinds)
  local found, anns = {}, {}
  local function choose(position, has_vector)
    if position > count then
      local features = lists.map(anns, function(kind) return NUMBERS[kind] end)
      return add(found, setmetatable(
        { anns = lists.join(anns), name = table.concat(anns, " "), features = features }, Annotate))
    end
    for _, kind in ipairs(kinds) do
      anns[position] = kind
      if not (has_vector and kind == "vec") then
        choose(position + 1, has_vector or kind == "vec")
      end
    end
  end
  choose(1, false)
  return found
end

---@param value tvm.KnobValue
---@param position integer In its list.
---@return tvm.Entity
function entities.plain(value, position)
  local scale = 0.0
  if type(value) == "number" and value > 0 then scale = math.log(value, 2) end
  return { val = value, name = value, features = { position, scale } }
end

return entities
