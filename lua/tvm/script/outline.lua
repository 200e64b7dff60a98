-- The outline of a script: typed steps in order, between its syntax and its loops.
--
-- Every read of memory is a step that names its result. Expressions are therefore pure: they can
-- move, and what is known of one stays true.
--
--   local x = p[i] + 1     check { index = i, extent = #p }
--                          read  { var = p_1, buffer = p, indices = { i } }
--                          let   { var = x, value = p_1 + 1 }

local grammar = require("tvm.script.grammar")
local ir = require("tvm.ir")
local tir = require("tvm.tir")

local outline = {}

---| kind | fields |
---|---|---|
---| let | var, value |
---| read | var, buffer, indices, reduction? |
---| write, atomic_add | value, buffer, indices, reduction? |
---| allocate | buffer |
---| check | index, extent, message, guards: the index is in range if all the guards hold |
---| assert | condition, message |
---| assume | condition: it is known to hold |
---| if | condition, if_true, if_false |
---| while | flag, body: repeats while that buffer holds true |
---| loop | var, trips, body, range, is_parallel: var counts from 0, and `range` lists facts |
---@class tvm.ScriptStep
---@field kind string
---@field line integer
---@field [string] any

---An outline that is being written.
---@class tvm.Outline
---@field source_name string
---@field steps tvm.ScriptStep[] Of the innermost open block.
---@field line integer Of the syntax in hand.
---@field defined table<tvm.Expr, true> The variables that its steps define.
---@field [string] any What translation keeps as it goes.
local Outline = {}
Outline.__index = Outline

---@param source_name string
---@return tvm.Outline
function outline.new(source_name)
  return setmetatable({ source_name = source_name, steps = {}, line = 1, defined = {} }, Outline)
end

---@param name string
---@param dtype? string int64 by default.
---@return tvm.Expr
function outline.var(name, dtype)
  return ir.make("Var", { name = name, dtype = dtype or "int64" })
end

---@param name string
---@param dtype string
---@param shape (integer|tvm.Expr)[]
---@return tvm.Node
function outline.local_buffer(name, dtype, shape)
  return ir.make("Buffer", { name = name, dtype = dtype, shape = shape, scope = "local" })
end

---A variable for a step to define.
---@param name string
---@param dtype? string
---@return tvm.Expr
function Outline:new_var(name, dtype)
  local var = outline.var(name, dtype)
  self.defined[var] = true
  return var
end

---Raise an error at the line in hand.
---@param format string
---@param ... any
function Outline:refuse(format, ...) grammar.refuse(self.source_name, self.line, format, ...) end

---@param text string
---@return string message For a failure at run time, at the line in hand.
function Outline:message(text) return ("%s:%d: %s"):format(self.source_name, self.line, text) end

---@param step table
function Outline:add(step)
  step.line = step.line or self.line
  self.steps[#self.steps + 1] = step
end

---Collect the steps that `fill` adds in a block of their own.
---@param fill fun(): any
---@return tvm.ScriptStep[] steps
---@return any result Of `fill`.
function Outline:block(fill)
  local outer, inner = self.steps, {}
  self.steps = inner
  local result = fill()
  self.steps = outer
  return inner, result
end

---@param condition tvm.Expr
---@param fill_true fun()
---@param fill_false? fun()
function Outline:branch(condition, fill_true, fill_false)
  local if_true = self:block(fill_true)
  local if_false = fill_false and self:block(fill_false) or {}
  self:add({ kind = "if", condition = condition, if_true = if_true, if_false = if_false })
end

---@param name string
---@param value tvm.Expr
---@return tvm.Expr
function Outline:let(name, value)
  if tir.constant_value(value) or ir.kind(value) == "Var" then return value end
  local var = self:new_var(name, value.dtype)
  self:add({ kind = "let", var = var, value = value })
  return var
end

---@param buffer tvm.Node
---@param indices? tvm.Expr[]
---@param reduction? string The operator, if this is the read in `total = total + x`.
---@return tvm.Expr
function Outline:read(buffer, indices, reduction)
  local var = self:new_var(buffer.name, buffer.dtype)
  self:add({
    kind = "read", var = var, buffer = buffer, indices = indices or {}, reduction = reduction,
  })
  return var
end

---@param buffer tvm.Node
---@param value tvm.Operand
---@param indices? tvm.Expr[]
---@param reduction? string
function Outline:write(buffer, value, indices, reduction)
  self:add({
    kind = "write", buffer = buffer, value = tir.convert(value, buffer.dtype),
    indices = indices or {}, reduction = reduction,
  })
end

---Memory for one value, which lasts to the end of the block.
---@param name string
---@param first tvm.Expr
---@return tvm.Node buffer
function Outline:register(name, first)
  local buffer = outline.local_buffer(name, first.dtype, {})
  self:add({ kind = "allocate", buffer = buffer })
  self:write(buffer, first)
  return buffer
end

---@param condition tvm.Expr
---@param text string
function Outline:assert(condition, text)
  if tir.constant_value(condition) == 1 then return end
  self:add({ kind = "assert", condition = condition, message = self:message(text) })
end

---@param first any[]
---@param second any[]
---@return any[]
function outline.joined(first, second)
  return table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
end

---The blocks directly inside a step, each with the conditions that hold in it.
---@param step tvm.ScriptStep
---@return table<string, tvm.Expr[]> facts By the name of the block's field.
function outline.facts_inside(step)
  if step.kind ~= "if" then return { body = step.body and (step.range or {}) } end
  return { if_true = { step.condition }, if_false = { tir.logical_not(step.condition) } }
end

local BLOCK_FIELDS = { "body", "if_true", "if_false" }

---Visit each step, before those inside it, with the conditions that hold on reaching it. The list
---of them is reused, so copy it to keep it.
---@param steps tvm.ScriptStep[]
---@param facts tvm.Expr[]
---@param visit fun(step: tvm.ScriptStep, facts: tvm.Expr[])
function outline.walk(steps, facts, visit)
  facts = outline.joined(facts, {})
  for _, step in ipairs(steps) do
    visit(step, facts)
    for _, field in ipairs(BLOCK_FIELDS) do
      if step[field] then
        outline.walk(step[field], outline.joined(facts, outline.facts_inside(step)[field]), visit)
      end
    end
    if step.kind == "assert" or step.kind == "assume" then facts[#facts + 1] = step.condition end
  end
end

---@param expression tvm.Expr|number
---@param variables table<tvm.Expr, any>
---@return boolean
function outline.mentions_any(expression, variables)
  for _, var in ipairs(ir.collect(expression, "Var")) do
    if variables[var] then return true end
  end
  return false
end

return outline
