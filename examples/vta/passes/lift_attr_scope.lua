-- LiftAttrScope: widen each pragma of one key over all that it can cover.
--
--   before:  for i do pragma(key, "load") A end;  pragma(key, "load") B
--   after:   pragma(key, "load") do for i do A end;  B end
--
-- Tokens pass, and virtual threads take turns, only between the blocks that this makes.

local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

---A loop, a guard or a binding takes the pragma that all its children have.
local function lift_out(statement, key)
  local children = statements.children(statement)
  local value = notes.get(children[1], key)
  if not value or notes.get(children[#children], key) ~= value then return nil end
  return notes.put(key, value, statements.map(statement, function(child) return child.body end))
end

local function join_neighbours(sequence, key)
  local joined = {}
  for _, statement in ipairs(sequence.statements) do
    local value, last = notes.get(statement, key), joined[#joined]
    if value and notes.get(last, key) == value then
      joined[#joined] = notes.put(key, value, statements.sequence({ last.body, statement.body }))
    else
      table.insert(joined, statement)
    end
  end
  return statements.sequence(joined)
end

---@param key string
---@return tvm.Pass
return function(key)
  local function lift(statement)
    statement = statements.map(statement, lift)
    local kind = ir.kind(statement)
    if kind == "Seq" then return join_neighbours(statement, key) end
    local is_passable = kind == "For" or kind == "If" or kind == "Let"
    return is_passable and lift_out(statement, key) or statement
  end
  return tir.pass("vta.LiftAttrScope", lift)
end
