-- Find attention in a graph, however it spells its scale and masks, to make it one kernel.
--
--   transpose(matmul(f(softmax(g(matmul(queries, keys)))), values))
--
-- f and g are any elementwise operators, and the transpose is optional.

local access = require("tvm.relay.access")
local extents = require("tvm.relay.extents")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---With fewer queries the keys are not worth packing, and the scores are small.
local LEAST_QUERIES = 4

local attention = {}

local function is_product(value)
  local known = signature.of(value)
  return known ~= nil and known.op == "matmul" and #known.inputs[1].shape > 1
    and #known.inputs[2].shape > 1
end

local function is_row_softmax(value)
  local known = signature.of(value)
  if not (known and (known.op == "nn.softmax" or known.op == "nn.masked_softmax")) then
    return false
  end
  local positions = shapes.positions(known.attrs.axis, #known.shape)
  return #positions == 1 and positions[1] == #known.shape
end

local function is_private(value, flow, is_member)
  for _, user in ipairs(flow.users[value]) do
    if not is_member[user] then return false end
  end
  return not flow.is_output[value]
end

---The last product, and the operators from the first product up to it.
local function chain_before(last, flow)
  local shape, members, is_member = last.args[1].shape, { last }, { [last] = true }
  local products, softmaxes = 0, 0
  for position, member in ipairs(members) do
    local args = position == 1 and { last.args[1] } or is_product(member) and {} or member.args
    for _, arg in ipairs(args) do
      local is_step = access.of(arg).is_aligned and not access.of(arg).is_reshape
      if (is_step or is_product(arg) or is_row_softmax(arg)) and not is_member[arg]
        and extents.same_shape(arg.shape, shape) and is_private(arg, flow, is_member) then
        members[#members + 1], is_member[arg] = arg, true
        products = products + (is_product(arg) and 1 or 0)
        softmaxes = softmaxes + (is_row_softmax(arg) and 1 or 0)
      end
    end
  end
  return products == 1 and softmaxes == 1 and members or nil
end

---The operators of the attention that a value is the last product of.
---@param value tvm.Value
---@param flow tvm.Dataflow
---@param groups table<tvm.Value, any> Has an entry for each later value that is taken.
---@return tvm.Value[]? members The one that gives the result is last.
function attention.members(value, flow, groups)
  if not is_product(value) or rawequal(value.args[1], value.args[2]) then return nil end
  if extents.count({ value.shape[#value.shape - 1] }) < LEAST_QUERIES then return nil end
  local members = chain_before(value, flow)
  if not members then return nil end
  members[1], members[#members] = members[#members], members[1]
  local user = flow:has_one_user(value) and flow.users[value][1]
  local permutation = user and not groups[user] and rearrange.permutation_of(user)
  if permutation and permutation[#permutation] == #permutation then members[#members + 1] = user end
  return members
end

return attention
