-- Float products that are rounded before they are added, as in TFLite's reference kernels.
--
-- A fused multiply-add differs from that only in the last bit. But where the sum is then quantised,
-- that bit now and then becomes a whole step.

local combine = require("tvm.topi.broadcast").combine
local composite = require("tvm.topi.composite")
local conv = require("tvm.topi.nn.conv")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

---Adding -0 changes no number, and a back end fuses nothing more into an `fma`.
local function product(a, b) return tir.fma(a, b, tir.const(-0.0, a.dtype)) end

local function sum_of_products(a, b, axes) return te.sum(product(a, b), { axis = axes }) end

operator.define("qnn.unfused_multiply", {
  check = function(a, b) dtypes.expect("float", a, b) end,
  compute = function(a, b) return combine("multiply", { a, b }, product) end,
})

local function outputs_first(weight) return composite.tensors:transpose(weight, { 3, 0, 1, 2 }) end

-- `nn.conv2d`, but the weight is { in / groups, height, width, out }.
operator.define("qnn.unfused_conv2d", {
  attrs = conv.attributes({}),
  check = function(data, weight, attrs)
    dtypes.expect("float", data, weight)
    shapes.expect(weight, { false, false, false, false }, "the weight")
    conv.check(2, data, outputs_first(weight), attrs)
  end,
  compute = function(data, weight, attrs)
    return conv.convolve("conv2d", data, outputs_first(weight), attrs, nil, sum_of_products)
  end,
})
