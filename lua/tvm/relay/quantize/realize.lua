-- Give the chosen layers their quantised forms, and make bytes as early as no result changes.
--
--   before:  conv2d(max_pool2d(concatenate(a, b)), w)
--   after:   on_bytes(max_pool2d(concatenate(encode(a), encode(b))), w)

local forms = require("tvm.relay.quantize.forms")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")

local MOST_MOVES_PASSED = 8

---How many of a call's first arguments may be rounded in place of its result.
local function rounded_arguments(call)
  local op = quantized.op_of(call)
  if op == "concatenate" then return #call.args end
  local is_move = op and call.args[1]
    and (op:find("^nn%.max_pool%dd$") or quantized.only_moves(call))
  return is_move and 1 or 0
end

local function encode_early(value, coding, state, depth)
  local count, flow = depth > 0 and rounded_arguments(value) or 0, state.flow
  if count == 0 then return forms.encode(state.floats[value], coding) end
  local args = graph.look_up(flow.args[value], state.floats)
  for position = 1, count do
    local arg = flow.args[value][position]
    args[position] = encode_early(arg, coding, state, flow:has_one_user(arg) and depth - 1 or 0)
  end
  return graph.with_args(value, args)
end

local function is_needed_as_float(point, plan, is_chosen)
  for _, user in ipairs(plan.flow.users[point.value]) do
    if not is_chosen[plan.layer_at[user]] then return not forms.is_shared(point, is_chosen) end
  end
  return plan.flow.is_output[point.value]
end

---@param plan tvm.QuantizePlan
---@param is_chosen table<tvm.QuantizedLayer, boolean>
---@param steps table<tvm.BytePoint, tvm.ByteSteps>
---@param dtype string Of the bytes.
---@return tvm.Function
return function(plan, is_chosen, steps, dtype)
  local state, bytes, codings = { flow = plan.flow, floats = {} }, {}, {}
  local function encode(point)
    if steps[point].is_dynamic then
      codings[point] = forms.coding_by_rows(state.floats[point.value], dtype)
      bytes[point] = forms.encode(state.floats[point.value], codings[point])
      return
    end
    local zero = steps[point].zero - (dtype == "int8" and 128 or 0)
    codings[point] = { scale = make.const(steps[point].scale), zero = make.const(zero, dtype) }
    local depth = is_needed_as_float(point, plan, is_chosen) and 0 or MOST_MOVES_PASSED
    bytes[point] = encode_early(point.value, codings[point], state, depth)
  end
  return graph.rewrite(plan.func, function(value, args)
    local layer, point = plan.layer_at[value], plan.point_at[value]
    if not is_chosen[layer] then
      state.floats[value] = graph.with_args(value, args)
    elseif layer.point then
      state.floats[value] = forms.on_bytes(layer, bytes[layer.point], codings[layer.point])
    else
      state.floats[value] = forms.on_floats(layer, args)
    end
    if point then encode(point) end
    if point and forms.is_shared(point, is_chosen) then
      state.floats[value] = forms.decode(bytes[point], codings[point])
    end
    return state.floats[value]
  end)
end
