-- Compute what depends only on constants.
--
--   before:  dense(x, transpose(const(w)) * const(s))
--   after:   dense(x, const(v))
--
-- A result much larger than its inputs (a broadcast, a full) is cheaper to compute than to store,
-- and stays a call. A tensor that only served to compute others is released at once.
-- A call that fails in the body of a branch or a loop stays too, and fails only if that runs.

local evaluate = require("tvm.relay.evaluate")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local packing = require("tvm.schedule.packing")

local MOST_ELEMENTS_GAINED = 4096

local function count_elements(values)
  local count = 0
  for _, value in ipairs(values) do
    count = count + extents.count(value.shape)
  end
  return count
end

local function is_worth_storing(call, args)
  if ir.kind(call) == "Item" then return true end
  if call.op == packing.UNPACK then return false end
  return count_elements(make.items(call)) <= count_elements(args) + MOST_ELEMENTS_GAINED
end

---The calls to fold. A weight's preparation is always among them, and so is all that it needs.
local function choose(flow)
  local is_needed, is_folded = {}, {}
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    if make.is_constant(value) then
      local is_preparation = ir.kind(value) == "GraphCall" and packing.is_preparation[value.op]
      is_needed[value] = is_needed[value] or is_preparation
      for _, arg in ipairs(flow.args[value]) do
        is_needed[arg] = is_needed[arg] or is_needed[value]
      end
    end
  end
  for _, value in ipairs(flow.order) do
    local args = flow.args[value]
    local can_fold = ir.kind(value) ~= "Constant" and make.is_constant(value)
    for _, arg in ipairs(args) do
      can_fold = can_fold and (is_folded[arg] or ir.kind(arg) == "Constant")
    end
    is_folded[value] = can_fold and (is_needed[value] or is_worth_storing(value, args))
  end
  return is_folded
end

local function is_kept(value, flow, is_folded)
  for _, user in ipairs(flow.users[value]) do
    if not is_folded[user] then return true end
  end
  return flow.is_output[value]
end

---Nil if it is left for a run.
local function try_to_evaluate(value, args, tensors, is_body)
  for _, arg in ipairs(args) do
    if not tensors[arg] then return nil end
  end
  local ok, result = pcall(evaluate, value, graph.look_up(args, tensors))
  if not (ok or is_body) then error(result, 0) end
  return ok and result or nil
end

local function fold_constants(func)
  local flow = graph.dataflow(func)
  local is_folded, is_body = choose(flow), func.attrs.free_sizes ~= nil
  local tensors, rewritten = {}, {}
  for _, value in ipairs(flow.order) do
    local args = flow.args[value]
    tensors[value] = is_folded[value] and try_to_evaluate(value, args, tensors, is_body) or nil
    if tensors[value] then
      local is_stored = is_kept(value, flow, is_folded)
      rewritten[value] = is_stored and make.const(tensors[value], value.dtype) or nil
      for _, arg in ipairs(args) do
        local users = flow.users[arg]
        if tensors[arg] and not rewritten[arg] and rawequal(users[#users], value) then
          -- The results of a tuple's call may be shared by several items.
          if make.is_tensor(arg) and ir.kind(arg) ~= "Item" then tensors[arg]:free() end
          tensors[arg] = nil
        end
      end
    else
      for _, arg in ipairs(is_folded[value] and args or {}) do
        rewritten[arg] = rewritten[arg] or make.const(tensors[arg], arg.dtype)
      end
      tensors[value] = ir.kind(value) == "Constant" and value.data or nil
      rewritten[value] = graph.with_args(value, graph.look_up(args, rewritten))
    end
  end
  return graph.with_outputs(func, flow, graph.look_up(flow.outputs, rewritten))
end

---@return tvm.Pass
return function() return graph.pass("FoldConstant", fold_constants) end
