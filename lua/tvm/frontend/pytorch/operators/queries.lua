-- PyTorch's operators that tell something about a tensor as a Python value.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")
local stored = require("tvm.frontend.pytorch.stored")

local ANY_TENSOR = { quantized = "moves", takes_nested = true }

for names, tell in pairs({
  ["size prim::shape"] = function(x) return lists.join(x.shape) end,
  dim = function(x) return #x.shape end,
  len = function(x) return x:dim(0) end,
  ["numel sym_numel"] = function(x) return shapes.product(x.shape) end,
  is_floating_point = function(x) return x.dtype:find("float") ~= nil end,
  ["prim::dtype"] = function(x, tensor) return stored.code(x.dtype, tensor.quantization) end,
  ["prim::is_quantized"] = function(_, tensor) return tensor.quantization ~= nil end,
  is_contiguous = function(_, tensor) return tensor.is_contiguous == true end,
}) do
  define(names, "self", function(node, x) return tell(x, node.self) end, ANY_TENSOR)
end

define("size sym_size", "self, int dim", function(_, x, axis) return x:dim(axis) end, ANY_TENSOR)

define("item _local_scalar_dense ScalarImplicit prim::ImplicitTensorToNum", "self",
  function(node, x)
    return scalars.of(node, x)
  end)

for names, dtype in pairs({ Int = "int64", Float = "float64", ["Bool is_nonzero"] = "bool" }) do
  define(names, "self", function(node, x) return scalars.of(node, x, dtype) end)
end

local MOST_LISTED = 1 << 12

local function as_lists(node, x)
  if #x.shape == 0 then return scalars.of(node, x) end
  local items = {}
  for number = 1, x:dim(0) do
    items[number] = as_lists(node, slices.pick(node, x, 0, number - 1))
  end
  return items
end

define("tolist", "self", function(node, x)
  node.demands:on_extents(x.shape)
  if extents.count(x.shape) > MOST_LISTED then
    errors.raise("it needs a tensor of a fixed shape, with at most %d elements", MOST_LISTED)
  end
  return as_lists(node, x)
end)

define("equal", "self, other", function(node, a, b)
  if not extents.same_shape(a.shape, b.shape) then
    node.demands:on_extents(lists.join(a.shape, b.shape))
  end
  if #a.shape ~= #b.shape then return false end
  for position, extent in ipairs(a.shape) do
    if scalars.combine(node, "equal", extent, b.shape[position]) == false then return false end
  end
  return scalars.of(node, node:apply("all", node:call("equal", node:promote({ a, b }))))
end)

define("_assert_async", "self, assert_msg='an assertion'", function(node, x, message)
  node.run:require(node, scalars.of(node, x, "bool"), message)
end)
