-- PyTorch's products of matrices.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")
local spellings = require("tvm.frontend.pytorch.spellings")

local CONTIGUOUS = { layout = true }

local function product(node, a, b) return node:apply("matmul", a, b) end

define("linear", "input, weight, bias=None", function(node, ...)
  return node:linear(...)
end, CONTIGUOUS)
define("matmul mv dot", "self, other", product, CONTIGUOUS)
define("mm", "self, mat2", product, CONTIGUOUS)

define("bmm", "self, mat2", function(node, a, b)
  local stacks = spellings.unflattened(a, b)
  if not stacks then return product(node, a, b) end
  return node:reshape(node:call("matmul", stacks), { a:dim(0), a:dim(1), b:dim(2) })
end, CONTIGUOUS)

local function scaled(node, x, factor)
  return factor == 1 and x or node:apply("multiply", x, factor)
end

define("addmm baddbmm", "self, mat1, mat2, *, Scalar beta=1, Scalar alpha=1",
  function(node, x, a, b, beta, alpha)
    local result = scaled(node, product(node, a, b), alpha)
    return beta == 0 and result or node:apply("add", result, scaled(node, x, beta))
  end, CONTIGUOUS)

define("outer", "self, vec2", function(node, a, b)
  return node:call("multiply", node:promote({ node:apply("expand_dims", a, { axis = 1 }), b }))
end)

-- `path` only chooses the order of the products.
define("einsum", "str equation, Tensor[] tensors, *, int[] path=None",
  function(node, equation, operands)
    return node:call("einsum", operands, { equation = equation })
  end)

define("tensordot", "self, other, int[] dims_self, int[] dims_other",
  function(node, a, b, own, others)
    return node:apply("tensordot", a, b, { axes = { own, others } })
  end)

define("bilinear", "input1, input2, weight, bias=None", function(node, a, b, weight, bias)
  local result = node:call("einsum", { a, weight, b }, { equation = "...i,oij,...j->...o" })
  return bias and node:apply("add", result, bias) or result
end)

define("linalg_cross", "self, other, *, dim=-1", function(node, a, b, axis)
  if a:dim(axis) ~= 3 then errors.raise("the axis must have 3 elements") end
  local function turned(x, shift)
    return node:apply("take", x,
      node:apply("floor_mod", node:apply("add", node:range(3), shift), 3), { axis = axis })
  end
  return node:apply("subtract", node:apply("multiply", turned(a, 1), turned(b, 2)),
    node:apply("multiply", turned(a, 2), turned(b, 1)))
end)

define("_weight_norm", "v, g, dim=0", function(node, direction, length, axis)
  local all = shapes.axes_from(0, #direction.shape)
  local axes = axis == -1 and all or shapes.without(all, shapes.position(axis, #all))
  local squares = node:apply("sum", node:apply("multiply", direction, direction),
    { axis = axes, keepdims = true })
  return node:apply("multiply", direction,
    node:apply("divide", length, node:apply("sqrt", squares)))
end)
