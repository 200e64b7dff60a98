-- Choose which operators of a graph share a kernel.
--
-- A group has one result, which all its other members lead to, and at most one anchor: an operator
-- that reduces. First each anchor takes the aligned operators after it; then every other operator
-- joins its users, if they are all in one group. Reshapes stay outside, where they cost nothing,
-- unless they only change unit axes between two operators that can then fuse.
-- Some groups then join the only group that reads them, as stacks.lua says.
-- attention.lua finds the other groups with several anchors. Both keep work in a processor's cache,
-- and a GPU has neither. A group stops growing before it needs more buffers than a GPU allows.
-- An opaque operator, which is any with several results, is a group by itself.

local access = require("tvm.relay.access")
local attention = require("tvm.relay.attention")
local extents = require("tvm.relay.extents")
local knobs = require("tvm.schedule.knobs")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local parts = require("tvm.relay.memory.parts")
local signature = require("tvm.relay.signature")
local stacks = require("tvm.relay.stacks")

---A larger concatenation is written once, rather than searched at each read.
local MOST_ELEMENTS_SEARCHED = 1024

---@class tvm.Group
---@field root tvm.Value The member that gives the result.
---@field members tvm.Value[]
---@field anchor? tvm.Value
---@field is_closed? boolean It takes no producers.

local function needs_kernel(value)
  return signature.of(value) ~= nil and not access.of(value).is_reshape
end

---Whether a GPU's kernel has buffers for all that these would read, for their result, and for a
---failed check.
---@param members tvm.Value[]
---@param added tvm.Value
---@param flow tvm.Dataflow
---@param gpu? tvm.Gpu
---@return boolean
local function has_buffers(members, added, flow, gpu)
  if not gpu then return true end
  local all, is_counted, count = { added, table.unpack(members) }, {}, 2
  for _, member in ipairs(all) do is_counted[member] = true end
  for _, member in ipairs(all) do
    for _, arg in ipairs(flow.args[member]) do
      if not (is_counted[arg] or make.is_literal(arg)) then count = count + 1 end
      is_counted[arg] = true
    end
  end
  return count <= gpu.max_buffers
end

local function can_follow(user, anchor)
  return needs_kernel(user)
    and (access.of(user).is_aligned or user.op == "qnn.lookup" and make.is_constant(user.args[2]))
    and extents.same_shape(user.shape, anchor.shape)
end

---The anchor and what follows it, as far as the last operator that everything before leads to.
local function epilogue_of(anchor, flow, positions, groups, limit, gpu)
  local members, count, waiting = { anchor }, 1, {}
  local last, bytes_count = anchor, nil
  while #members < limit and not flow.is_output[last] do
    if #flow.users[last] > limit then break end
    for _, user in ipairs(flow.users[last]) do
      waiting[positions[user]] = true
    end
    local earliest = math.maxinteger
    for position in pairs(waiting) do
      earliest = math.min(earliest, position)
    end
    last, waiting[earliest] = flow.order[earliest], nil
    -- Bytes are cheaper to hand to another group than what they widen to.
    if groups[last] and not groups[last].is_closed then count = bytes_count or count end
    if groups[last] or not can_follow(last, anchor) then break end
    if not has_buffers(members, last, flow, gpu) then break end
    members[#members + 1] = last
    if not next(waiting) then
      count, bytes_count = #members, last.dtype:find("int8") and #members or bytes_count
    end
  end
  return table.move(members, 1, count, 1, {})
end

local function can_join(value, group, limit)
  if value.op == packing.UNPACK then return true end
  if group.is_closed or #group.members >= limit then return false end
  return value.op ~= "concatenate" or extents.count(value.shape) <= MOST_ELEMENTS_SEARCHED
end

---The operands of a large concatenation are better computed straight into their places in it.
local function is_written_in_parts(value)
  return extents.count(value.shape) > MOST_ELEMENTS_SEARCHED and parts.can_all_be_placed(value)
end

---@return tvm.Group?
local function group_of_users(value, flow, groups)
  if flow.is_output[value] then return nil end
  local users = flow.users[value]
  local group = groups[users[1]]
  for _, user in ipairs(users) do
    if groups[user] ~= group then return nil end
  end
  return group
end

---Later anchors choose first, so that a residual sum joins the branch that is computed last.
local function group_anchors(flow, positions, limit, gpu)
  local groups = {} ---@type table<tvm.Value, tvm.Group>
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local class = needs_kernel(value) and not groups[value] and access.of(value).class
    if class == "opaque" then
      groups[value] = { root = value, members = { value }, is_closed = true }
    elseif class == "reduction" then
      local members = not gpu and attention.members(value, flow, groups) or nil
      if not members or #members > limit then
        members = epilogue_of(value, flow, positions, groups, limit, gpu)
      end
      local group = { root = members[#members], members = members, anchor = value }
      for _, member in ipairs(members) do
        groups[member] = group
      end
    end
  end
  return groups
end

local function long_extents(shape)
  local long = {}
  for _, extent in ipairs(shape) do long[#long + 1] = extent ~= 1 and extent or nil end
  return long
end

---A reshape that only adds or drops unit axes joins its users if its source can then do so too.
---@return tvm.Group?
local function group_of_reshape(value, flow, groups, limit)
  local source = access.of(value).is_reshape and flow.args[value][1]
  if not (source and needs_kernel(source) and flow:has_one_user(source)) then return nil end
  local group = not groups[source] and group_of_users(value, flow, groups)
  local is_plain = extents.same_shape(long_extents(value.shape), long_extents(source.shape))
  return group and is_plain and can_join(source, group, limit - 1) and group or nil
end

local function group_producers(flow, groups, limit, gpu)
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local bridged = group_of_reshape(value, flow, groups, limit)
    if bridged then
      groups[value] = bridged
      table.insert(bridged.members, value)
    elseif not groups[value] and needs_kernel(value) then
      local group = group_of_users(value, flow, groups)
      if not (group and can_join(value, group, limit)
        and (value.op == packing.UNPACK or has_buffers(group.members, value, flow, gpu))) then
        group = { root = value, members = {}, is_closed = is_written_in_parts(value) }
      end
      groups[value] = group
      table.insert(group.members, value)
    end
  end
end

---@return tvm.Group? upper The group that the one which ends in a value is better a part of.
local function group_above(value, flow, groups)
  local lower = groups[value]
  if not (lower and lower.anchor and rawequal(lower.root, value)) then return nil end
  local reader = flow:has_one_user(value) and flow.users[value][1]
  local upper = reader and groups[reader]
  return upper and upper.anchor and rawequal(flow.args[reader][1], value)
    and stacks(lower.anchor, reader) and upper or nil
end

local function stack_groups(flow, groups, limit)
  local is_wanted
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    local lower, upper = groups[value], group_above(value, flow, groups)
    if upper and is_wanted == nil then is_wanted = knobs.flag("stack_layers", true) end
    if upper and is_wanted and #lower.members + #upper.members <= limit then
      for _, member in ipairs(lower.members) do
        groups[member] = upper
        table.insert(upper.members, member)
      end
    end
  end
end

---@param flow tvm.Dataflow
---@param limit integer The most members in a group.
---@param gpu? tvm.Gpu
---@return table<tvm.Value, tvm.Group> groups Of each value that is in one. Members are in order.
return function(flow, limit, gpu)
  local positions = {}
  for position, value in ipairs(flow.order) do
    positions[value] = position
  end
  local groups = group_anchors(flow, positions, limit, gpu)
  group_producers(flow, groups, limit, gpu)
  if not gpu then stack_groups(flow, groups, limit) end
  for value, group in pairs(groups) do
    if rawequal(group.root, value) then
      table.sort(group.members, function(a, b) return positions[a] < positions[b] end)
    end
  end
  return groups
end
