-- Types while they are inferred: Lua tables with holes, and making two of them equal.
--
-- An unknown extent (false) agrees with any other; the run checks it where it matters.

local arith = require("tvm.arith")
local extents = require("tvm.relay.extents")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local spelling = require("tvm.relay.text.spelling")
local types = require("tvm.relay.language.types")

local unify = {}

---@class tvm.Term
---@field tag string "hole", "tensor", or the kind of its node.
---@field parts tvm.Term[]
---@field link? tvm.Term What a hole stands for.
---@field waiting? function[] They run when the hole is filled.
---@field dtype? string
---@field extents? any[] Each is an extent, false, or a hole with a `formula` or a `value`.
---@field symbol? string
---@field type_params? tvm.Node[]
---@field node? tvm.Node The type, if it has no holes.

local NONE = {}

---@return tvm.Term
function unify.hole() return { tag = "hole", parts = NONE } end

---@param term tvm.Term
---@return tvm.Term
function unify.resolve(term)
  while term.link do term = term.link --[[@as tvm.Term]] end
  return term
end

local resolve = unify.resolve

---An extent, false, or the hole that it waits for.
function unify.extent(extent)
  if type(extent) ~= "table" then return extent end
  if extent.value ~= nil then return unify.extent(extent.value) end
  if not extent.formula then return extent end
  local values = {}
  for size, hole in pairs(extent.sizes) do
    values[size] = unify.extent(hole)
    if not values[size] or type(values[size]) == "table" then return values[size] end
  end
  return arith.simplify(ir.substitute(extent.formula, values))
end

---An extent with a hole for each size; `holes` is nil to keep them. One from data is unknown.
local function extent_from(extent, holes)
  if type(extent) ~= "userdata" then return extent end
  local sizes = {}
  for _, size in ipairs(ir.collect(extent, "Var")) do
    if size.origin then return false end
    if holes then holes[size] = holes[size] or {} end
    sizes[size] = holes and holes[size]
  end
  return holes and (sizes[extent] or { formula = extent, sizes = sizes }) or extent
end

---@param node tvm.Node
---@param size_holes? table To be given a hole in place of each size.
---@return tvm.Term
function unify.term(node, size_holes)
  local kind, own = ir.kind(node), types.extents(node)
  if kind == "IncompleteType" then return unify.hole() end
  if own then
    local is_same = true
    for axis, extent in ipairs(own) do
      own[axis] = extent_from(extent, size_holes)
      is_same = is_same and rawequal(own[axis], extent)
    end
    return { tag = "tensor", parts = NONE, dtype = node.dtype, extents = own,
      node = is_same and node or nil }
  end
  if kind == "OpenType" then
    return { tag = kind, parts = NONE, node = types.without_sizes(node) }
  end
  local symbol = (kind == "TypeVar" or kind == "TypeCall") and node.symbol or nil
  return {
    tag = kind,
    symbol = symbol,
    type_params = kind == "FuncType" and #node.type_params > 0 and node.type_params or nil,
    parts = lists.map(types.parts(node), function(part) return unify.term(part, size_holes) end),
  }
end

local function known_extent(extent)
  extent = unify.extent(extent)
  return type(extent) ~= "table" and extent
end

---@param term tvm.Term
---@param for_hole tvm.Node
---@return tvm.Node
function unify.node(term, for_hole)
  term = resolve(term)
  local tag = term.tag
  if term.node or tag == "hole" then return term.node or for_hole end
  if tag == "tensor" then
    return forms.type({ dtype = term.dtype, extents = lists.map(term.extents, known_extent) })
  end
  local parts = lists.map(term.parts, function(part) return unify.node(part, for_hole) end)
  if tag == "FuncType" then
    local result = table.remove(parts)
    return ir.make(tag, { params = parts, result = result, type_params = term.type_params })
  end
  return ir.make(tag, tag == "TupleType" and { fields = parts }
    or tag == "RefType" and { value = parts[1] }
    or { symbol = term.symbol, args = tag == "TypeCall" and parts or nil })
end

---@param term tvm.Term
---@return string
function unify.text(term) return spelling.type_text(unify.node(term, types.INCOMPLETE)) end

local function substituted(term, variables)
  term = resolve(term)
  if term.tag == "TypeVar" then return variables[term.symbol] or term end
  if #term.parts == 0 then return term end
  local parts = lists.map(term.parts, function(part) return substituted(part, variables) end)
  return { tag = term.tag, symbol = term.symbol, parts = parts }
end

---A function's type with a fresh hole for each of its type parameters.
---@param term tvm.Term
---@return tvm.Term instance
---@return table<tvm.Term, boolean> holes
function unify.instance(term)
  local variables, holes = {}, {}
  for _, param in ipairs(term.type_params or NONE) do
    variables[param.symbol] = unify.hole()
    holes[variables[param.symbol]] = true
  end
  return term.type_params and substituted(term, variables) or term, holes
end

---Calls `visit` for the term and each of its parts, at any depth.
---@param term tvm.Term
---@param visit fun(term: tvm.Term)
function unify.each(term, visit)
  local pending, seen = { term }, {}
  while #pending > 0 do
    local part = resolve(table.remove(pending))
    if not seen[part] then
      seen[part] = true
      visit(part)
      for position = #part.parts, 1, -1 do pending[#pending + 1] = part.parts[position] end
    end
  end
end

---What has become possible, as holes were filled.
---@alias tvm.Ready function[]

local function wake(hole, ready)
  table.move(hole.waiting or NONE, 1, #(hole.waiting or NONE), #ready + 1, ready)
  hole.waiting = nil
end

local function fill(hole, term, ready)
  local is_inside = false
  unify.each(term, function(part) is_inside = is_inside or part == hole end)
  if is_inside then return false end
  hole.link = term
  wake(hole, ready)
  return true
end

---@param hole table An extent's.
---@param extent any
---@param ready tvm.Ready
function unify.fill_extent(hole, extent, ready)
  hole.value = extent
  wake(hole, ready)
end

---A formula that waits for its sizes agrees with anything.
local function same_extent(a, b, ready)
  local first, second = unify.extent(a), unify.extent(b)
  if rawequal(first, second) then return true end
  if type(first) == "table" or type(second) == "table" then
    if type(first) ~= "table" then a, b, first = b, a, second end
    if not a.formula and not rawequal(unify.extent(b), first) then
      unify.fill_extent(first, b, ready)
    end
    return true
  end
  return not first or not second or extents.equal(first, second)
end

local function are_alike(a, b)
  if a.tag ~= b.tag or a.symbol ~= b.symbol or #a.parts ~= #b.parts then return false end
  if a.tag == "tensor" then return a.dtype == b.dtype and #a.extents == #b.extents end
  return a.tag ~= "OpenType" or (a.node.dtype == b.node.dtype
    and a.node.is_sequence == b.node.is_sequence and a.node.is_optional == b.node.is_optional)
end

---A type that both fit: extents in which they differ are unknown. Nil if there is none.
---@param a tvm.Term
---@param b tvm.Term
---@param ready tvm.Ready
---@return tvm.Term?
function unify.join(a, b, ready)
  a, b = resolve(a), resolve(b)
  local can_widen = a.tag == "tensor" or a.tag == "TupleType" or a.tag == "TypeCall"
  if a == b or not (can_widen and are_alike(a, b)) then
    return unify.equate(a, b, ready) and a or nil
  end
  local joined = { tag = a.tag, symbol = a.symbol, dtype = a.dtype, parts = {} }
  for position, part in ipairs(a.parts) do
    joined.parts[position] = unify.join(part, b.parts[position], ready)
    if not joined.parts[position] then return nil end
  end
  joined.extents = a.extents and {}
  for axis, extent in ipairs(a.extents or NONE) do
    local other = b.extents[axis]
    joined.extents[axis] = same_extent(extent, other, ready) and unify.extent(other) and extent
  end
  return joined
end

---Make two types equal, or return false.
---@param expected tvm.Term
---@param actual tvm.Term
---@param ready tvm.Ready
---@param loose? table<tvm.Term, boolean> Holes that widen to fit each value given for them.
---@param is_exact? boolean Within a function or a reference, where nothing may widen.
---@return boolean
function unify.equate(expected, actual, ready, loose, is_exact)
  if loose and loose[expected] then
    if is_exact then
      loose[expected] = nil
    elseif expected.link then
      local joined = unify.join(expected.link, actual, ready)
      expected.link = joined or expected.link
      return joined ~= nil
    end
  end
  local a, b = resolve(expected), resolve(actual)
  if a == b then return true end
  if a.tag == "hole" then return fill(a, b, ready) end
  if b.tag == "hole" then return fill(b, a, ready) end
  if not are_alike(a, b) then return false end
  for axis, extent in ipairs(a.extents or NONE) do
    if not same_extent(extent, b.extents[axis], ready) then return false end
  end
  is_exact = is_exact or a.tag == "FuncType" or a.tag == "RefType"
  for position, part in ipairs(a.parts) do
    if not unify.equate(part, b.parts[position], ready, loose, is_exact) then return false end
  end
  return true
end

return unify
