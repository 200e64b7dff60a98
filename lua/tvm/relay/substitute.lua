-- Replace values of a function by others that were made from its values.
--
-- The choice goes from the outputs up, and is made only for values that are still needed. So the
-- largest of nested choices wins, and each is made on the function as it stands.

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")

local substitute = {}

local function type_text(value)
  if not make.is_tensor(value) then return value.type and tostring(value.type) or "no type" end
  return value.dtype .. " " .. shapes.text(value.shape)
end

---Raise unless the new value has the type of the old.
---@param caller string
---@param old tvm.Value
---@param new any
function substitute.check(caller, old, new)
  local is_value = make.is_tensor(new) or make.is_tuple(new) or ir.kind(new) == "Builtin"
  local is_same = make.is_tensor(old) and make.is_tensor(new) and old.dtype == new.dtype
    and extents.same_shape(old.shape, new.shape)
  if is_same or is_value and ir.structural_equal(old.type, new.type) then return end
  local label = ir.kind(old) == "GraphCall" and type(old.op) == "string" and old.op or ir.kind(old)
  errors.raise("%s: the replacement of %s must be %s, not %s", caller, label, type_text(old),
    is_value and type_text(new) or errors.describe(new))
end

local function fields_of(value) return ir.kind(value) == "Tuple" and value.fields end

---@return table<tvm.Value, table> plans For each value that is needed, the values that make it.
---@return integer count Of the replacements.
local function plan(caller, flow, choose)
  local plans, is_needed, count = {}, {}, 0
  local function is_old(value) return flow.args[value] ~= nil end
  for _, output in ipairs(flow.outputs) do is_needed[output] = true end
  for position = #flow.order, 1, -1 do
    local value = flow.order[position]
    if is_needed[value] then
      local new = choose(value, flow) or value
      if rawequal(new, value) then
        plans[value] = true
      else
        substitute.check(caller, value, new)
        local order, args = graph.order(fields_of(new) or { new }, is_old)
        plans[value], count = { new = new, order = order, args = args }, count + 1
        for _, part in ipairs(order) do is_needed[part] = true end
      end
      local is_kept = plans[value] == true or plans[value].args[value]
      for _, arg in ipairs(is_kept and flow.args[value] or {}) do is_needed[arg] = true end
    end
  end
  return plans, count
end

---A replacement may hold the value that it replaces, which then stays as it is.
local function build(caller, value, chosen, flow, rebuilt)
  local own, has_control = {}, false
  for _, part in ipairs(chosen.order) do
    if rawequal(part, value) then
      own[part] = graph.with_args(value, graph.look_up(flow.args[value], rebuilt))
    elseif flow.args[part] then
      own[part] = rebuilt[part]
        or errors.raise("%s: a replacement uses a value that is computed after it", caller)
    else
      own[part] = graph.with_args(part, graph.look_up(chosen.args[part], own))
      has_control = has_control or graph.is_control(part)
    end
  end
  local fields = fields_of(chosen.new)
  return fields and make.tuple(graph.look_up(fields, own)) or own[chosen.new], has_control
end

---@param caller string For messages.
---@param func tvm.Function
---@param choose fun(value: tvm.Value, flow: tvm.Dataflow): tvm.Value? One of the same type.
---@return tvm.Function func The very same if nothing was replaced.
function substitute.values(caller, func, choose)
  local flow = graph.dataflow(func)
  local plans, count = plan(caller, flow, choose)
  if count == 0 then return func end
  local rebuilt, attrs = {}, func.attrs
  for _, value in ipairs(flow.order) do
    local own = plans[value]
    if own == true then
      rebuilt[value] = graph.with_args(value, graph.look_up(flow.args[value], rebuilt))
    elseif own then
      local has_control
      rebuilt[value], has_control = build(caller, value, own, flow, rebuilt)
      attrs.has_control = attrs.has_control or has_control or nil
    end
  end
  return graph.with_outputs(func:with({ attrs = attrs }), flow,
    graph.look_up(flow.outputs, rebuilt))
end

return substitute
