-- The type parameters of local functions. Types are compared by name, so each parameter gets a name
-- that no other has. It stands for any type, so nothing outside its function may come to have it.
--
--   let %r = ref(Nil);  let %f = fn[A](%x: A) { %r := Cons(%x, Nil) }      %r would hold any type

local lists = require("tvm.runtime.lists")
local places = require("tvm.relay.language.places")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local unify = require("tvm.relay.language.unify")

---@class tvm.TypeScope
---@field names table<string, tvm.Node> The variable that each written name stands for.
---@field is_visible table<string, boolean> By their new names.
---@field outer? tvm.TypeScope

---@class tvm.TypeScopes
---@field current tvm.TypeScope
---@field of_function table<tvm.Function, tvm.TypeScope>
---@field is_taken table<string, boolean>
---@field owners table<string, string> The place of the function that declares each.
---@field count integer
---@field typed { term: tvm.Term, scope: tvm.TypeScope, node: tvm.Value }[]
local TypeScopes = {}
TypeScopes.__index = TypeScopes

function TypeScopes:unused(symbol)
  while self.is_taken[symbol] do
    self.count = self.count + 1
    symbol = ("%s_%d"):format(symbol:gsub("_%d+$", ""), self.count)
  end
  self.is_taken[symbol] = true
  return symbol
end

---Enter a local function.
---@param func tvm.Function
---@param place string
function TypeScopes:enter(func, place)
  local outer = self.current
  if not self.of_function[func] then
    local scope = { names = outer.names, is_visible = outer.is_visible }
    for _, param in ipairs(func.attrs.type_params or {}) do
      local symbol = self:unused(param.symbol)
      scope.names = setmetatable({ [param.symbol] = types.var(symbol) }, { __index = scope.names })
      scope.is_visible = setmetatable({ [symbol] = true }, { __index = scope.is_visible })
      self.owners[symbol] = place
    end
    self.of_function[func] = scope
  end
  self.current = self.of_function[func]
  self.current.outer = outer
end

function TypeScopes:leave() self.current = self.current.outer end

---@param params? tvm.Node[]
---@return tvm.Node[]?
function TypeScopes:renamed_params(params)
  local names = self.current.names
  return params and params[1]
    and lists.map(params, function(param) return names[param.symbol] or param end)
end

---@param annotation tvm.Node
---@return tvm.Node
function TypeScopes:renamed(annotation)
  local names = self.current.names
  if not next(names) then return annotation end
  return types.rewrite(annotation, function(part)
    local kind = syntax.kind(part)
    if kind == "TypeVar" then return names[part.symbol] end
    return kind == "FuncType" and #part.type_params > 0
      and part:with({ type_params = self:renamed_params(part.type_params) }) or nil
  end)
end

---Note the type of a variable or an expression of the current scope, for `check`.
---@param node tvm.Value
---@param term tvm.Term
function TypeScopes:note(node, term)
  self.typed[#self.typed + 1] = { node = node, term = term, scope = self.current }
end

---Raises an error if a parameter has left its function.
function TypeScopes:check()
  for _, noted in ipairs(next(self.owners) and self.typed or {}) do
    local is_bound = {}
    unify.each(noted.term, function(part)
      for _, param in ipairs(part.type_params or {}) do is_bound[param.symbol] = true end
      local symbol = part.tag == "TypeVar" and part.symbol
      if not self.owners[symbol] or is_bound[symbol] or noted.scope.is_visible[symbol] then
        return
      end
      places.raise(self.owners[symbol], "the type parameter %s may be any type at each call, but "
        .. "%s, outside its function, would be %s", symbol,
        syntax.kind(noted.node) == "GraphVar" and "%" .. noted.node.name or "a value",
        unify.text(noted.term))
    end)
  end
end

---@param globals tvm.Function[] Those that are inferred together.
---@return tvm.TypeScopes
return function(globals)
  local self = { current = { names = {}, is_visible = {} }, of_function = {}, is_taken = {},
    owners = {}, count = 0, typed = {} }
  for _, func in ipairs(globals) do
    for _, param in ipairs(func.attrs.type_params or {}) do self.is_taken[param.symbol] = true end
  end
  return setmetatable(self, TypeScopes)
end
