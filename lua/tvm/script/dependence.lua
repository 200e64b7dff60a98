-- Whether the trips of a loop are independent: no two touch one element, unless both only read
-- it, both add to it atomically, or both accumulate into it with one operator.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local outline = require("tvm.script.outline")
local tir = require("tvm.tir")

local dependence = {}

---@class tvm.ScriptAccess
---@field step tvm.ScriptStep
---@field facts tvm.Expr[] All that hold there.
---@field ranges tvm.Expr[] Those of them that come from the loops in the loop, and itself.

---@class tvm.ScriptDependence
---@field defined table<tvm.Expr, true> The loop's variable, and those defined inside it.
---@field reductions { buffer: tvm.Node, operator: string }[]
---@field conflict? tvm.ScriptStep[] A step that writes, and one that may meet it.

local function survey(loop, facts)
  local defined, is_private, ranges_of = { [loop.var] = true }, {}, {}
  local buffers, accesses = {}, {}
  for _, range in ipairs(loop.range) do ranges_of[range] = true end
  outline.walk(loop.body, outline.joined(facts, loop.range), function(step, known)
    if step.var then defined[step.var] = true end
    for _, range in ipairs(step.range or {}) do ranges_of[range] = true end
    if step.kind == "allocate" then is_private[step.buffer] = true end
    if not step.buffer or is_private[step.buffer] then return end
    if not accesses[step.buffer] then
      buffers[#buffers + 1], accesses[step.buffer] = step.buffer, {}
    end
    local ranges = {}
    for _, fact in ipairs(known) do ranges[#ranges + 1] = ranges_of[fact] and fact or nil end
    table.insert(accesses[step.buffer],
      { step = step, facts = outline.joined(known, {}), ranges = ranges })
  end)
  return defined, buffers, accesses
end

---The usual case: along some axis both have one index, which moves with the loop alone.
local function share_moving_index(loop, defined, a, b)
  for axis, index in ipairs(a.step.indices) do
    if ir.structural_equal(index, b.step.indices[axis]) then
      local base, stride = arith.split_linear(index, loop.var)
      local moves = math.type(stride) and stride ~= 0
      if moves and base and not outline.mentions_any(base, defined) then return true end
    end
  end
  return false
end

local function substitute_all(list, replacements)
  local results = {}
  for i, item in ipairs(list) do results[i] = ir.substitute(item, replacements) end
  return results
end

local function size(name) return ir.make("Var", { name = name, role = "size", dtype = "int64" }) end

---Sizes for the integers that the ranges show not to be negative. An index that is in range has
---not wrapped, which the prover takes for granted only of sizes.
local function as_sizes(ranges)
  local vars, facts, replacements = ir.collect(tir.all(table.unpack(ranges)), "Var"), {}, {}
  for _, var in ipairs(vars) do
    if var.dtype == "int64" then facts[#facts + 1] = var:gt(-(1 << 60)) & var:lt(1 << 60) end
  end
  facts = outline.joined(facts, ranges)
  for _, var in ipairs(vars) do
    if var.dtype == "int64" and var.role ~= "size" and arith.prove(var:ge(0), facts) then
      replacements[var] = size(var.name)
    end
  end
  return replacements
end

local function some_differs(gaps, facts)
  for _, gap in ipairs(gaps) do
    gap = tir.convert(arith.simplify(gap))
    if arith.prove(gap:ne(0), facts) or arith.prove(gap:gt(0), facts)
      or arith.prove(gap:lt(0), facts) then
      return true
    end
  end
  return arith.prove(tir.logical_not(tir.all(table.unpack(facts))))
end

---Whether `b`, in any later trip, keeps clear of `a`.
local function is_clear_later(loop, defined, a, b)
  local later, gaps = {}, {}
  for var in pairs(defined) do later[var] = outline.var(var.name, var.dtype) end
  later[loop.var] = loop.var + size("distance") + 1
  for axis, index in ipairs(substitute_all(b.step.indices, later)) do
    gaps[axis] = index - a.step.indices[axis]
  end
  local ranges = outline.joined(a.ranges, substitute_all(b.ranges, later))
  local facts = outline.joined(a.facts, substitute_all(b.facts, later))
  local sizes = as_sizes(ranges)
  return some_differs(substitute_all(gaps, sizes), substitute_all(facts, sizes))
end

local function are_apart(loop, defined, a, b)
  if a.step.kind == "atomic_add" and b.step.kind == "atomic_add" then return true end
  if share_moving_index(loop, defined, a, b) then return true end
  return is_clear_later(loop, defined, a, b) and (a == b or is_clear_later(loop, defined, b, a))
end

local function find_conflict(loop, defined, accesses)
  local on_one_line
  for _, a in ipairs(accesses) do
    for _, b in ipairs(a.step.kind ~= "read" and accesses or {}) do
      local both_accumulate = a.step.reduction and a.step.reduction == b.step.reduction
      if not both_accumulate and not are_apart(loop, defined, a, b) then
        if a.step.line ~= b.step.line then return { a.step, b.step } end
        on_one_line = on_one_line or { a.step, b.step }
      end
    end
  end
  return on_one_line
end

local function common_reduction(accesses)
  local operator = accesses[1].step.reduction
  for _, access in ipairs(accesses) do
    if access.step.reduction ~= operator then return nil end
  end
  return operator
end

---@param loop tvm.ScriptStep
---@param facts tvm.Expr[] That hold around it.
---@return tvm.ScriptDependence
function dependence.analyze(loop, facts)
  local defined, buffers, accesses = survey(loop, facts)
  local result = { defined = defined, reductions = {} }
  for _, buffer in ipairs(buffers) do
    local operator = common_reduction(accesses[buffer])
    if operator then
      table.insert(result.reductions, { buffer = buffer, operator = operator })
    else
      result.conflict = result.conflict or find_conflict(loop, defined, accesses[buffer])
    end
  end
  return result
end

return dependence
