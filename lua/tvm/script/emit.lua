-- From an outline to loops: checks are reduced, loops scheduled, and steps become statements.

local checks = require("tvm.script.checks")
local ir = require("tvm.ir")
local nest = require("tvm.script.nest")
local outline = require("tvm.script.outline")
local schedule = require("tvm.script.schedule")
local tir = require("tvm.tir")

local emit = {}

---Passes take time in the square of the depth of bindings, so in a longer block each ends after its
---last use.
local LONGEST_NESTED_BLOCK = 100

---@class tvm.ScriptSurroundings
---@field places table<tvm.Node, tvm.ScriptPlace> The copy that stands for a reduction's variable.
---@field is_threaded? boolean
---@field varying? table<tvm.Expr, true> Inside vector code, what may differ between lanes.

local emit_block

local function place_of(step, around)
  return around.places[step.buffer] or { buffer = step.buffer, indices = step.indices }
end

local function only_if(conditions, body)
  if #conditions == 0 then return body end
  return ir.make("If", { condition = tir.all(table.unpack(conditions)), if_true = body })
end

---@type table<string, fun(step: tvm.ScriptStep, around: tvm.ScriptSurroundings): tvm.Node?>
local emitters = {}

function emitters.assume() end

function emitters.assert(step)
  return ir.make("Assert", { condition = step.condition, message = step.message })
end

function emitters.check(step)
  local holds = step.index:astype("uint64"):lt(step.extent:astype("uint64"))
  return only_if(step.guards, ir.make("Assert", {
    condition = holds, message = step.message, culprits = { step.index, step.extent },
  }))
end

function emitters.write(step, around)
  local place = place_of(step, around)
  return ir.make("Store", { buffer = place.buffer, indices = place.indices, value = step.value })
end

function emitters.atomic_add(step, around)
  local fields = { buffer = step.buffer, indices = step.indices }
  fields.value = around.is_threaded and step.value or ir.make("Load", fields) + step.value
  return ir.make(around.is_threaded and "AtomicAdd" or "Store", fields)
end

emitters["if"] = function(step, around)
  return ir.make("If", {
    condition = step.condition,
    if_true = emit_block(step.if_true, around),
    if_false = #step.if_false > 0 and emit_block(step.if_false, around),
  })
end

emitters["while"] = function(step, around)
  local condition = ir.make("Load", { buffer = step.flag })
  return ir.make("While", { condition = condition, body = emit_block(step.body, around) })
end

function emitters.loop(loop, around)
  local reductions, totals = loop.reductions or {}, {}
  for i, reduction in ipairs(reductions) do
    totals[i] = place_of({ buffer = reduction.buffer, indices = {} }, around)
  end
  local varying = around.varying or loop.varying
  local statement = nest.build(loop, totals, function(copies)
    local places = setmetatable({}, { __index = around.places })
    for i, reduction in ipairs(reductions) do places[reduction.buffer] = copies[i] end
    local is_threaded = around.is_threaded or loop.is_threaded
    return emit_block(loop.body, { places = places, is_threaded = is_threaded, varying = varying })
  end)
  -- These hold whenever the loop has a trip. Told so, the vectorizer needs fewer masks.
  local known = {}
  for _, fact in ipairs(varying and loop.known or {}) do
    if not outline.mentions_any(fact, varying) then known[#known + 1] = fact end
  end
  return only_if(known, statement)
end

---The kind and the fields of the node that a step wraps around the rest of its block, if any.
local function binding_of(step, around)
  if step.kind == "allocate" then return "Allocate", { buffer = step.buffer } end
  if step.kind == "let" then return "Let", { var = step.var, value = step.value } end
  if step.kind ~= "read" then return nil end
  return "Let", { var = step.var, value = ir.make("Load", place_of(step, around)) }
end

---Takes from the top of the stack the statements that begin at or before a position.
local function pop_through(stack, position)
  local statements = {}
  while #stack > 0 and stack[#stack].position <= position do
    statements[#statements + 1] = table.remove(stack).statement
  end
  return ir.make("Seq", { statements = statements })
end

function emit_block(steps, around)
  local stack, last_uses, is_long = {}, {}, #steps > LONGEST_NESTED_BLOCK
  local function note_uses(node, position)
    for _, var in ipairs(is_long and node and ir.collect(node, "Var") or {}) do
      last_uses[var] = last_uses[var] or position
    end
  end
  for position = #steps, 1, -1 do
    local step = steps[position]
    local statement
    local kind, fields = binding_of(step, around)
    if kind and fields then
      local ends_early = kind == "Let" and is_long
      fields.body = pop_through(stack, ends_early and (last_uses[step.var] or position) or #steps)
      statement = ir.make(kind, fields)
      note_uses(fields.value, position)
    else
      statement = emitters[step.kind](step, around)
      note_uses(statement, position)
    end
    stack[#stack + 1] = statement and { statement = statement, position = position }
  end
  return pop_through(stack, #steps)
end

---@param unit tvm.Outline
---@param is_for_gpu? boolean
---@return tvm.Node statement
function emit.body(unit, is_for_gpu)
  local steps = checks.reduce(unit.steps)
  schedule.loops(steps, unit.source_name, is_for_gpu)
  return emit_block(steps, { places = {} })
end

return emit
