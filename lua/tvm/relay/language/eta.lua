-- A closure in place of each constructor or global function that is used as a value.

local blocks = require("tvm.relay.language.blocks")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

local function untyped() return make.var_of_type("x", types.INCOMPLETE) end

---@param root tvm.Statements It is changed.
---@param module tvm.Module
---@param kinds table<string, boolean> "Constructor", "GlobalVar", or both.
---@return tvm.Statements root
return function(root, module, kinds)
  local constructors, functions = types.constructors(module), module.functions
  local function expand(block)
    local statements = {}
    local function wrapped(atom)
      local kind = syntax.kind(atom)
      if not kinds[kind] then return atom end
      local params = lists.map(kind == "Constructor" and constructors[atom.symbol].fields
        or functions[atom.symbol].params, untyped)
      local call = blocks.statement("Apply", untyped(), lists.join({ atom }, params))
      statements[#statements + 1] =
        blocks.closure(untyped(), { params = params, statements = { call }, result = call.var })
      return statements[#statements].var
    end
    for _, statement in ipairs(block.statements) do
      for position = statement.kind == "Apply" and 2 or 1, #statement.args do
        statement.args[position] = wrapped(statement.args[position])
      end
      for _, inner in ipairs(statement.blocks) do expand(inner) end
      statements[#statements + 1] = statement
    end
    block.result, block.statements = wrapped(block.result), statements
    return block
  end
  return expand(root)
end
