-- The regions of a graph that belong to code generators, and the annotations that mark them.
--
--   annotated:  end(relu(begin(end(exp(begin(x))))))
--   plain:      relu(exp(x)), with a table that puts each of the two calls in a region

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local scope = require("tvm.relay.scope")
local signature = require("tvm.relay.signature")

local BEGIN, END = "annotation.compiler_begin", "annotation.compiler_end"

---@class tvm.Region
---@field compiler string
---@field joined? tvm.Region The one that it has become part of.

---@alias tvm.RegionTable table<tvm.Value, tvm.Region>

---A region, or one value that is in none.
---@class tvm.RegionUnit
---@field region? tvm.Region
---@field members tvm.Value[] In order.
---@field users table<tvm.RegionUnit, "value"|"size"> What each takes from it.

local regions = {}

---@param region tvm.Region
---@return tvm.Region whole
function regions.find(region)
  while region.joined do
    local next_up = region.joined.joined or region.joined --[[@as tvm.Region]]
    region.joined, region = next_up, next_up
  end
  return region
end

---@param a tvm.Region
---@param b tvm.Region
function regions.join(a, b)
  a, b = regions.find(a), regions.find(b)
  if a.compiler ~= b.compiler then
    errors.raise("a call is in a region of both '%s' and '%s'; end one first", a.compiler,
      b.compiler)
  end
  if a ~= b then b.joined = a end
end

local function enclosing(value, args, inside)
  local region
  for _, arg in ipairs(args) do
    region = region or inside[arg]
    if inside[arg] then regions.join(region, inside[arg]) end
  end
  if region and graph.is_control(value) then
    errors.raise("a region of '%s' cannot hold a branch, a loop or a sequence", region.compiler)
  end
  return region
end

---@param func tvm.Function
---@return tvm.Function plain Without annotations.
---@return tvm.RegionTable
function regions.read(func)
  local inside, region_of = {}, {}
  local plain = graph.rewrite(func, function(value, args, flow)
    local known = signature.of(value)
    if known and known.op == BEGIN then
      inside[value] = { compiler = known.attrs.compiler }
      return args[1]
    elseif known and known.op == END then
      local region = inside[flow.args[value][1]]
      if not region or region.compiler ~= known.attrs.compiler then
        errors.raise("a compiler_end of '%s' has no compiler_begin before it", known.attrs.compiler)
      end
      return args[1]
    end
    local stripped = graph.with_args(value, args)
    inside[value] = enclosing(value, flow.args[value], inside)
    region_of[stripped] = inside[value]
    return stripped
  end)
  for value, region in pairs(region_of) do region_of[value] = regions.find(region) end
  return plain, region_of
end

---@param plain tvm.Function
---@param region_of tvm.RegionTable
---@return tvm.Function annotated
function regions.write(plain, region_of)
  local flow, inner, outer, entries = graph.dataflow(plain), {}, {}, {}
  local function region_at(value) return region_of[value] and regions.find(region_of[value]) end
  local function entering(value, region)
    entries[region] = entries[region] or {}
    local own = entries[region]
    own[value] = own[value] or make.call(BEGIN, { outer[value] }, { compiler = region.compiler })
    return own[value]
  end
  for _, value in ipairs(flow.order) do
    local region, args = region_at(value), {}
    for position, arg in ipairs(flow.args[value]) do
      args[position] = not region and outer[arg] or region_at(arg) == region and inner[arg]
        or entering(arg, region)
    end
    inner[value] = graph.with_args(value, args)
    outer[value] = region and make.is_tensor(value)
      and make.call(END, { inner[value] }, { compiler = region.compiler }) or inner[value]
  end
  return graph.with_outputs(plain, flow, graph.look_up(flow.outputs, outer))
end

local function link_units(plain, flow, region_of)
  local units, unit_of, sources, attrs = {}, {}, {}, plain.attrs
  for position, size in ipairs(attrs.sizes or {}) do
    sources[size] = attrs.size_sources[position]
  end
  for _, value in ipairs(flow.order) do
    local region = region_of[value] and regions.find(region_of[value])
    local unit = unit_of[region or value]
    if not unit then
      unit = { region = region, members = {}, users = {} }
      units[#units + 1] = unit
    end
    unit_of[value], unit_of[region or value] = unit, unit
    table.insert(unit.members, value)
    for _, arg in ipairs(flow.args[value]) do
      local users = unit_of[arg].users
      if unit_of[arg] ~= unit then users[unit] = users[unit] or "value" end
    end
    for _, size in ipairs(attrs.sizes and scope.sizes_in(value) or {}) do
      if sources[size] then unit_of[sources[size]].users[unit] = "size" end
    end
  end
  return units
end

---Each unit after all that it needs, be that a value or a size that a run reads from one.
---@param plain tvm.Function
---@param flow tvm.Dataflow
---@param region_of tvm.RegionTable
---@return tvm.RegionUnit[]
function regions.units(plain, flow, region_of)
  local units, waiting, order = link_units(plain, flow, region_of), {}, {}
  local numbers = {}
  for number, unit in ipairs(units) do
    numbers[unit] = number
    for user in pairs(unit.users) do waiting[user] = (waiting[user] or 0) + 1 end
  end
  for _, unit in ipairs(units) do order[#order + 1] = not waiting[unit] and unit or nil end
  for _, unit in ipairs(order) do
    local ready = {}
    for user in pairs(unit.users) do
      waiting[user] = waiting[user] - 1
      if waiting[user] == 0 then ready[#ready + 1] = user end
    end
    table.sort(ready, function(a, b) return numbers[a] < numbers[b] end)
    table.move(ready, 1, #ready, #order + 1, order)
  end
  if #order < #units then
    errors.raise("a region of a code generator needs a value that is computed from its own result")
  end
  return order
end

---@param unit tvm.RegionUnit
---@param flow tvm.Dataflow
---@return tvm.Value[] results The members that are needed outside it.
---@return table<tvm.Value, boolean> is_member
function regions.results(unit, flow)
  local results, is_member = {}, {}
  for _, member in ipairs(unit.members) do is_member[member] = true end
  for _, member in ipairs(unit.members) do
    local is_result = flow.is_output[member]
    for _, user in ipairs(flow.users[member]) do is_result = is_result or not is_member[user] end
    if is_result then results[#results + 1] = member end
  end
  return results, is_member
end

return regions
