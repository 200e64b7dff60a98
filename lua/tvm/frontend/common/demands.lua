-- What an import must know about the model's inputs, where a rank or an axis depends on them.
--
-- Asking stops the import. tvm.compile then tries again for each call's facts; see specialize.lua.

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")
local scope = require("tvm.relay.scope")

local MOST_ELEMENTS = 1024

---@class tvm.Demands
---@field asked tvm.Demand[] Those that have no answer yet.
---@field assumes table<tvm.Assumption, boolean> What the import has assumed; see stretching.lua.
---@field dropped table<tvm.Assumption, boolean> What it may not assume.
---@field stretched table<string, boolean> The nodes in which an open 1 broadcasts anyway, by name.
---@field assumed table<string, boolean> Those that equate extents: true if data gives one.
---@field private answers table<string, any>
---@field private inputs table<tvm.Value, string> The name of each variable that is an input.
---@field private axes table<tvm.Expr, tvm.Demand> Where each open dimension is first found.
---@field private unranked string[] The sequences and optionals of no known rank.
local Demands = {}
Demands.__index = Demands

local function key_of(demand)
  return ("%s %d %s"):format(demand.kind, demand.axis or 0, demand.input)
end

---@param facts? tvm.Fact[]
---@return tvm.Demands
function Demands.new(facts)
  local answers = {}
  for _, fact in ipairs(facts or {}) do answers[key_of(fact)] = fact.answer end
  local self = { asked = {}, answers = answers, inputs = {}, axes = {}, unranked = {} }
  self.assumes, self.dropped, self.stretched, self.assumed = {}, {}, {}, {}
  return setmetatable(self, Demands)
end

---Whether the import may make an assumption, which is then noted.
---@param assumption tvm.Assumption
---@return boolean
function Demands:assume(assumption)
  self.assumes[assumption] = not self.dropped[assumption] or nil
  return not self.dropped[assumption]
end

---@param kind string
---@param input string
---@param axis? integer
---@return any
function Demands:answer(kind, input, axis)
  return self.answers[key_of({ kind = kind, input = input, axis = axis })]
end

---@param variable tvm.Value An input of the model.
function Demands:add_input(variable)
  local name = variable.name
  if not make.is_tensor(variable) then
    self.unranked[#self.unranked + 1] = not variable.type.extents and name or nil
    return
  end
  self.inputs[variable] = name
  for position, extent in ipairs(variable.shape) do
    if ir.kind(extent) == "Var" and not self.axes[extent] then
      self.axes[extent] = { input = name, axis = position - 1 }
    end
  end
end

local ADVICE = {
  value = "the elements of input '%s' are needed at compile time; bind it with `constants`",
  rank = "input '%s' has no declared shape; give one with the `shapes` option",
  extent = "an open dimension of input '%s' decides a rank; fix it with the `shapes` option",
}
ADVICE.unit = ADVICE.extent

---Raise, if any of them has no answer.
---@param demands tvm.Demand[]
function Demands:ask(demands)
  local seen = {}
  for _, demand in ipairs(demands) do
    local key = key_of(demand)
    if self.answers[key] == nil and not seen[key] then self.asked[#self.asked + 1] = demand end
    seen[key] = true
  end
  local first = self.asked[1]
  if first then errors.raise(ADVICE[first.kind] .. ", or use tvm.compile", first.input) end
end

local function on_axes(self, kind, variables)
  local demands = {}
  for _, variable in ipairs(variables) do
    local place = self.axes[variable]
    demands[#demands + 1] = place and { kind = kind, input = place.input, axis = place.axis }
  end
  self:ask(demands)
end

local function add_variables(variables, dims)
  for _, dim in ipairs(dims) do
    for _, variable in ipairs(ir.collect(dim, "Var")) do variables[#variables + 1] = variable end
  end
  return variables
end

---Ask for the open dimensions in a shape.
---@param shape tvm.Dim[]
function Demands:on_extents(shape) on_axes(self, "extent", add_variables({}, shape)) end

---Ask only whether they are 1.
---@param shape tvm.Dim[]
function Demands:on_units(shape) on_axes(self, "unit", add_variables({}, shape)) end

---Ask for the ranks of the inputs that are sequences or optionals.
function Demands:on_ranks()
  local demands = {}
  for position, name in ipairs(self.unranked) do
    demands[position] = { kind = "rank", input = name }
  end
  self:ask(demands)
end

local function can_be_key(variable, takes_floats)
  local shape = variable.shape
  local is_small = extents.count(shape) <= MOST_ELEMENTS or (#shape == 1 and ir.kind(shape[1]))
  return is_small and (takes_floats or not variable.dtype:find("float"))
end

---Ask for all that a value's elements depend on, unless some of that cannot be known by then.
---@param value tvm.Value
---@param takes_floats boolean Whether float inputs may be among it.
function Demands:on_elements(value, takes_floats)
  local demands, variables, roots, seen = {}, {}, { value }, {}
  local function is_leaf(source) return seen[source] or relay.known_values(source) ~= nil end
  for _, root in ipairs(roots) do
    for _, source in ipairs((graph.order({ root }, is_leaf))) do
      local known = not make.is_tuple(source) and relay.known_values(source)
      if ir.kind(source) == "GraphVar" then
        if not (self.inputs[source] and can_be_key(source, takes_floats)) then return end
        demands[#demands + 1] = { kind = "value", input = self.inputs[source] }
      end
      for _, size in ipairs(known and add_variables({}, known) or scope.sizes_in(source)) do
        roots[#roots + 1] = size.origin and not seen[size] and size.origin.source or nil
        variables[#variables + 1], seen[size] = size, true
      end
      seen[source] = true
    end
  end
  self:ask(demands)
  on_axes(self, "extent", variables)
end

return Demands
