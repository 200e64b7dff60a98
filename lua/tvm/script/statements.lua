-- From a script's statements to steps of its outline.

local expressions = require("tvm.script.expressions")
local loops = require("tvm.script.loops")
local tensors = require("tvm.script.tensors")
local tir = require("tvm.tir")
local values = require("tvm.script.values")
local variables = require("tvm.script.variables")

local statements = {}

---@type table<string, fun(unit: tvm.Outline, statement: tvm.Syntax, translate: function)>
local translators = { While = loops.While, For = loops.For, ForIn = loops.ForIn }

---Whether control never reaches the end of the block.
---@param block tvm.Syntax[]?
---@return boolean
function statements.always_exits(block)
  local last = block and block[#block]
  if not last then return false end
  if last.tag == "Do" then return statements.always_exits(last.body) end
  if last.tag ~= "If" then return last.tag == "Return" or last.tag == "Break" end
  return statements.always_exits(last.if_true) and statements.always_exits(last.if_false)
end

local function choose(unit, condition, fill_true, fill_false)
  local truth = values.truth(expressions.value(unit, condition))
  local known = tir.constant_value(truth)
  if known then return (known == 1 and fill_true or fill_false)() end
  unit:branch(truth, fill_true, fill_false)
end

---@param unit tvm.Outline
---@param block tvm.Syntax[]
---@param first? integer The position to start from.
function statements.translate(unit, block, first)
  for position = first or 1, #block do
    local statement = block[position]
    local function translate_rest() statements.translate(unit, block, position + 1) end
    unit.line = statement.line
    -- What follows a guard clause is its other branch, where its condition is known to be false.
    if statement.tag == "If" and not statement.if_false
      and statements.always_exits(statement.if_true) then
      return choose(unit, statement.condition,
        function() statements.translate(unit, statement.if_true) end, translate_rest)
    end
    translators[statement.tag](unit, statement, statements.translate)
    if statement.may_exit and position < #block then
      return unit:branch(unit:read(unit.call.flags[#unit.call.flags]), translate_rest)
    end
  end
end

function translators.Do(unit, statement) statements.translate(unit, statement.body) end

function translators.If(unit, statement)
  choose(unit, statement.condition, function() statements.translate(unit, statement.if_true) end,
    function() statements.translate(unit, statement.if_false or {}) end)
end

function translators.Evaluate(unit, statement) expressions.value(unit, statement.call) end

function translators.Local(unit, statement)
  unit.array_name = statement.variables[1].name
  local results = expressions.list(unit, statement.values)
  for i, declaration in ipairs(statement.variables) do
    variables.declare(unit, declaration, results[i] or values.NIL)
  end
end

function translators.LocalFunction(unit, statement)
  variables.declare(unit, statement.variable, expressions.value(unit, statement.value))
end

function translators.Break(unit) unit:write(unit.call.flags[#unit.call.flags], false) end

function translators.Return(unit, statement)
  unit.call.give(expressions.list(unit, statement.values))
  for _, flag in ipairs(unit.call.flags) do unit:write(flag, false) end
end

---- Assignment ----

local OPERATORS = { ["+"] = "+", ["-"] = "+", ["*"] = "*" }
local EXTREMES = { ["math.min"] = "min", ["math.max"] = "max" }

---The operator of `a + b`, `a * b` or `math.min(a, b)`, and the operands that it may accumulate.
local function accumulation(unit, syntax)
  if syntax.tag == "Binary" then
    return OPERATORS[syntax.op], { syntax.a, syntax.op ~= "-" and syntax.b or nil }
  end
  local callee = syntax.tag == "Call" and syntax.target
  if not callee or (callee.tag == "Field" and callee.target or callee).tag ~= "Name" then return end
  return EXTREMES[expressions.value(unit, callee).name], syntax.arguments
end

---Finds `total` in `total + x - y`: the name, and the operator that joins it to all the rest.
local function find_accumulator(unit, syntax, declaration, wanted)
  if syntax.tag == "Parenthesized" then
    return find_accumulator(unit, syntax.inner, declaration, wanted)
  end
  if syntax.declaration == declaration then return syntax, wanted end
  local operator, operands = accumulation(unit, syntax)
  if not operands or not operator or operator ~= (wanted or operator) then return end
  for _, operand in ipairs(operands) do
    local name = find_accumulator(unit, operand, declaration, operator)
    if name then return name, operator end
  end
end

---Evaluates what a target needs, and returns the function that assigns to it.
local function prepare(unit, target, source)
  if target.declaration then
    local cell, name, operator = unit.call.scope[target.declaration].cell, nil, nil
    if source then name, operator = find_accumulator(unit, source, target.declaration) end
    if name then unit.reductions[name] = operator end
    return function(value) variables.assign(unit, cell, value, operator) end
  end
  local container = expressions.value(unit, target.target)
  if container.type == "table" or target.tag == "Field" then
    unit:refuse("only a local or a tensor's element can be assigned; for an array that changes, "
      .. "use allocate")
  end
  local place = tensors.select(unit, container, { expressions.value(unit, target.keys[1]) })
  return function(value) tensors.write(unit, place, value) end
end

function translators.Assign(unit, statement)
  local assigners = {}
  for i, target in ipairs(statement.targets) do
    assigners[i] = prepare(unit, target, statement.values[i])
  end
  local results = expressions.list(unit, statement.values)
  unit.line = statement.line
  for i = #assigners, 1, -1 do assigners[i](results[i] or values.NIL) end
end

return statements
