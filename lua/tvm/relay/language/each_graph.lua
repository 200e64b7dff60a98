-- Apply a pass on plain graphs to a program: to each stretch of its straight-line tensor code.
-- What has an effect is outside those, or alone in one, so it keeps its order.

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local lists = require("tvm.runtime.lists")
local regions = require("tvm.relay.language.regions")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")

---Its statements go back among the others, unless it has sizes or conditions of its own.
local function splice(statement, func, statements)
  if statement.has_own_sizes or syntax.is_sealed(func) then
    statements[#statements + 1] = tables.with(statement, { func = syntax.sealed(func) })
    return
  end
  local block = blocks.of(func)
  for position, param in ipairs(block.params) do
    statements[#statements + 1] = blocks.statement("Alias", param, { statement.args[position] })
  end
  table.move(block.statements, 1, #block.statements, #statements + 1, statements)
  statements[#statements + 1] = blocks.statement("Alias", statement.var, { block.result })
end

---An item of a tuple that a region made is that field.
local function forward_items(statements)
  local fields = {}
  for position, statement in ipairs(statements) do
    local known = statement.args[1] and fields[statement.args[1]]
    fields[statement.var] = statement.kind == "Tuple" and statement.args
      or statement.kind == "Alias" and known or nil
    if statement.kind == "Item" and known then
      statements[position] =
        blocks.statement("Alias", statement.var, { known[statement.node.index + 1] })
    end
  end
  return statements
end

local function transformed(block, change)
  local statements = {}
  for _, statement in ipairs(block.statements) do
    if statement.kind == "Sealed" then
      splice(statement, change(statement.func), statements)
    else
      local inner = lists.map(statement.blocks, function(own) return transformed(own, change) end)
      statements[#statements + 1] = tables.with(statement, { blocks = inner })
    end
  end
  return { params = block.params, pattern = block.pattern, statements = forward_items(statements),
    result = block.result }
end

---@param func tvm.Function A program.
---@param change fun(func: tvm.Function): tvm.Function
---@return tvm.Function func Left for inference.
return function(func, change)
  return assemble.func(func, transformed(regions(blocks.of(func)), change))
end
