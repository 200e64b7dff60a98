-- Infer the types within functions, by unification. A call of an operator waits until the types of
-- its operands are known, and then asks the operator.

local calls = require("tvm.relay.language.calls")
local coverage = require("tvm.relay.language.coverage")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local kinds = require("tvm.relay.language.kinds")
local lists = require("tvm.runtime.lists")
local places = require("tvm.relay.language.places")
local scoping = require("tvm.relay.language.scoping")
local spelling = require("tvm.relay.text.spelling")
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
---@field ready tvm.Ready
---@field postponed { hole: table, place: string, what: string }[]
---@field places table<string, string> Where the text defines each function.
---@field place string
local Inference = {}
Inference.__index = Inference

local BOOL = unify.term(types.tensor({}, "bool"))
local UNIT = unify.term(types.UNIT)

local function text_of(term) return spelling.type_text(unify.node(term, types.INCOMPLETE)) end

function Inference:fail(format, ...) places.raise(self.place, format, ...) end

function Inference:expect(expected, actual, what, loose)
  if unify.equate(expected, actual, self.ready, loose) then return end
  self:fail("%s must be %s, but is %s", what, text_of(expected), text_of(actual))
end

function Inference:annotation(node)
  local problem = kinds.problem(node, self.module)
  if problem then self:fail("%s", problem) end
  return unify.term(node)
end

function Inference:term_of_var(var)
  self.terms[var] = self.terms[var] or self:annotation(var.type)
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
    local type_params = attrs.type_params and attrs.type_params[1] and attrs.type_params
    self.terms[func] = { tag = "FuncType", parts = parts, type_params = type_params }
  end
  return self.terms[func]
end

function Inference:named(what, symbol, choices)
  if choices[symbol] then return choices[symbol] end
  local nearest = errors.nearest(symbol, lists.sorted_keys(choices))
  self:fail("there is no %s '%s'%s", what, symbol,
    nearest and ("; did you mean '%s'?"):format(nearest) or "")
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

local rules = {}

local function hole_in(term)
  if term.tag == "hole" then return term end
  for _, extent in ipairs(term.extents or {}) do
    extent = unify.extent(extent)
    if type(extent) == "table" then return extent end
  end
end

function Inference:operator_result(node, children, operands)
  local is_as_made = syntax.kind(node) == "GraphCall"
  for position, operand in ipairs(operands) do
    if type(operand) == "table" then
      if unify.resolve(operand).tag ~= "tensor" then
        self:fail("operand %d of %s must be a tensor, but is %s", position, node.op,
          text_of(operand))
      end
      operands[position] = unify.node(operand, types.UNIT)
      is_as_made = is_as_made and ir.structural_equal(operands[position], children[position].type)
    end
  end
  if is_as_made then return node.type end
  return places.protect(self.place, calls.result_type, node, operands)
end

function rules.OpenCall(self, node, children)
  local result = unify.hole()
  if calls.number_of(node) then return result end
  local operands =
    lists.map(children, function(child) return calls.number_of(child) or self:use(child) end)
  self:once_known("an operand of " .. node.op, function()
    for _, operand in ipairs(operands) do
      local hole = type(operand) == "table" and hole_in(unify.resolve(operand))
      if hole then return hole end
    end
    local found = unify.term(self:operator_result(node, children, operands))
    self:expect(result, found, "the result of " .. node.op)
  end)
  return result
end

local function as_made(_, node) return unify.term(node.type) end

rules.Branch, rules.Repeat, rules.Builtin = as_made, as_made, as_made

function rules.GraphCall(self, node, children)
  if type(node.op) ~= "string" then return as_made(self, node) end
  if calls.depends_on_data(node.type) then
    self:fail("'%s' has a size that depends on data; put it in a relay.func of its own, and call "
      .. "that", node.op)
  end
  return rules.OpenCall(self, node, children)
end

function rules.Tuple(self, _, children)
  local parts = lists.map(children, function(child) return (self:use(child)) end)
  return { tag = "TupleType", parts = parts }
end

function rules.Item(self, node, children)
  local tuple, result = self:use(children[1]), unify.hole()
  self:once_known("a tuple", function()
    tuple = unify.resolve(tuple)
    if tuple.tag == "hole" then return tuple end
    local part = tuple.tag == "TupleType" and tuple.parts[node.index + 1]
    if not part then self:fail("%s has no item %d", text_of(tuple), node.index) end
    self:expect(result, part, "the item")
  end)
  return result
end

function rules.Apply(self, node, children)
  local callee, loose = self:use(children[1])
  local kind, count = syntax.kind(children[1]), #children - 1
  local name = kind == "GraphVar" and "%" .. node.callee.name
    or kind == "GlobalVar" and "@" .. node.callee.symbol
    or kind == "Constructor" and node.callee.symbol or "the function"
  if callee.tag == "hole" then
    local parts = {}
    for position = 1, count + 1 do parts[position] = unify.hole() end
    self:expect(callee, { tag = "FuncType", parts = parts }, name)
    callee = unify.resolve(callee)
  elseif callee.tag ~= "FuncType" then
    self:fail("only a function can be called, not %s", text_of(callee))
  elseif #callee.parts ~= count + 1 then
    self:fail("%s takes %d argument%s, not %d", name, #callee.parts - 1,
      #callee.parts == 2 and "" or "s", count)
  end
  for position = 1, count do
    self:expect(callee.parts[position], (self:use(children[position + 1])),
      ("argument %d of %s"):format(position, name), loose)
  end
  return callee.parts[count + 1]
end

function Inference:check_result(func, what)
  local header = self:header(func)
  self:expect(header.parts[#header.parts], (self:use(func.body)), "the result of " .. what)
  return header
end

function rules.Closure(self, node, children)
  if children[1] then return self:check_result(node.func, "the function") end
  return unify.term(types.of_function(node.func), {})
end

function rules.GraphLet(self, _, children) return (self:use(children[2])) end

local function join_arms(self, children, what)
  local result = unify.hole()
  for position = 2, #children do
    local arm = self:use(children[position])
    result = unify.join(result, arm, self.ready)
      or self:fail("one %s gives %s, and another %s", what, text_of(result), text_of(arm))
  end
  return result
end

function rules.GraphIf(self, _, children)
  self:expect(BOOL, (self:use(children[1])), "the condition")
  return join_arms(self, children, "branch")
end

function rules.Match(self, node, children)
  local missing = not node.is_partial and coverage.unmatched(node, self.constructors, 4) or {}
  if #missing > 0 then
    self:fail("the match does not cover %s; add a clause, or write `match?`",
      table.concat(lists.map(missing, spelling.pattern_text), ", "))
  end
  return join_arms(self, children, "clause")
end

local function ref_of(term) return { tag = "RefType", parts = { term } } end

function rules.RefCreate(self, _, children) return ref_of((self:use(children[1]))) end

function rules.RefRead(self, _, children)
  local held = unify.hole()
  self:expect(ref_of(held), (self:use(children[1])), "the reference")
  return held
end

function rules.RefWrite(self, node, children)
  local held = rules.RefRead(self, node, children)
  self:expect(held, (self:use(children[2])), "the value that is written")
  return UNIT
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

function Inference:before(node, position)
  local kind = syntax.kind(node)
  self.place = places.of(node) or self.place
  if kind == "Closure" then
    self:header(node.func)
  elseif kind == "Match" and position > 1 then
    self:bind_pattern(node.clauses[position - 1].pattern, (self:use(node.value)))
  elseif kind == "GraphLet" then
    local value, var = node.value, node.var
    local is_function = syntax.kind(value) == "Closure" and not syntax.is_sealed(value.func)
    if is_function == (position == 1) then
      local term = is_function and self:header(value.func) or self:use(value)
      self:expect(self:term_of_var(var), term, "%" .. var.name)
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
end

---@param fields table `module`, `constructors`, `places` and `signatures`.
---@return tvm.Inference
return function(fields)
  fields.headers, fields.terms, fields.ready, fields.postponed = {}, {}, {}, {}
  return setmetatable(fields, Inference)
end
