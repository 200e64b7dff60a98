-- The type of each kind of expression, from those of its children. A call of an operator waits
-- until the types of its operands are known, and then asks the operator.

local calls = require("tvm.relay.language.calls")
local coverage = require("tvm.relay.language.coverage")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local places = require("tvm.relay.language.places")
local spelling = require("tvm.relay.text.spelling")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local unify = require("tvm.relay.language.unify")

local BOOL = unify.term(types.tensor({}, "bool"))
local UNIT = unify.term(types.UNIT)

---Each takes a tvm.Inference, a node and its children, and gives a tvm.Term.
local rules = {}

local function hole_in(term)
  if term.tag == "hole" then return term end
  for _, extent in ipairs(term.extents or {}) do
    extent = unify.extent(extent)
    if type(extent) == "table" then return extent end
  end
end

local function operator_result(state, node, children, operands)
  local is_as_made = syntax.kind(node) == "GraphCall"
  for position, operand in ipairs(operands) do
    if type(operand) == "table" then
      if unify.resolve(operand).tag ~= "tensor" then
        state:fail("operand %d of %s must be a tensor, but is %s", position, node.op,
          unify.text(operand))
      end
      operands[position] = unify.node(operand, types.UNIT)
      is_as_made = is_as_made and ir.structural_equal(operands[position], children[position].type)
    end
  end
  if is_as_made then return node.type end
  return places.protect(state.place, calls.result_type, node, operands)
end

function rules.OpenCall(state, node, children)
  local result = unify.hole()
  if calls.number_of(node) then return result end
  local operands =
    lists.map(children, function(child) return calls.number_of(child) or state:use(child) end)
  state:once_known("an operand of " .. node.op, function()
    for _, operand in ipairs(operands) do
      local hole = type(operand) == "table" and hole_in(unify.resolve(operand))
      if hole then return hole end
    end
    local found = unify.term(operator_result(state, node, children, operands))
    state:expect(result, found, "the result of " .. node.op)
  end)
  return result
end

local function as_made(_, node) return unify.term(node.type) end

rules.Branch, rules.Repeat, rules.Builtin = as_made, as_made, as_made

function rules.GraphCall(state, node, children)
  if type(node.op) ~= "string" then return as_made(state, node) end
  if calls.depends_on_data(node.type) then
    state:fail("'%s' has a size that depends on data; put it in a relay.func of its own, and call "
      .. "that", node.op)
  end
  return rules.OpenCall(state, node, children)
end

function rules.Tuple(state, _, children)
  local parts = lists.map(children, function(child) return (state:use(child)) end)
  return { tag = "TupleType", parts = parts }
end

function rules.Item(state, node, children)
  local tuple, result = state:use(children[1]), unify.hole()
  state:once_known("a tuple", function()
    tuple = unify.resolve(tuple)
    if tuple.tag == "hole" then return tuple end
    local part = tuple.tag == "TupleType" and tuple.parts[node.index + 1]
    if not part then state:fail("%s has no item %d", unify.text(tuple), node.index) end
    state:expect(result, part, "the item")
  end)
  return result
end

function rules.Apply(state, node, children)
  local callee, loose = state:use(children[1])
  local kind, count = syntax.kind(children[1]), #children - 1
  local name = kind == "GraphVar" and "%" .. node.callee.name
    or kind == "GlobalVar" and "@" .. node.callee.symbol
    or kind == "Constructor" and node.callee.symbol or "the function"
  if callee.tag == "hole" then
    local parts = {}
    for position = 1, count + 1 do parts[position] = unify.hole() end
    state:expect(callee, { tag = "FuncType", parts = parts }, name)
    callee = unify.resolve(callee)
  elseif callee.tag ~= "FuncType" then
    state:fail("only a function can be called, not %s", unify.text(callee))
  elseif #callee.parts ~= count + 1 then
    state:fail("%s takes %d argument%s, not %d", name, #callee.parts - 1,
      #callee.parts == 2 and "" or "s", count)
  end
  for position = 1, count do
    state:expect(callee.parts[position], (state:use(children[position + 1])),
      ("argument %d of %s"):format(position, name), loose)
  end
  return callee.parts[count + 1]
end

function rules.Closure(state, node, children)
  if children[1] then return state:check_result(node.func, "the function") end
  return unify.term(types.of_function(node.func), {})
end

function rules.GraphLet(state, _, children) return (state:use(children[2])) end

local function join_arms(state, children, what)
  local result = unify.hole()
  for position = 2, #children do
    local arm = state:use(children[position])
    result = unify.join(result, arm, state.ready)
      or state:fail("one %s gives %s, and another %s", what, unify.text(result), unify.text(arm))
  end
  return result
end

function rules.GraphIf(state, _, children)
  state:expect(BOOL, (state:use(children[1])), "the condition")
  return join_arms(state, children, "branch")
end

function rules.Match(state, node, children)
  local missing = not node.is_partial and coverage.unmatched(node, state.constructors, 4) or {}
  if #missing > 0 then
    state:fail("the match does not cover %s; add a clause, or write `match?`",
      table.concat(lists.map(missing, spelling.pattern_text), ", "))
  end
  return join_arms(state, children, "clause")
end

local function ref_of(term) return { tag = "RefType", parts = { term } } end

function rules.RefCreate(state, _, children) return ref_of((state:use(children[1]))) end

function rules.RefRead(state, _, children)
  local held = unify.hole()
  state:expect(ref_of(held), (state:use(children[1])), "the reference")
  return held
end

function rules.RefWrite(state, node, children)
  local held = rules.RefRead(state, node, children)
  state:expect(held, (state:use(children[2])), "the value that is written")
  return UNIT
end

return rules
