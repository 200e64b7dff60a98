-- Continuation-passing style: no function returns, but gives its result to one more parameter.
--
--   before:  def @main(%x) { @f(%x) + %x }
--   after:   def @main(%x, %k) { @f(%x, fn(%y) { %k(%y + %x) }) }
--
-- Every continuation returns what main did. Constructors and operators stay direct.

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local copy = require("tvm.relay.language.copy")
local errors = require("tvm.runtime.errors")
local eta = require("tvm.relay.language.eta")
local infer_module = require("tvm.relay.language.infer_module")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local syntax = require("tvm.relay.language.syntax")
local tables = require("tvm.tables")
local transform = require("tvm.transform")
local types = require("tvm.relay.language.types")

---@class tvm.Converter
---@field answer tvm.Node
---@field retype tvm.Retype
---@field atoms table<tvm.Value, tvm.Value>
local Converter = {}
Converter.__index = Converter

local function new_converter(answer)
  local function with_continuation(node)
    if ir.kind(node) ~= "FuncType" then return nil end
    local params = lists.join(node.params, { types.func({ node.result }, answer) })
    return node:with({ params = params, result = answer })
  end
  local function retype(node) return types.rewrite(node, with_continuation) end
  return setmetatable({ answer = answer, retype = retype, atoms = {} }, Converter)
end

function Converter:atom(atom) return self.atoms[atom] or atom end

function Converter:var(var)
  self.atoms[var] = copy.var(var, self.retype)
  return self.atoms[var]
end

function Converter:heading(block)
  return copy.heading(block, self.retype, function(old, new) self.atoms[old] = new end)
end

function Converter:finish(block, statement)
  statement.var, statement.is_let = blocks.temporary(self.answer), false
  block.statements[#block.statements + 1], block.result = statement, statement.var
end

local function makes_calls(statement)
  if statement.kind == "Apply" then return not blocks.constructor_of(statement) end
  for _, inner in ipairs(statement.kind ~= "Closure" and statement.blocks or {}) do
    for _, own in ipairs(inner.statements) do
      if makes_calls(own) then return true end
    end
  end
  return false
end

---@return tvm.Function header
---@return tvm.Statements
function Converter:func(func, block)
  local result = syntax.is_sealed(func) and block.result.type or types.of_function(func).result
  local own = self:heading(block)
  local k = make.var_of_type("k", types.func({ self.retype(result) }, self.answer))
  own.params[#own.params + 1] = k
  return syntax.function_like(func, {}, func.body, { result_type = self.answer }),
    self:block(block, own, k)
end

---A statement with its new variables; its blocks go on to `k`, or without one return.
function Converter:statement(statement, k)
  local own = { args = lists.map(statement.args, function(atom) return self:atom(atom) end) }
  own.var = not k and self:var(statement.var) or nil
  if statement.kind == "Closure" then
    local header, block = self:func(statement.func, statement.blocks[1])
    own.func, own.blocks = header, { block }
  else
    own.blocks = lists.map(statement.blocks,
      function(inner) return self:block(inner, self:heading(inner), k) end)
  end
  if k and statement.kind == "Apply" then own.args[#own.args + 1] = k end
  return tables.with(statement, own)
end

---Fill `target` with a block's statements. What follows a call goes into that call's continuation.
function Converter:block(block, target, k)
  local open, tail = target, blocks.tail(block)
  for _, statement in ipairs(block.statements) do
    if not (k and makes_calls(statement)) then
      open.statements[#open.statements + 1] = self:statement(statement)
    elseif statement == tail then
      self:finish(open, self:statement(statement, k))
      return target
    else
      local rest = { params = { self:var(statement.var) }, statements = {} }
      local closure = blocks.closure(make.var_of_type("k", types.INCOMPLETE), rest)
      open.statements[#open.statements + 1] = closure
      self:finish(open, self:statement(statement, closure.var))
      open = rest
    end
  end
  open.result = self:atom(block.result)
  if k then self:finish(open, blocks.statement("Apply", k, { k, open.result })) end
  return target
end

local function answer_of(caller, func)
  if not func then errors.raise("%s: the module has no 'main'", caller) end
  local result = types.of_function(func).result
  if #ir.collect(result, "FuncType") > 0 then
    errors.raise("%s: the result, which every continuation returns, cannot hold a function", caller)
  end
  return types.rewrite(types.without_sizes(result), function(part)
    return ir.kind(part) == "TypeVar" and types.UNIT or nil
  end)
end

local function converted(converter, func, module)
  return assemble.func(converter:func(func, eta(blocks.of(func), module, { Constructor = true })))
end

local function to_cps(module)
  local functions, defined = module.functions, module.types
  local converter = new_converter(answer_of("ToCPS", functions.main))
  for name, func in pairs(functions) do functions[name] = converted(converter, func, module) end
  for name, data in pairs(defined or {}) do
    defined[name] = data:with({ variants = lists.map(data.variants, function(variant)
      return variant:with({ fields = lists.map(variant.fields, converter.retype) })
    end) })
  end
  return infer_module(module:with({ functions = functions, types = defined }))
end

local cps = {}

---A function that calls `callee`, which is `func` or its name, with the identity to go on to.
local function direct(caller, func, callee)
  local params = func.params
  local k = table.remove(params)
  if not (k and ir.kind(k.type) == "FuncType" and #k.type.params == 1) then
    errors.raise("%s: the function's last parameter must be its continuation", caller)
  end
  params = lists.map(params, function(param) return copy.var(param, copy.same_type) end)
  local x = make.var_of_type("x", types.INCOMPLETE)
  local identity =
    syntax.make("Closure", { func = blocks.header():with({ params = { x }, body = x }) })
  local call = syntax.make("Apply", { callee = callee, args = lists.join(params, { identity }) })
  return syntax.function_like(func, params, call, { result_type = k.type.params[1] })
end

---A function that mentions no global one, with a continuation as its last parameter.
---@param func tvm.Function
---@param module? tvm.Module For its data types, none of which may hold a function.
---@return tvm.Function
function cps.to_cps(func, module)
  options.argument("to_cps", "the function", func, "Function")
  options.argument("to_cps", "the module", module, "Module | nil")
  local alone = ir.make("Module", { functions = { main = func }, types = module and module.types })
  return to_cps(infer_module(alone)).functions.main
end

---The reverse of `to_cps`, for a function that takes no other function.
---@param func tvm.Function
---@return tvm.Function
function cps.un_cps(func) return direct("un_cps", func, syntax.make("Closure", { func = func })) end

---Give every function a continuation, to which it passes its result.
---@return tvm.Pass
function cps.ToCPS() return transform.module_pass(to_cps, { name = "ToCPS", opt_level = 1 }) end

---Give main its old signature back, so that it can be built. The rest stays as ToCPS left it.
---@return tvm.Pass
function cps.UnCPS()
  return assemble.module_pass("UnCPS", function(functions)
    local main, name = functions.main or errors.raise("UnCPS: the module has no 'main'"), "main_cps"
    while functions[name] do name = name .. "_" end
    local global = syntax.make("GlobalVar", { symbol = name })
    functions[name] = main
    for own, func in pairs(functions) do
      functions[own] = require("tvm.relay.language.visitors").mutate(func, {
        GlobalVar = function(node) return node.symbol == "main" and global or nil end,
      })
    end
    functions.main = direct("UnCPS", main, global)
  end)
end

return cps
