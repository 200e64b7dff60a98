-- MXNet's convolutions, pools and products.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.mxnet.registry")
local shapes = require("tvm.topi.shapes")
local windows = require("tvm.frontend.mxnet.windows")

local define = registry.define

define("Convolution Convolution_v1", { 2, 3 }, windows.CONVOLUTION,
  function(node, given, x, weight, bias)
    local op = windows.op("nn.conv%dd", x)
    return node:add_bias(node:call(op, { x, weight }, windows.convolution(given)), bias)
  end)

define("Deconvolution", { 2, 3 }, windows.CONVOLUTION .. " adj=() target_shape=()",
  function(node, given, x, weight, bias)
    local attrs = windows.convolution(given)
    attrs.output_padding = #given.adj > 0 and given.adj or nil
    if (given.target_shape[1] or 0) > 0 then
      attrs.padding, attrs.output_padding = {}, {}
      for number, size in ipairs(given.target_shape) do
        local span = (given.dilate[number] or 1) * (weight:dim(number + 1) - 1) + 1
        local excess = (given.stride[number] or 1) * (x:dim(number + 1) - 1) + span - size
        attrs.padding[number], attrs.output_padding[number] = (excess + 1) // 2, excess % 2
      end
    end
    return node:add_bias(node:call(windows.op("nn.conv%dd_transpose", x), { x, weight }, attrs),
      bias)
  end)

---MXNet reads 0 outside the image, and the edge between the last pixel and the end, where our
---operator fades to 0. Gives the offsets and the mask that make up for it.
local function clamped_offsets(node, given, x, offsets, weight)
  local ops = node:composer()
  local shape = {
    offsets:dim(0),
    given.num_deformable_group,
    weight:dim(2),
    weight:dim(3),
    2,
    offsets:dim(2),
    offsets:dim(3),
  }
  local all, parts, inside = ops:reshape(offsets, shape), {}, {}
  local function steps(axis, step)
    return ops:along(
      pointwise.affine(node, ops:call("arange", {}, { stop = shape[axis + 1], dtype = x.dtype }),
        step or 1),
      axis, #shape)
  end
  for number = 1, 2 do
    local base =
      ops:add(steps(number + 1, given.dilate[number]), steps(number + 4, given.stride[number]))
    base = ops:subtract(base, given.pad[number] or 0)
    local place = ops:add(base, ops:slice(all, 4, number - 1, number))
    local extent = ops:full({}, x:dim(number + 1), x.dtype)
    inside[number] = ops:call("logical_and",
      { ops:call("greater_equal", { place, 0 }), ops:call("less", { place, extent }) })
    parts[number] = ops:subtract(ops:call("minimum", { place, ops:subtract(extent, 1) }), base)
  end
  local mask = ops:cast(ops:call("logical_and", inside), x.dtype)
  return ops:reshape(ops:join(parts, 4), offsets.shape),
    ops:reshape(mask, shapes.with(offsets.shape, 2, offsets:dim(1) // 2))
end

define("_contrib_DeformableConvolution", { 3, 4 }, windows.CONVOLUTION .. " num_deformable_group=1",
  function(node, given, x, offsets, weight, bias)
    local attrs = windows.convolution(given)
    attrs.deformable_groups = given.num_deformable_group
    local args = { x, weight, clamped_offsets(node, given, x, offsets, weight) }
    return node:add_bias(node:call("nn.deformable_conv2d", args, attrs), bias)
  end)

local function pool_window(node, given, x)
  local attrs = { pool_size = given.kernel, strides = {}, padding = {} }
  for number in ipairs(given.kernel) do
    attrs.strides[number], attrs.padding[number] =
      given.stride[number] or 1, given.pad[number] or 0
  end
  attrs.ceil_mode = given.pooling_convention == "full"
  if #given.kernel ~= #x.shape - 2 then
    errors.raise("the kernel does not fit %s", shapes.text(x.shape))
  end
  -- MXNet keeps a last window that starts past the data, which our pools drop.
  for number, size in ipairs(attrs.ceil_mode and given.kernel or {}) do
    local extent, stride, pad = x:dim(number + 1), attrs.strides[number], attrs.padding[number]
    if stride + pad > size then node.demands:on_extents({ extent }) end
    if type(extent) == "number" and stride > 0
      and -((size - extent - 2 * pad) // stride) * stride >= extent + pad then
      errors.raise("its last window would hold only padding")
    end
  end
  return attrs
end

local function pool(node, given, x)
  local kind = given.pool_type
  if given.global_pool and (kind == "max" or kind == "avg") then
    return node:call(windows.op("nn.global_" .. kind .. "_pool%dd", x), { x })
  end
  local attrs = given.global_pool and { pool_size = shapes.slice(x.shape, 3) }
    or pool_window(node, given, x)
  if kind == "sum" then
    -- Sums of what is above zero, and of what is below.
    local ops, op = node:composer(), windows.op("nn.lp_pool%dd", x)
    local function total(part) return ops:call(op, { ops:call("nn.relu", { part }) }, attrs) end
    attrs.p = 1
    return ops:subtract(total(x), total(ops:call("negative", { x })))
  end
  if kind == "avg" then attrs.count_include_pad = given.count_include_pad end
  if kind == "lp" then attrs.p = given.p_value end
  return node:call(windows.op("nn." .. kind .. "_pool%dd", x), { x }, attrs)
end

define("Pooling Pooling_v1", 1, windows.POOL, pool)

define("FullyConnected", { 2, 3 }, "num_hidden no_bias:bool flatten=true",
  function(node, given, x, weight, bias)
    local rows = windows.rows(node, given, x)
    return windows.unrows(node, given, x,
      node:add_bias(node:call("nn.dense", { rows, weight }), bias))
  end)

local PRODUCT = "transpose_a=false transpose_b=false forward_stype"

define("batch_dot", 2, PRODUCT, function(node, given, a, b)
  return node:call("matmul", {
    dimensions.transposed(node, a, given.transpose_a),
    dimensions.transposed(node, b, given.transpose_b),
  })
end)

define("dot", 2, PRODUCT, function(node, given, a, b)
  local axes =
    { { given.transpose_a and 0 or #a.shape - 1 }, { given.transpose_b and #b.shape - 1 or 0 } }
  local product = node:call("tensordot", { a, b }, { axes = axes })
  return dimensions.with_an_axis(node, product)
end)

---Of { time, batch, heads * 3 * size }, the queries, keys or values, as
---{ batch * heads, time, size }.
local function projection(node, given, x, part)
  local ops = node:composer()
  local all = ops:reshape(x, { x:dim(0), x:dim(1) * given.heads, 3, -1 })
  return ops:transpose(ops:pick(all, 2, part), { 1, 0, 2 })
end

define("_contrib_interleaved_matmul_selfatt_qk", 1, "heads!int", function(node, given, x)
  local queries =
    registry.translations._contrib_div_sqrt_dim.run(node, {}, projection(node, given, x, 0))
  return node:call("nn.batch_matmul", { queries, projection(node, given, x, 1) })
end)

define("_contrib_interleaved_matmul_selfatt_valatt", 2, "heads!int",
  function(node, given, x, weights)
    local ops = node:composer()
    local mixed = ops:call("matmul", { weights, projection(node, given, x, 2) })
    return ops:reshape(ops:transpose(mixed, { 1, 0, 2 }), { x:dim(0), x:dim(1), x:dim(2) // 3 })
  end)
