-- Join neighbouring regions of one code generator, but never so that one would wait for itself.
--
--   before:  a = [f(x)];  b = g(a);  c = [h(a, b)];  d = [k(c)]
--   after:   a = [f(x)];  b = g(a);  d = [k(h(a, b))]
--
-- Each unit gets a level, which rises along every edge that leaves or enters a generator. A path
-- between two regions of one level therefore stays in that generator and level, and is joined too.

local graph = require("tvm.relay.graph")
local regions = require("tvm.relay.external.regions")

local function rise(unit, user)
  local is_within = unit.region and user.region and unit.region.compiler == user.region.compiler
  return is_within and unit.users[user] == "value" and 0 or 1
end

local function lowest_levels(units)
  local levels = {}
  for _, unit in ipairs(units) do
    levels[unit] = levels[unit] or 0
    for user in pairs(unit.users) do
      levels[user] = math.max(levels[user] or 0, levels[unit] + rise(unit, user))
    end
  end
  return levels
end

local function highest_levels(units)
  local levels = {}
  for position = #units, 1, -1 do
    local unit, level = units[position], 0
    for user in pairs(unit.users) do level = math.min(level, levels[user] - rise(unit, user)) end
    levels[unit] = level
  end
  return levels
end

---@param plain tvm.Function
---@param region_of tvm.RegionTable Its regions are joined in place.
return function(plain, region_of)
  local flow = graph.dataflow(plain)
  -- The second round lets a region that could run early wait, and join the one that reads it.
  for _, levels_of in ipairs({ lowest_levels, highest_levels }) do
    local units = regions.units(plain, flow, region_of)
    local levels = levels_of(units)
    for _, unit in ipairs(units) do
      for user in pairs(unit.users) do
        if levels[user] == levels[unit] then regions.join(unit.region, user.region) end
      end
    end
  end
end
