-- Remove what no result depends on. A call stays unless its callee is known to have no effect, and
-- a write stays unless its reference is never read or passed on.
--
--   before:  let a = exp(x);  let r = ref(x);  r := a;  let b = x + x;  b
--   after:   let b = x + x;  b

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local call_graph = require("tvm.relay.language.call_graph")
local effects = require("tvm.relay.language.effects")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local syntax = require("tvm.relay.language.syntax")

---What calling each global may do. Those of a group are first taken to do nothing.
local function effects_of_globals(module, bodies)
  local found = {}
  local function of_call(callee)
    return syntax.kind(callee) == "GlobalVar" and found[callee.symbol]
  end
  for _, group in ipairs(call_graph(module).groups) do
    local most, _, of_block = effects.NONE, effects.new(of_call)
    for _, name in ipairs(group) do found[name] = effects.NONE end
    for _, name in ipairs(group) do most = math.max(most, of_block(bodies[name])) end
    for _, name in ipairs(group) do found[name] = most end
  end
  return of_call
end

local function effect_finder(block, of_global)
  local closures, found = {}, {}
  local of_statement, of_block
  blocks.each(block, function(statement)
    closures[statement.var] = statement.kind == "Closure" and statement.blocks[1] or nil
  end)
  of_statement, of_block = effects.new(function(callee)
    if closures[callee] and not found[callee] then
      found[callee] = effects.WRITES
      found[callee] = of_block(closures[callee])
    end
    return found[callee] or of_global(callee) or nil
  end)
  return of_statement
end

local function only_written(block)
  local uses, is_unread = blocks.uses(block), {}
  blocks.each(block, function(statement)
    if statement.kind == "RefWrite" then uses[statement.args[1]] = uses[statement.args[1]] - 1 end
  end)
  blocks.each(block, function(statement)
    is_unread[statement.var] = statement.kind == "RefCreate" and (uses[statement.var] or 0) == 0
  end)
  return is_unread
end

---Backwards, so that a chain of dead statements goes at once.
---@return boolean has_changed
local function sweep(root, of_global)
  local effect_of, is_unread = effect_finder(root, of_global), only_written(root)
  local is_live, has_changed = {}, false
  local function visit(block)
    local kept = {}
    is_live[block.result] = true
    for position = #block.statements, 1, -1 do
      local statement = block.statements[position]
      if statement.kind == "RefWrite" and is_unread[statement.args[1]] then
        local unit = syntax.make("Tuple", {})
        statement, has_changed = blocks.statement("Tuple", statement.var, {}, { node = unit }), true
      end
      if is_live[statement.var] or effect_of(statement) == effects.WRITES then
        for _, arg in ipairs(statement.args) do is_live[arg] = true end
        for _, inner in ipairs(statement.blocks) do visit(inner) end
        kept[#kept + 1] = statement
      else
        has_changed = true
      end
    end
    block.statements = {}
    for position = #kept, 1, -1 do block.statements[#block.statements + 1] = kept[position] end
  end
  visit(root)
  return has_changed
end

local function used_again(block)
  local uses = blocks.uses(block)
  return function(statement)
    local source = statement.kind == "Alias" and statement.args[1] or statement.node
    return statement.is_let and (uses[statement.var] ~= 1 or (source ~= nil
      and ir.kind(source.type) ~= "IncompleteType"
      and not ir.structural_equal(source.type, statement.var.type)))
  end
end

---@param given? { inline_once: boolean? } Whether a let that is used once gives way to its value.
---@return tvm.Pass
return function(given)
  given = options.check("DeadCodeElimination", given, { inline_once = "boolean" })
  return assemble.module_pass("DeadCodeElimination", function(functions, module)
    local bodies = {}
    for name, func in pairs(functions) do bodies[name] = blocks.of(func) end
    local of_global = effects_of_globals(module, bodies)
    for name, block in pairs(bodies) do
      repeat until not sweep(block, of_global)
      functions[name] =
        assemble.func(functions[name], block, given.inline_once and used_again(block) or nil)
    end
  end)
end
