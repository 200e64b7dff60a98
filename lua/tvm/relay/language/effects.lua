-- Which statements must stay in order, and which must stay at all.

local blocks = require("tvm.relay.language.blocks")
local graph = require("tvm.relay.graph")
local operator = require("tvm.topi.operator")
local syntax = require("tvm.relay.language.syntax")

local effects = {
  NONE = 0,
  READS = 1, -- It makes or reads a reference: it may be dropped, but not moved or merged.
  WRITES = 2, -- It writes one, draws a random key, or calls what may.
}

local is_random

local function has_random(func)
  for _, value in ipairs(graph.dataflow(func).order) do
    if is_random(value) then return true end
  end
  return false
end

function is_random(node)
  local kind = syntax.kind(node)
  local op = (kind == "GraphCall" or kind == "OpenCall") and node.op
  if type(op) == "string" then return operator.get(op).impure or false end
  for _, func in ipairs(op and { op } or graph.bodies(node)) do
    if has_random(func) then return true end
  end
  return false
end

local OF_KIND = { RefCreate = effects.READS, RefRead = effects.READS, RefWrite = effects.WRITES }

---@param of_call? fun(callee: tvm.Value): integer? By default a call may do anything.
---@return fun(statement: tvm.Statement): integer of_statement
---@return fun(block: tvm.Statements): integer of_block
function effects.new(of_call)
  local known = {}
  local of_statement ---@type fun(statement: tvm.Statement): integer
  local function of_block(block)
    local most = effects.NONE
    for _, statement in ipairs(block.statements) do
      most = math.max(most, of_statement(statement))
    end
    return most
  end
  local function find(statement)
    local kind = statement.kind
    if kind == "Apply" then
      return blocks.constructor_of(statement) and effects.NONE
        or of_call and of_call(statement.args[1]) or effects.WRITES
    elseif kind == "Sealed" and has_random(statement.func)
      or syntax.IS_PRIMITIVE[kind] and is_random(statement.node) then
      return effects.WRITES
    end
    local most = OF_KIND[kind] or effects.NONE
    for _, inner in ipairs(kind ~= "Closure" and statement.blocks or {}) do
      most = math.max(most, of_block(inner))
    end
    return most
  end
  function of_statement(statement)
    known[statement] = known[statement] or find(statement)
    return known[statement]
  end
  return of_statement, of_block
end

return effects
