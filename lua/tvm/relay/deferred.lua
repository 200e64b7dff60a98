-- A tensor that is stored with its axes in another order: a transpose that has not been made yet.

local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")

---Stands for `transpose(stored, permutation)`.
---@class tvm.Deferred
---@field stored tvm.Value
---@field permutation tvm.Permutation
---@field is_channels_last? boolean The stored form is the one that spatial operators want.
---@field name? string The source's name for the transpose.
---@field private made table<string, tvm.Value> The transposes of `stored` so far.
local Deferred = {}
Deferred.__index = Deferred

---@param stored tvm.Value
---@param permutation? tvm.Permutation None by default.
---@param is_channels_last? boolean
---@return tvm.Deferred
function Deferred.new(stored, permutation, is_channels_last)
  return setmetatable({
    stored = stored,
    permutation = permutation or rearrange.identity(make.is_tensor(stored) and #stored.shape or 0),
    is_channels_last = is_channels_last,
    made = {},
  }, Deferred)
end

---@return tvm.Dim[]
function Deferred:shape() return rearrange.permuted(self.stored.shape, self.permutation) end

---@return boolean
function Deferred:is_pending()
  for position, origin in ipairs(self.permutation) do
    if origin ~= position then return true end
  end
  return false
end

---@param permutation tvm.Permutation
---@return boolean
function Deferred:is_stored_for(permutation)
  return table.concat(self.permutation, " ") == table.concat(permutation, " ")
end

---The value whose transpose by `permutation` is this tensor, broadcast to that rank.
---@param permutation tvm.Permutation
---@param name? string For a transpose that the source did not have.
---@return tvm.Value
function Deferred:stored_for(permutation, name)
  local rank, added = #permutation, #permutation - #self.permutation
  if #self.permutation == 0 or self:is_stored_for(permutation) then return self.stored end
  local key = table.concat(permutation, " ")
  if not self.made[key] then
    local order = {}
    for position, target in ipairs(permutation) do
      order[target] = position > added and self.permutation[position - added] + added or position
    end
    local stored = self.stored
    if added > 0 then stored = rearrange.reshape(stored, extents.padded(stored.shape, rank)) end
    self.made[key] = rearrange.transpose(stored, order, self.name or name)
  end
  return self.made[key]
end

---The tensor itself, with the transpose made.
---@return tvm.Value
function Deferred:settled() return self:stored_for(rearrange.identity(#self.permutation)) end

---Another tensor that is stored as this one is.
---@param stored tvm.Value
---@return tvm.Deferred
function Deferred:like(stored)
  local result = Deferred.new(stored, self.permutation, self.is_channels_last)
  result.name = self.name
  return result
end

---The same, for a tensor that has lost some axes.
---@param stored tvm.Value
---@param stored_axes integer[]
---@return tvm.Deferred
function Deferred:like_without(stored, stored_axes)
  local _, is_removed = shapes.positions(stored_axes, #self.permutation)
  local renumbered, kept = {}, 0
  for origin = 1, #self.permutation do
    if not is_removed[origin] then kept = kept + 1 end
    renumbered[origin] = not is_removed[origin] and kept
  end
  local permutation = {}
  for _, origin in ipairs(self.permutation) do
    permutation[#permutation + 1] = renumbered[origin] or nil
  end
  return Deferred.new(stored, permutation, self.is_channels_last)
end

---@param permutation tvm.Permutation
---@param name string
---@return tvm.Deferred
function Deferred:transposed(permutation, name)
  local result = Deferred.new(self.stored, rearrange.permuted(self.permutation, permutation))
  result.name = name
  return result
end

---Cuts two shapes into the shortest runs of axes that hold equally many elements.
local function matching_runs(from, to)
  local runs, from_first, to_first = {}, 1, 1
  for from_last = 1, #from do
    local count = shapes.product(shapes.slice(from, from_first, from_last))
    for to_last = to_first, #to do
      if extents.equal(count, shapes.product(shapes.slice(to, to_first, to_last))) then
        runs[#runs + 1] = { from = { from_first, from_last }, to = { to_first, to_last } }
        from_first, to_first = from_last + 1, to_last + 1
        break
      end
    end
  end
  if from_first <= #from then
    runs[#runs + 1] = { from = { from_first, #from }, to = { to_first, #to } }
  end
  runs[#runs].to[2] = #to
  return runs
end

---The extents that are not 1, and for each its rank among them in the stored form.
local function without_unit_axes(deferred)
  local stored_shape, ranks, rank = deferred.stored.shape, {}, 0
  for origin, extent in ipairs(stored_shape) do
    if extent ~= 1 then rank = rank + 1 end
    ranks[origin] = rank
  end
  local shape, permutation = {}, {}
  for _, origin in ipairs(deferred.permutation) do
    if stored_shape[origin] ~= 1 then
      shape[#shape + 1], permutation[#permutation + 1] = stored_shape[origin], ranks[origin]
    end
  end
  return shape, permutation
end

---Whether a run's axes are neighbours as they are stored, in any order.
local function is_together(run, permutation)
  local places = shapes.slice(permutation, run.from[1], run.from[2])
  return math.max(table.unpack(places)) - math.min(table.unpack(places)) == #places - 1
end

---The positions that the runs cover on one side, in the order of the runs.
local function positions_of(runs, side)
  local positions = {}
  for _, run in ipairs(runs) do
    for position = run[side][1], run[side][2] do
      positions[#positions + 1] = position
    end
  end
  return positions
end

---The reshaped tensor, if the axes that the reshape merges are also neighbours as they are stored.
---If those are in another order, as in a shuffle of channels, they alone are transposed.
---@param shape tvm.Dim[]
---@param name string
---@return tvm.Deferred?
function Deferred:reshaped(shape, name)
  local is_in_order = rearrange.moves_only_unit_axes(self.stored.shape, self.permutation)
  if is_in_order or extents.count(shape) == 0 then
    return Deferred.new(rearrange.reshape(self.stored, shape, name))
  end
  local from, permutation = without_unit_axes(self)
  local runs = matching_runs(from, shape)
  for _, run in ipairs(runs) do
    if not is_together(run, permutation) then return nil end
  end
  table.sort(runs, function(a, b) return permutation[a.from[1]] < permutation[b.from[1]] end)
  local stored, order = self.stored, positions_of(runs, "to")
  local swaps = rearrange.permuted(permutation, positions_of(runs, "from"))
  if not rearrange.moves_only_unit_axes({}, swaps) then
    if rearrange.moves_only_unit_axes(shape, order) then return nil end
    stored = rearrange.reshape(stored, rearrange.permuted(from, rearrange.inverse(permutation)))
    stored = rearrange.transpose(stored, swaps, self.name or name)
  end
  stored = rearrange.reshape(stored, rearrange.permuted(shape, order), name)
  return Deferred.new(stored, rearrange.inverse(order), self.is_channels_last)
end

return Deferred
