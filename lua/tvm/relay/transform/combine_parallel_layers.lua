-- Make one layer of several that read the same data, with what follows each of them alike.
--
--   before:  relu(conv2d(x, v) + a),  relu(conv2d(x, w) + b)
--   after:   y = relu(conv2d(x, [v; w]) + [a, b]);  slice(y, 0), slice(y, 1)
--
-- Narrow layers, such as the heads of a detector or a policy, then share their vectors.

local access = require("tvm.relay.access")
local contraction = require("tvm.relay.contraction")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local key = require("tvm.relay.key")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local function channels_of(value) return value.shape[#value.shape] end

local function is_candidate(value, flow)
  return contraction.has_constant_weight(value) and (value.attrs.groups or 1) == 1
    and contraction.channel_position(value) == #value.shape and value.dtype:find("float") ~= nil
    and channels_of(value) > 0 and flow:has_one_user(value.args[2])
    and value.args[2].dtype == value.args[1].dtype
end

---Layers that differ only in their output channels, in sets of two or more.
---@return tvm.Value[][]
local function find_sets(flow)
  local sets = {}
  for _, data in ipairs(flow.order) do
    local by_key = {}
    for _, user in ipairs(#flow.users[data] > 1 and flow.users[data] or {}) do
      if is_candidate(user, flow) then
        local kind = key.of({ user.op, user.attrs, shapes.slice(user.args[2].shape, 2) })
        by_key[kind] = by_key[kind] or {}
        table.insert(by_key[kind], user)
        if #by_key[kind] == 2 then sets[#sets + 1] = by_key[kind] end
      end
    end
  end
  return sets
end

---Equal for calls that do the same to their branches, with a constant for each channel at most.
---@return string?
local function kind_of_step(branch, flow)
  local user = flow:has_one_user(branch) and flow.users[branch][1]
  if not (user and access.of(user).is_pointwise) then return nil end
  if not extents.same_shape(user.shape, branch.shape) then return nil end
  local roles = {}
  for position, arg in ipairs(user.args) do
    local count = extents.count(arg.shape)
    local is_own, is_vector = rawequal(arg, branch), count == 1 or count == channels_of(arg)
    if not (is_own or make.is_constant(arg) and is_vector) then return nil end
    roles[position] = is_own and "branch" or arg.dtype
  end
  return key.of({ user.op, user.attrs, roles })
end

---The layers, and then each row of operators that all of them are followed by.
---@return tvm.Value[][]
local function common_steps(layers, flow)
  local steps = { layers }
  while true do
    local branches, users = steps[#steps], {}
    local kind = kind_of_step(branches[1], flow)
    for position, branch in ipairs(branches) do
      if not kind or kind_of_step(branch, flow) ~= kind then return steps end
      users[position] = flow.users[branch][1]
    end
    steps[#steps + 1] = users
  end
end

---A quarter fewer vectors pays for the slices. Layers that fill their own are as fast apart.
local function is_faster(layers)
  local apart, channels = 0, 0
  for _, layer in ipairs(layers) do
    apart, channels = apart + packing.round_up(channels_of(layer)), channels + channels_of(layer)
  end
  return 4 * packing.round_up(channels) <= 3 * apart
end

---The constant operands in one position of the branches' calls, as one.
local function joined_constant(calls, position)
  local vectors, is_shared = {}, true
  for number, call in ipairs(calls) do
    local constant = call.args[position]
    local count = extents.count(constant.shape)
    is_shared = is_shared and count == 1 and rawequal(constant, calls[1].args[position])
    vectors[number] = make.call("broadcast_to", { rearrange.reshape(constant, { count }) },
      { shape = { channels_of(call) } })
  end
  return is_shared and calls[1].args[position] or make.call("concatenate", vectors)
end

local function name_of(calls)
  local names = {}
  for _, call in ipairs(calls) do names[#names + 1] = call.name ~= "" and call.name or nil end
  return table.concat(names, ", ")
end

local function combined(steps, data)
  local layers = steps[1]
  local weight = make.call("concatenate", lists.map(layers, function(call) return call.args[2] end))
  local result = make.call(layers[1].op, { data, weight }, layers[1].attrs, name_of(layers))
  for number = 2, #steps do
    local calls, args = steps[number], {}
    for position, arg in ipairs(calls[1].args) do
      args[position] = make.is_constant(arg) and joined_constant(calls, position) or result
    end
    result = make.call(calls[1].op, args, signature.of(calls[1]).attrs)
  end
  return result
end

local function combine(func)
  local flow, first_of, replacements = graph.dataflow(func), {}, {}
  for _, layers in ipairs(find_sets(flow)) do
    if is_faster(layers) then first_of[layers[1]] = common_steps(layers, flow) end
  end
  if not next(first_of) then return func end
  return graph.rewrite(func, function(value, args)
    local steps = first_of[value]
    if steps then
      local whole, begin = combined(steps, args[1]), 0
      for _, branch in ipairs(steps[#steps]) do
        local range = { axis = -1, begin = begin, length = channels_of(branch) }
        replacements[branch], begin = make.call("narrow", { whole }, range), begin + range.length
      end
    end
    return replacements[value]
  end)
end

---@return tvm.Pass
return function() return graph.pass("CombineParallelLayers", combine) end
