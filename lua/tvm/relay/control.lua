-- Branches and loops. Their bodies are Lua functions, which may use any value from outside.
--
--   local y = relay.branch(is_large, function() return x / 2 end, function() return x end)
--   local total = relay.loop(true, { zero }, function(sum) return sum:lt(9), { sum + x } end)

local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local known_values = require("tvm.relay.known_values")
local make = require("tvm.relay.make")
local scope = require("tvm.relay.scope")
local shapes = require("tvm.topi.shapes")

local control = {}

---A bool of rank 0.
local function as_condition(caller, condition)
  if type(condition) == "boolean" then return make.const(condition) end
  condition = make.lifted(condition)
  if not (make.is_tensor(condition) and condition.dtype == "bool") then
    local found = make.is_tensor(condition) and condition.dtype or errors.describe(condition)
    errors.raise("%s: the condition must be a bool tensor, not %s", caller, found)
  end
  if #condition.shape == 0 then return condition end
  return make.call("reshape", { condition }, { newshape = {} }, caller)
end

---Nil unless it is known now.
---@return boolean?
local function truth_of(condition)
  local known = known_values.all(condition)
  if known and type(known[1]) == "number" then return known[1] ~= 0 end
  return nil
end

local function results_of(kind, fields, result_forms)
  local types = {}
  for position, form in ipairs(result_forms) do
    types[position] = forms.type(form)
  end
  fields.type = ir.make("TupleType", { fields = types })
  local results = make.items(ir.make(kind, fields))
  for position, result in ipairs(results) do
    local label = #results > 1 and ("%s_%d"):format(fields.name, position - 1) or fields.name
    results[position] = forms.named(result, label)
  end
  return table.unpack(results)
end

---What one of two functions returns. If the condition is known now, only that one is called.
---An extent in which the two differ is a fresh symbol.
---@param condition tvm.Value|boolean One bool.
---@param if_true fun(): tvm.Value, ...
---@param if_false fun(): tvm.Value, ...
---@param name? string
---@return tvm.Value ...
function control.branch(condition, if_true, if_false, name)
  name = name or "branch"
  condition = as_condition(name, condition)
  local truth = truth_of(condition)
  if truth ~= nil then return (truth and if_true or if_false)() end
  local is_outer = scope.open()
  local first, second = make.checked(name, { if_true() }), make.checked(name, { if_false() })
  if #first ~= #second then
    errors.raise("%s: one branch has %d results, and the other %d", name, #first, #second)
  end
  local joined = {}
  for position, value in ipairs(first) do
    joined[position] = forms.join(forms.outside(value, is_outer),
      forms.outside(second[position], is_outer), ("result %d"):format(position))
  end
  local bodies, captures =
    scope.close({ { params = {}, outputs = first }, { params = {}, outputs = second } }, is_outer)
  local args = shapes.join({ condition }, captures)
  return results_of("Branch",
    { args = args, bodies = bodies, capture_count = #captures, name = name }, joined)
end

---@alias tvm.LoopBody fun(...: tvm.Value): tvm.Value|boolean, tvm.Value[], tvm.Value[]?

---Call the body once, on a state of these forms.
---@return tvm.OpenBody body
---@return tvm.Value[] state
---@return tvm.Value[] rows
local function trace(body, state_forms, name)
  local params, named = {}, {}
  for position, form in ipairs(state_forms) do
    local label = ("%s_state%d"):format(name, position - 1)
    params[position] = make.var_of_type(label, forms.type(form))
    named[position] = forms.named(params[position], label)
  end
  local condition, state, rows = body(table.unpack(named))
  state, rows = make.checked(name, state), make.checked(name, rows or {})
  if #state ~= #params then
    errors.raise("%s: the body takes a state of %d values, and gives %d", name, #params, #state)
  end
  local outputs = shapes.join({ as_condition(name, condition) }, state, rows)
  return { params = params, outputs = outputs }, state, rows
end

---Widens the forms to fit the next state too, and says whether any changed.
local function widen(state_forms, state, is_outer)
  local has_changed = false
  for position, form in ipairs(state_forms) do
    local what = ("loop-carried value %d"):format(position)
    state_forms[position] = forms.join(form, forms.outside(state[position], is_outer), what)
    has_changed = has_changed or forms.text(form) ~= forms.text(state_forms[position])
  end
  return has_changed
end

---No tensor can be taken from a container that starts empty, until its form is known. The first
---trip tells that: it has the initial values, so what guards the taking is often constant there.
local function learn_from_first_trip(body, initial, state_forms, is_outer, name)
  for _, form in ipairs(state_forms) do
    if form.is_empty then
      local ok, _, state = pcall(body, table.unpack(initial))
      return ok and #make.checked(name, state) == #initial and widen(state_forms, state, is_outer)
    end
  end
  return false
end

---@return tvm.Value empty The result if the loop makes no trip.
---@return tvm.Form form
local function stack_for(row, is_outer, name)
  if not make.is_tensor(row) then errors.raise("%s: only tensors can be stacked", name) end
  local form = forms.outside(row, is_outer)
  local shape = { 0 } ---@type tvm.Dim[]
  for position, extent in ipairs(form.extents) do
    shape[position + 1] = extent or 0
  end
  form.extents = shapes.join({ false }, form.extents)
  return make.call("full", {}, { shape = shape, dtype = row.dtype, value = 0 }, name), form
end

---While the condition holds, `condition, state, rows = body(table.unpack(state))`. The body is
---called again, with a fresh symbol, if it changes an extent of the state.
---@param condition tvm.Value|boolean For the first trip.
---@param initial tvm.Value[]
---@param body tvm.LoopBody
---@param name? string
---@return tvm.Value ... The last state, and then each row stacked along a new first axis.
function control.loop(condition, initial, body, name)
  name = name or "loop"
  initial = make.checked(name, initial)
  local args = shapes.join({ as_condition(name, condition) }, initial)
  local result_forms, is_outer = {}, scope.open()
  for position, value in ipairs(initial) do
    result_forms[position] = forms.of(value)
  end
  local ok, open, state, rows
  repeat
    ok, open, state, rows = pcall(trace, body, result_forms, name)
    if not (ok or learn_from_first_trip(body, initial, result_forms, is_outer, name)) then
      error(open, 0)
    end
  until ok and not widen(result_forms, state, is_outer)
  local bodies, captures = scope.close({ open }, is_outer)
  for _, row in ipairs(rows) do
    args[#args + 1], result_forms[#result_forms + 1] = stack_for(row, is_outer, name)
  end
  args = shapes.join(args, captures)
  return results_of("Repeat",
    { args = args, bodies = bodies, capture_count = #captures, name = name }, result_forms)
end

return control
