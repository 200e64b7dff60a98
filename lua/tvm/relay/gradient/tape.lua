-- The parts of a program that keeps a tape: lifted types and values, and the tape's entries.
--
-- A lifted float tensor is a pair of itself and a reference to its gradient. The tape is a
-- reference to a function, which passes the gradients back through all that has run so far.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local gradient = require("tvm.relay.gradient")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")
local replay = require("tvm.relay.gradient.replay")
local rules = require("tvm.relay.gradient.rules")
local scope = require("tvm.relay.scope")
local types = require("tvm.relay.language.types")

local tape = { TYPE = types.ref(types.func({}, types.UNIT)) }

---@param node any A type.
---@return boolean
function tape.is_float(node) return types.extents(node) ~= nil and dtypes.is_float(node.dtype) end

---@param node tvm.Node
---@param suffix string Of the lifted data types.
---@return tvm.Node
function tape.lifted_type(node, suffix)
  return types.rewrite(node, function(part)
    local kind = ir.kind(part)
    if tape.is_float(part) then return types.tuple({ part, types.ref(part) }) end
    if kind == "TypeCall" then return part:with({ symbol = part.symbol .. suffix }) end
    if kind == "FuncType" then
      return part:with({ params = lists.join(part.params, { tape.TYPE }) })
    end
    if kind == "OpenType" and dtypes.is_float(part.dtype) then
      errors.raise("cannot differentiate a program with sequences or optionals of floats")
    end
  end)
end

---Lets in order, which an expression then ends.
---@class tvm.Lets
local Lets = {}
Lets.__index = Lets

---@return tvm.Lets
function tape.lets() return setmetatable({}, Lets) end

---@param value tvm.Value|tvm.Function
---@param var? tvm.Node A variable or a type.
---@return tvm.Value var
function Lets:bind(value, var)
  if ir.kind(var) ~= "GraphVar" then var = make.var_of_type("t", var or types.INCOMPLETE) end
  self[#self + 1] = { var = var, value = value }
  return var --[[@as tvm.Value]]
end

---@param body tvm.Value
---@return tvm.Value
function Lets:finish(body)
  for position = #self, 1, -1 do
    body = relay.Let(self[position].var, self[position].value, body)
  end
  return body
end

---@param value tvm.Node A variable that is one tensor.
---@return tvm.Value lifted With a gradient of zero.
function Lets:lift(value)
  if not tape.is_float(value.type) then return value --[[@as tvm.Value]] end
  local zeros = (make.is_tensor(value) and rules or relay --[[@as any]]).zeros_like(value)
  local sum_type = types.ref(value.type)
  local sum = self:bind(relay.RefCreate(zeros), sum_type)
  return self:bind(relay.tuple({ value, sum }), types.tuple({ value.type, sum_type }))
end

---@param lifted tvm.Value A variable that is one lifted tensor.
---@return tvm.Value value
---@return tvm.Value? sum The reference to its gradient, if it holds floats.
function Lets:open(lifted)
  if not make.is_tuple(lifted) then return lifted end
  local value_type, sum_type = table.unpack(lifted.type.fields)
  return self:bind(relay.item(lifted, 0), value_type), self:bind(relay.item(lifted, 1), sum_type)
end

---@param sum tvm.Value
---@return tvm.Value
function Lets:read(sum) return self:bind(relay.RefRead(sum), sum.type.value) end

---@param sum tvm.Value
---@param part tvm.Value
function Lets:accumulate(sum, part) self:bind(relay.RefWrite(sum, self:read(sum) + part)) end

---A call of a plain graph, with a variable for each of its results.
---@param func tvm.Function
---@param args tvm.Value[]
---@param result_types tvm.Node[]
---@return tvm.Value[]
function Lets:call(func, args, result_types)
  local call = relay.Call(func, args)
  if not make.is_tuple(func.body) then return { self:bind(call, result_types[1]) } end
  local whole, items = self:bind(call, types.tuple(result_types)), {}
  for position, own in ipairs(result_types) do
    items[position] = self:bind(relay.item(whole, position - 1), own)
  end
  return items
end

---From a graph's arguments and the gradients of its float results, those of its float arguments.
---@return tvm.Function? backward Nil if all are zero.
---@return integer[] positions Of the arguments that it gives gradients for.
local function backward_of(func)
  local params, inputs, heads, places = {}, {}, {}, {}
  local function add_param(param_type)
    params[#params + 1] = make.var_of_type("input" .. #params, param_type)
    return params[#params]
  end
  for position, param in ipairs(func.params) do
    add_param(param.type)
    if tape.is_float(param.type) then
      inputs[#inputs + 1], places[#places + 1] = params[position], position
    end
  end
  local outputs = replay.body(func, lists.join(params))
  for position, output in ipairs(outputs) do
    if tape.is_float(output.type) then
      local own = output.type --[[@as tvm.Node]]
      local head = add_param(types.without_sizes(own, function(size) return size.origin end))
      if not make.is_tensor(head) then
        errors.raise("cannot differentiate a program that passes on a tensor whose size depends "
          .. "on data")
      end
      heads[position] = head
    end
  end
  local found, results, positions = gradient.backward(outputs, heads, inputs), {}, {}
  for number, position in ipairs(places) do
    if found[number] then
      results[#results + 1], positions[#positions + 1] = found[number], position
    end
  end
  return results[1] and scope.func(params, make.tuple(results)), positions
end

---Call a plain graph on lifted values, and put the way back through it on the tape.
---@param func tvm.Function
---@param args tvm.Value[]
---@param result_types tvm.Node[]
---@param tape_var tvm.Value
---@return tvm.Value[] results Lifted.
function Lets:record(func, args, result_types, tape_var)
  local values, sums, has_floats = {}, {}, false
  for position, arg in ipairs(args) do
    values[position], sums[position] = self:open(arg)
    has_floats = has_floats or sums[position] ~= nil
  end
  local results =
    lists.map(self:call(func, values, result_types), function(y) return self:lift(y) end)
  if not has_floats then return results end
  local backward, positions = backward_of(func)
  if not backward then return results end
  local earlier, entry, heads = self:read(tape_var), tape.lets(), {}
  for _, result in ipairs(results) do
    local _, sum = entry:open(result)
    heads[#heads + 1] = sum and entry:read(sum)
  end
  local parts = entry:call(backward, lists.join(values, heads),
    lists.map(positions, function(position) return values[position].type end))
  for number, position in ipairs(positions) do entry:accumulate(sums[position], parts[number]) end
  self:bind(relay.RefWrite(tape_var, relay.func({}, entry:finish(earlier()))))
  return results
end

return tape
