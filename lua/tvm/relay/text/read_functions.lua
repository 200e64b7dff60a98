-- The part of the parser that reads functions and their statements, and keeps the scopes.

local Parser = require("tvm.relay.text.read_expressions")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local sizes = require("tvm.relay.sizes")
local spelling = require("tvm.relay.text.spelling")
local syntax = require("tvm.relay.language.syntax")
local terms = require("tvm.relay.language.terms")
local tir = require("tvm.tir")
local types = require("tvm.relay.language.types")

---@param value tvm.Value
---@param key? string A token's kind and text; by default the variable's own.
---@return tvm.Value value
function Parser:bind(value, key)
  key = key or ("local" .. value.name)
  self.shadowed[#self.shadowed + 1] = { key, self.bound[key] }
  self.bound[key] = value
  return value
end

---@param mark integer How many bindings stay.
function Parser:unbind(mark)
  for _ = mark + 1, #self.shadowed do
    local entry = table.remove(self.shadowed)
    self.bound[entry[1]] = entry[2]
  end
end

function Parser:unbound(start)
  local tokens, names = self.tokens, {}
  tokens:seek(start)
  for key in pairs(self.bound) do names[#names + 1] = key:match("^local(.*)") end
  table.sort(names)
  local nearest = tokens.kind == "local" and errors.nearest(tokens.text, names)
  tokens:fail("%%%s is not bound%s", tokens.text,
    nearest and #nearest > 2 and ("; did you mean %%%s?"):format(nearest) or "")
end

function Parser:binder()
  local tokens = self.tokens
  local name = tokens:accept("_") and "_" or tokens:take("local", "a variable, such as %x")
  return make.var_of_type(name, tokens:accept(":") and self:type() or types.INCOMPLETE)
end

---A function is in its own scope, and any other value is not.
function Parser:let(start)
  local tokens = self.tokens
  if tokens:is("(") then tokens:fail("a let binds one variable; take a tuple apart with match") end
  local var = self:binder()
  tokens:expect("=")
  local is_function = tokens:is("fn")
  if is_function then self:bind(var) end
  local value = self:expression()
  return { var = is_function and var or self:bind(var), value = value, name = tokens:place(start) }
end

---`name = extent(source, axis)` or `element(source, index)`, after the word `size`.
function Parser:size_statement(start)
  local tokens, body, fields = self.tokens, self.body, {}
  local name = tokens:name("the name of a size")
  tokens:expect("=")
  fields.is_extent = tokens:accept("extent") or tokens:expect("element") or false
  tokens:expect("(")
  fields.source = self:expression()
  tokens:expect(",")
  fields.index = self:integer()
  while tokens:accept(",") do
    if not self:entry(fields) then tokens:expected("name= or bound=") end
  end
  tokens:expect(")")
  fields.bound = fields.bound and self:at(start, tir.convert, fields.bound, "int64")
  self.sizes[name] = self:at(start, sizes.new, fields, name)
  body.sizes, body.size_sources = body.sizes or {}, body.size_sources or {}
  table.insert(body.sizes, self.sizes[name])
  table.insert(body.size_sources, fields.source)
end

function Parser:requirement(start)
  local items = self.tokens:list("(", ")", function() return self:value() end)
  self.body.requirements = self.body.requirements or {}
  table.insert(self.body.requirements,
    self:at(start, ir.make, "Requirement", { condition = items[1], message = items[2] }))
end

---Adds to `lets`, or returns the expression that ends a block.
function Parser:statement(lets)
  local tokens = self.tokens
  local start, kind = tokens.index, tokens.kind
  if tokens:accept("let") then
    lets[#lets + 1] = self:let(start)
  elseif kind == "local" and tokens:is("=", 1) then
    tokens:fail("a variable cannot be assigned; bind it with let, or write to a reference with :=")
  elseif kind == "node" and tokens:is("=", 1) then
    local key = kind .. tokens:advance()
    tokens:advance()
    self:bind(self:expression(), key)
  elseif not tokens:is("(", 1) and tokens:accept("size") then
    self:size_statement(start)
  elseif tokens:accept("require") then
    self:requirement(start)
  else
    local value = self:expression()
    if not tokens:is(";") then return value end
    lets[#lets + 1] = { var = terms.var("_"), value = value, name = tokens:place(start) }
  end
  tokens:expect(";")
  tokens:accept(";")
end

---Statements, and then an expression.
---@return tvm.Value
function Parser:statements()
  local mark, lets, value = #self.shadowed, {}, nil
  while not value do value = self:statement(lets) end
  self:unbind(mark)
  for position = #lets, 1, -1 do
    lets[position].body = value
    value = syntax.make("GraphLet", lets[position])
  end
  return value
end

function Parser:block()
  self.tokens:expect("{")
  local value = self:statements()
  if not self.tokens:accept("}") then self.tokens:expected("';' or '}'") end
  return value
end

function Parser:params(attrs)
  local seen = {}
  return (self.tokens:list("(", ")", function()
    if self:entry(attrs) then return nil end
    local var = self:binder()
    if seen[var.name] and var.name ~= "_" then
      self.tokens:fail("two parameters are called %%%s", var.name)
    end
    seen[var.name] = true
    return self:bind(var)
  end))
end

local function is_graph(params, body, result)
  return terms.is_graph(params, body) and (not make.is_tuple(body) or ir.kind(body) == "Tuple")
    and (not result or ir.structural_equal(result, body.type))
end

---What follows `fn` or a global's name.
---@param is_body? boolean It belongs to an operator, a branch or a loop, so it is a plain graph.
---@return tvm.Function
function Parser:func(is_body)
  local tokens, mark, outer, attrs = self.tokens, #self.shadowed, self.body, {}
  local type_params, close = self:type_params()
  local params = self:params(attrs)
  for name in pairs(attrs) do
    if spelling.IS_IN_SYNTAX[name] then tokens:fail("a function cannot be given '%s'", name) end
  end
  local result = tokens:accept("->") and self:type() or nil
  self.body = attrs
  local body = self:block()
  self.body = outer
  self:unbind(mark)
  close()
  local is_plain = #type_params == 0
    and (is_graph(params, body, result) or is_body and ir.kind(body.type) ~= "IncompleteType")
  if not is_plain then
    if is_body or attrs.sizes or attrs.requirements then
      tokens:seek(tokens.index - 1)
      tokens:fail("this function must be a plain graph of tensors")
    end
    attrs.is_program, attrs.result_type = true, result
    attrs.type_params = type_params[1] and type_params
  end
  return ir.make("Function", { params = params, body = body, attrs = attrs })
end

return Parser
