-- The chain rule within one expression: what a change in its value asks of each element it reads.
--
--   expression:  if i < n then A(i) * B(i) else 0, with the seed g
--   partials:    A(i) gets g * B(i), and B(i) gets g * A(i), both where i < n

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local tir = require("tvm.tir")

---@class tvm.Partial
---@field read tvm.Expr
---@field guards tvm.Expr[] Each, and then the term, may be evaluated only if those before hold.
---@field term tvm.Expr

local LN2, LN10 = math.log(2), math.log(10)

local function constant(value, like) return tir.const(value, like.dtype) end

local function unless(condition, term) return tir.if_then_else(condition, 0, term) end

---Equal operands share the seed, so that max(x, 0) + max(-x, 0) is as symmetric as it looks.
local function share(g, wins, ties)
  return tir.if_then_else(wins, g, tir.if_then_else(ties, g * 0.5, constant(0, g)))
end

local function sign(x)
  return tir.if_then_else(x:gt(0), constant(1, x), tir.if_then_else(x:lt(0), constant(-1, x), x))
end

---By kind or intrinsic: from the seed, the value and the operands, each operand's seed.
---@type table<string, fun(g: tvm.Expr, y: tvm.Expr, ...: tvm.Expr): ...: tvm.Expr>
local RULES = {
  Add = function(g) return g, g end,
  Sub = function(g) return g, -g end,
  Mul = function(g, _, a, b) return g * b, g * a end,
  Div = function(g, y, _, b) return g / b, -g * y / b end,
  Mod = function(g, y, a, b) return g, -g * tir.round((a - y) / b) end,
  Min = function(g, _, a, b) return share(g, a:lt(b), a:eq(b)), share(g, b:lt(a), a:eq(b)) end,
  Max = function(g, _, a, b) return share(g, a:gt(b), a:eq(b)), share(g, b:gt(a), a:eq(b)) end,
  Cast = function(g, _, x) return g:astype(x.dtype) end,
  abs = function(g, _, x) return g * sign(x) end,
  sqrt = function(g, y) return g * 0.5 / y end,
  exp = function(g, y) return g * y end,
  exp2 = function(g, y) return g * y * LN2 end,
  exp10 = function(g, y) return g * y * LN10 end,
  expm1 = function(g, _, x) return g * tir.exp(x) end,
  log = function(g, _, x) return g / x end,
  log2 = function(g, _, x) return g / (x * LN2) end,
  log10 = function(g, _, x) return g / (x * LN10) end,
  log1p = function(g, _, x) return g / (1 + x) end,
  sigmoid = function(g, y) return g * y * (1 - y) end,
  erf = function(g, _, x) return g * tir.exp(-x * x) * (2 / math.sqrt(math.pi)) end,
  sin = function(g, _, x) return g * tir.cos(x) end,
  cos = function(g, _, x) return -g * tir.sin(x) end,
  tan = function(g, y) return g * (1 + y * y) end,
  sinh = function(g, _, x) return g * tir.cosh(x) end,
  cosh = function(g, _, x) return g * tir.sinh(x) end,
  tanh = function(g, y) return g * (1 - y * y) end,
  asin = function(g, _, x) return g / tir.sqrt((1 - x) * (1 + x)) end,
  acos = function(g, _, x) return -g / tir.sqrt((1 - x) * (1 + x)) end,
  atan = function(g, _, x) return g / (1 + x * x) end,
  asinh = function(g, _, x) return g / tir.hypot(x, 1) end,
  acosh = function(g, _, x) return g / (tir.sqrt(x - 1) * tir.sqrt(x + 1)) end,
  atanh = function(g, _, x) return g / ((1 - x) * (1 + x)) end,
  atan2 = function(g, _, a, b) return g * b / (a * a + b * b), -g * a / (a * a + b * b) end,
  hypot = function(g, y, a, b) return g * a / y, g * b / y end,
  fma = function(g, _, a, b) return g * b, g * a, g end,
  -- x ^ 0 and 0 ^ p are constants, though the general formulas give 0 * inf for them.
  power = function(g, y, x, p)
    return unless(p:eq(0), g * p * tir.power(x, p - 1)), unless(x:eq(0), g * y * tir.log(x))
  end,
}
RULES.FloorMod, RULES.libm_exp, RULES.libm_log = RULES.Mod, RULES.exp, RULES.log

local IS_FLAT = {}
for name in ("Var FloatImm FloorDiv floor ceil trunc round nearbyint"):gmatch("%w+") do
  IS_FLAT[name] = true
end

local function name_of(node)
  local kind = ir.kind(node)
  return kind == "Call" and node.intrinsic or kind
end

---Those through which the value changes smoothly.
local function operands_of(node)
  local kind = ir.kind(node)
  if not dtypes.is_float(node.dtype) or IS_FLAT[name_of(node)] or kind == "Read" then return {} end
  if kind == "Call" or kind == "Foreign" then return node.args end
  if kind == "Select" then return { node.if_true, node.if_false } end
  if kind == "Reduce" then return { node.source } end
  if kind == "Component" then return node.value.source.values end
  return kind == "Cast" and { node.value } or { node.a, node.b }
end

local partials = {}

---Makes the test of whether an expression changes smoothly with some tensors.
---@param is_active table<tvm.TeTensor, boolean>
---@return fun(node: tvm.Expr): boolean
function partials.dependence(is_active)
  local known = {}
  local function depends(node)
    if known[node] ~= nil then return known[node] end
    local kind, found = ir.kind(node), false
    if kind == "Address" then return depends(node.element) end
    if kind == "Read" then return is_active[node.tensor] or false end
    -- A float that is made of another's bits is no constant, though integers lie between them.
    local is_from_bits = name_of(node) == "reinterpret" and dtypes.is_float(node.dtype)
    local operands = tir.is_expr(node) and operands_of(node) or {}
    for _, operand in ipairs(is_from_bits and ir.collect(node, "Read") or operands) do
      found = found or depends(operand)
    end
    known[node] = found
    return found
  end
  return depends
end

---The nodes that depend on the tensors, users first. The arms of a Select are left out.
local function order_of(root, depends)
  local order, seen = {}, {}
  local function visit(node)
    if seen[node] or not depends(node) then return end
    seen[node] = true
    for _, operand in ipairs(ir.kind(node) == "Select" and {} or operands_of(node)) do
      visit(operand)
    end
    table.insert(order, 1, node)
  end
  visit(root)
  return order
end

---Equal reads under the same guards are one partial.
local function record(found, read, guards, term)
  for _, other in ipairs(found) do
    if other.guards == guards and ir.structural_equal(other.read, read) then
      other.term = other.term + term
      return
    end
  end
  found[#found + 1] = { read = read, guards = guards, term = term }
end

local function propagate(root, seed, guards, depends, found)
  local seeds = { [root] = seed }
  for _, node in ipairs(order_of(root, depends)) do
    local name, own = name_of(node), seeds[node]
    if name == "Read" then
      record(found, node, guards, own)
    elseif name == "Select" then
      propagate(node.if_true, own, lists.join(guards, { node.condition }), depends, found)
      local otherwise = lists.join(guards, { tir.logical_not(node.condition) })
      propagate(node.if_false, own, otherwise, depends, found)
    elseif RULES[name] then
      local operands = operands_of(node)
      for position, term in ipairs({ RULES[name](own, node, table.unpack(operands)) }) do
        local operand = operands[position]
        seeds[operand] = seeds[operand] and seeds[operand] + term or term
      end
    else
      errors.raise("the derivative of %s is not known",
        name == "Foreign" and ("the outside function '%s'"):format(node.callee) or name)
    end
  end
  return found
end

---@param expression tvm.Expr It has no reduction.
---@param seed tvm.Expr
---@param is_active table<tvm.TeTensor, boolean>
---@return tvm.Partial[]
function partials.of(expression, seed, is_active)
  return propagate(expression, seed, {}, partials.dependence(is_active), {})
end

return partials
