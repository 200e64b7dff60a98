-- Infer the types within functions, by unification: the state, and the walk that applies
-- typing_rules.lua.

local kinds = require("tvm.relay.language.kinds")
local lists = require("tvm.runtime.lists")
local new_type_scopes = require("tvm.relay.language.type_scopes")
local places = require("tvm.relay.language.places")
local rules = require("tvm.relay.language.typing_rules")
local scoping = require("tvm.relay.language.scoping")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local unify = require("tvm.relay.language.unify")

---The state for some functions that call each other.
---@class tvm.Inference
---@field module tvm.Module
---@field constructors table<string, tvm.ConstructorInfo>
---@field signatures table<string, tvm.Node> Of the functions whose types are known.
---@field headers table<string, tvm.Term> Of the others.
---@field terms table<tvm.Node, tvm.Term> Of each expression and variable.
---@field type_scopes tvm.TypeScopes
---@field ready tvm.Ready
---@field postponed { hole: table, place: string, what: string }[]
---@field places table<string, string> Where the text defines each function.
---@field place string
local Inference = {}
Inference.__index = Inference

function Inference:fail(format, ...) places.raise(self.place, format, ...) end

function Inference:expect(expected, actual, what, loose)
  if unify.equate(expected, actual, self.ready, loose) then return end
  self:fail("%s must be %s, but is %s", what, unify.text(expected), unify.text(actual))
end

function Inference:annotation(node)
  local problem = kinds.problem(node, self.module)
  if problem then self:fail("%s", problem) end
  return unify.term(self.type_scopes:renamed(node))
end

function Inference:term_of_var(var)
  if not self.terms[var] then
    self.terms[var] = self:annotation(var.type)
    self.type_scopes:note(var, self.terms[var])
  end
  return self.terms[var]
end

---The type of a function, as far as it is annotated.
---@param func tvm.Function
---@return tvm.Term
function Inference:header(func)
  if not self.terms[func] then
    local attrs = func.attrs
    local parts = lists.map(func.params, function(param) return self:term_of_var(param) end)
    parts[#parts + 1] = self:annotation(attrs.result_type or types.INCOMPLETE)
    local type_params = self.type_scopes:renamed_params(attrs.type_params)
    self.terms[func] = { tag = "FuncType", parts = parts, type_params = type_params }
  end
  return self.terms[func]
end

function Inference:named(what, symbol, choices)
  if choices[symbol] then return choices[symbol] end
  self:fail("there is no %s '%s'%s", what, symbol, kinds.advice(symbol, choices))
end

function Inference:constructor(symbol)
  local info = self:named("constructor", symbol, self.constructors)
  local params = info.data.type_params
  info.type = info.type or types.func(info.fields, types.call(info.owner, params), params)
  return unify.instance(unify.term(info.type))
end

---The type of one use of an expression, which for a polymorphic function is a fresh instance.
---@return tvm.Term
---@return table<tvm.Term, boolean>? holes
function Inference:use(node)
  local kind = syntax.kind(node)
  if kind == "Constructor" then return self:constructor(node.symbol) end
  if kind == "GlobalVar" then
    local symbol = node.symbol
    if self.signatures[symbol] then
      return unify.instance(unify.term(self.signatures[symbol], {}))
    end
    local header = self.headers[symbol] or self:named("function", symbol, self.module.functions)
    return { tag = "FuncType", parts = header.parts }
  end
  if kind == "Closure" and syntax.is_sealed(node.func) then return rules.Closure(self, node, {}) end
  self.terms[node] = self.terms[node] or unify.term(node.type)
  local term = unify.resolve(self.terms[node])
  if term.type_params then return unify.instance(term) end
  return term
end

---Try `solve` now, and again whenever the hole that it returns is filled.
function Inference:once_known(what, solve)
  local place = self.place
  local function attempt()
    local outer = self.place
    self.place = place
    local hole = solve()
    self.place = outer
    if not hole then return end
    hole.waiting = hole.waiting or {}
    table.insert(hole.waiting, attempt)
    table.insert(self.postponed, { hole = hole, place = place, what = what })
  end
  attempt()
end

function Inference:check_result(func, what)
  local header = self:header(func)
  self:expect(header.parts[#header.parts], (self:use(func.body)), "the result of " .. what)
  return header
end

function Inference:bind_pattern(pattern, term)
  local kind = syntax.kind(pattern)
  if kind == "PatternWildcard" then return end
  if kind == "GraphVar" then
    return self:expect(self:term_of_var(pattern), term, "%" .. pattern.name)
  end
  local patterns = pattern.patterns
  local parts = lists.map(patterns, unify.hole)
  local whole = { tag = "TupleType", parts = parts }
  if kind == "PatternConstructor" then
    parts = self:constructor(pattern.symbol).parts
    whole = parts[#parts]
    if #parts - 1 ~= #patterns then
      self:fail("%s has %d fields, but its pattern has %d", pattern.symbol, #parts - 1, #patterns)
    end
  end
  self:expect(whole, term, "the value that is matched")
  for position, part in ipairs(patterns) do self:bind_pattern(part, parts[position]) end
end

---A function has its type ahead of its body, which may call it.
function Inference:bind_function(var, closure)
  self.type_scopes:enter(closure.func, places.of(closure) or self.place)
  self:expect(self:term_of_var(var), self:header(closure.func), "%" .. var.name)
  self.type_scopes:leave()
  self.type_scopes:note(var, self.terms[var])
end

function Inference:before(node, position)
  local kind = syntax.kind(node)
  self.place = places.of(node) or self.place
  if kind == "Closure" then
    self.type_scopes:enter(node.func, self.place)
    self:header(node.func)
  elseif kind == "Match" and position > 1 then
    self:bind_pattern(node.clauses[position - 1].pattern, (self:use(node.value)))
  elseif kind == "GraphLet" then
    local value, var = node.value, node.var
    local is_function = syntax.kind(value) == "Closure" and not syntax.is_sealed(value.func)
    if is_function and position == 1 then
      self:bind_function(var, value)
    elseif not is_function and position == 2 then
      self:expect(self:term_of_var(var), (self:use(value)), "%" .. var.name)
    end
  end
end

function Inference:catch_up()
  local ready = self.ready
  while #ready > 0 do table.remove(ready)() end
end

---@param name string
---@return string
function Inference:place_of(name)
  return self.places[name] or places.of(self.module.functions[name].body) or "@" .. name
end

---@param name string
---@param func tvm.Function
function Inference:visit(name, func)
  local own_place = self:place_of(name)
  local scopes = scoping.new(func.params, function(...) self:fail(...) end)
  self.place = own_place
  syntax.walk(func.body, {
    before = function(node, position)
      self:before(node, position)
      scopes:before(node, position)
    end,
    atom = function(node)
      if syntax.kind(node) == "GraphVar" then scopes:use(node, true) end
    end,
    leave = function(node, children)
      self.place = places.of(node) or self.place
      self.terms[node] = rules[syntax.kind(node)](self, node, children)
      if syntax.kind(node) == "Closure" and children[1] then self.type_scopes:leave() end
      self.type_scopes:note(node, self.terms[node])
      scopes:leave(node, #children)
      self:catch_up()
    end,
  })
  self.place = own_place
  self:check_result(func, "@" .. name)
  self:catch_up()
end

---An extent that nothing has decided is unknown. Any other hole that is waited for is an error.
function Inference:finish()
  for _, postponed in ipairs(self.postponed) do
    if postponed.hole.waiting and not postponed.hole.tag then
      unify.fill_extent(postponed.hole, false, self.ready)
      self:catch_up()
    end
  end
  for _, postponed in ipairs(self.postponed) do
    if postponed.hole.waiting then
      places.raise(postponed.place, "the type of %s cannot be inferred; annotate the parameter "
        .. "that it comes from", postponed.what)
    end
  end
  self.type_scopes:check()
end

---@param fields table `module`, `constructors`, `places` and `signatures`.
---@param functions tvm.Function[]
---@return tvm.Inference
return function(fields, functions)
  fields.type_scopes = new_type_scopes(functions)
  fields.headers, fields.terms, fields.ready, fields.postponed = {}, {}, {}, {}
  return setmetatable(fields, Inference)
end
