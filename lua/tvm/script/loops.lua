-- A script's loops, as steps of its outline.
--
-- A loop that knows its trips counts them from 0. Any other, and one that a break or a return may
-- leave, repeats while a flag holds; jumping out is clearing the flag, and skipping what follows.
--
--   for i = a, b, 2 do ... end      loop { var = k, trips = (b - a) // 2 + 1 }, with i = a + k * 2

local arith = require("tvm.arith")
local expressions = require("tvm.script.expressions")
local outline = require("tvm.script.outline")
local tir = require("tvm.tir")
local values = require("tvm.script.values")
local variables = require("tvm.script.variables")

local loops = {}

---@alias tvm.ScriptTranslator fun(unit: tvm.Outline, statements: tvm.Syntax[])

---Repeats `fill` until it clears the flag that it is given, which is also the one for `break`.
local function repeat_while(unit, first, fill)
  local flag = unit:register("continues", first)
  table.insert(unit.call.flags, flag)
  local body = unit:block(function() fill(flag) end)
  table.remove(unit.call.flags)
  unit:add({ kind = "while", flag = flag, body = body })
end

---@param unit tvm.Outline
---@param loop tvm.Syntax
---@param translate tvm.ScriptTranslator
function loops.While(unit, loop, translate)
  repeat_while(unit, tir.const(true), function(flag)
    unit:branch(values.truth(expressions.value(unit, loop.condition)),
      function() translate(unit, loop.body) end, function() unit:write(flag, false) end)
  end)
end

---The integers from `first` to `last`, which is included, if `is_entered` holds.
---@class tvm.ScriptSequence
---@field first tvm.Expr
---@field last tvm.Expr
---@field step tvm.Expr
---@field is_entered tvm.Expr

local function is_small(index)
  local lowest, highest = arith.bounds(index)
  return lowest ~= nil and highest ~= nil and lowest > -(1 << 61) and highest < 1 << 61
end

local function ascending(step, if_so, if_not) return tir.if_then_else(step:gt(0), if_so, if_not) end

---The number of the last trip. As a uint64, it cannot overflow.
local function last_trip(sequence)
  local first, last, step = sequence.first, sequence.last, sequence.step
  local distance = ascending(step, last - first, first - last):astype("uint64")
  return (distance // tir.abs(step):astype("uint64")):astype("int64")
end

local function count_trips(sequence)
  local first, last, step = sequence.first, sequence.last, sequence.step
  if sequence.trips then return sequence.trips end
  if not sequence.is_exact or not (is_small(first) and is_small(last) and is_small(step)) then
    return tir.if_then_else(sequence.is_entered, last_trip(sequence) + 1, 0)
  end
  local distance = ascending(step, last - first, first - last)
  return tir.convert(arith.simplify(distance // tir.abs(step) + 1))
end

local function range_of(sequence, index)
  local direction = tir.constant_value(sequence.step)
  if not direction then return {} end
  if direction > 0 then return { index:ge(sequence.first), index:le(sequence.last) } end
  return { index:le(sequence.first), index:ge(sequence.last) }
end

local function run_until_left(unit, sequence, fill_body)
  local counter = unit:register("trip", tir.const(0))
  repeat_while(unit, sequence.is_entered, function(flag)
    local trip = unit:read(counter)
    unit:write(counter, trip + 1)
    local index = unit:let("i", sequence.first + trip * sequence.step)
    for _, fact in ipairs(range_of(sequence, index)) do
      unit:add({ kind = "assume", condition = fact })
    end
    fill_body(index)
    unit:write(flag, unit:read(flag) & trip:ne(last_trip(sequence)))
  end)
end

local function run_through(unit, loop, declaration, sequence, translate)
  local function fill_body(index)
    variables.declare(unit, declaration, values.new("integer", index))
    translate(unit, loop.body)
  end
  if loop.is_left then return run_until_left(unit, sequence, fill_body) end
  local var, trips = unit:new_var(declaration.name), count_trips(sequence)
  local index = sequence.first + var * sequence.step
  unit:add({
    kind = "loop", line = loop.line, var = var, trips = trips, is_parallel = sequence.is_parallel,
    range = outline.joined({ var:ge(0), var:lt(trips) }, range_of(sequence, index)),
    body = unit:block(function() fill_body(index) end),
  })
end

local function run_through_floats(unit, loop, limits, translate)
  local type_name = "number"
  for i = 1, 3 do type_name = values.widest(type_name, limits[i].type) --[[@as string]] end
  local first, last = values.as(limits[1], type_name), values.as(limits[2], type_name)
  local step = values.as(limits[3], type_name)
  local counter = unit:register(loop.variable.name, first)
  repeat_while(unit, ~ascending(step, last:lt(first), first:lt(last)), function(flag)
    local current = unit:read(counter)
    local following = unit:let("following", current + step)
    unit:write(counter, following)
    variables.declare(unit, loop.variable, values.new(type_name, current))
    translate(unit, loop.body)
    unit:write(flag, unit:read(flag) & ascending(step, following:le(last), last:le(following)))
  end)
end

---@param unit tvm.Outline
---@param loop tvm.Syntax
---@param translate tvm.ScriptTranslator
function loops.For(unit, loop, translate)
  local limits = { [3] = values.new("integer", 1) }
  for i, limit in ipairs(loop.limits) do
    limits[i] = values.number(unit, expressions.value(unit, limit), "'for'")
  end
  local first, last, step = limits[1].expr, limits[2].expr, limits[3].expr
  unit:assert(step:ne(0), "'for' step is zero")
  if limits[1].type ~= "integer" or limits[3].type ~= "integer" then
    return run_through_floats(unit, loop, limits, translate)
  end
  local is_exact, is_limited = limits[2].type == "integer", tir.const(true)
  if not is_exact then
    is_limited = ascending(step, last:ge(-2.0 ^ 63), tir.logical_not(last:ge(2.0 ^ 63)))
    last = ascending(step, tir.floor(last):astype("int64"),
      tir.if_then_else(last:eq(last), tir.ceil(last):astype("int64"), math.mininteger))
  end
  run_through(unit, loop, loop.variable, {
    first = first, last = last, step = step, is_exact = is_exact,
    is_entered = tir.all(is_limited, ascending(step, first:le(last), first:ge(last))),
  }, translate)
end

local function iterator_name(unit, loop)
  local call = #loop.iterators == 1 and loop.iterators[1]
  local name = call and call.tag == "Call" and call.target.tag == "Name"
    and not call.target.declaration and call.target.name
  if name ~= "range" and name ~= "parallel" or #loop.variables > 1 then
    unit:refuse("write 'for i in range(n)', 'for i in parallel(n)' or 'for i = a, b'")
  end
  if name == "parallel" and loop.is_left then
    unit:refuse("a break or a return cannot leave a parallel loop; use range")
  end
  return name --[[@as string]]
end

---@param unit tvm.Outline
---@param loop tvm.Syntax
---@param translate tvm.ScriptTranslator
function loops.ForIn(unit, loop, translate)
  local name = iterator_name(unit, loop)
  local arguments, limits = expressions.list(unit, loop.iterators[1].arguments), {}
  if #arguments == 0 or #arguments > 3 then
    unit:refuse("%s takes (stop), (first, stop) or (first, stop, step)", name)
  end
  for i, limit in ipairs(arguments) do limits[i] = values.integer(unit, limit, name) end
  local first, stop = #limits > 1 and limits[1] or tir.const(0), limits[2] or limits[1]
  local step = limits[3] or tir.const(1)
  unit:assert(step:ne(0), name .. "'s step is zero")
  run_through(unit, loop, loop.variables[1], {
    first = first, last = stop - ascending(step, 1, -1), step = step, is_exact = true,
    is_entered = ascending(step, first:lt(stop), first:gt(stop)),
    trips = #limits == 1 and stop or nil, is_parallel = name == "parallel",
  }, translate)
end

return loops
