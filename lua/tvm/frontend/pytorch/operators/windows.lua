-- PyTorch's convolutions and pools.

local arith = require("tvm.arith")
local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local spatial = require("tvm.frontend.pytorch.spatial")

local spread = spatial.spread

local function convolve(node, x, weight, bias, strides, padding, dilation, groups, output_padding)
  local count = #weight.shape - 2
  local op, attrs = spatial.convolution({ strides = strides, padding = padding, dilation = dilation,
    groups = groups, output_padding = output_padding }, count)
  return spatial.batched(node, x, count, function(images)
    local result = node:apply("nn." .. op, images, weight, attrs)
    return bias and node:apply("nn.bias_add", result, bias) or result
  end)
end

local LAYER = "input, weight, bias=None, int[] stride=1, "

define("conv1d conv2d conv3d", LAYER .. "int[] padding=0, int[] dilation=1, groups=1", convolve)
define("conv1d conv2d conv3d _convolution_mode", LAYER .. "str padding, int[] dilation=1, groups=1",
  convolve)

define("conv_transpose1d conv_transpose2d conv_transpose3d",
  LAYER .. "int[] padding=0, int[] output_padding=0, groups=1, int[] dilation=1",
  function(node, x, weight, bias, strides, padding, extra, groups, dilation)
    return convolve(node, x, weight, bias, strides, padding, dilation, groups, extra)
  end)

-- The last four arguments choose among cuDNN's algorithms.
define("convolution _convolution", LAYER .. [[int[] padding, int[] dilation, bool transposed,
  int[] output_padding, int groups, benchmark=False, deterministic=False, cudnn_enabled=False,
  allow_tf32=False]],
    function(node, x, weight, bias, strides, padding, dilation, is_transposed, extra, groups)
  return convolve(node, x, weight, bias, strides, padding, dilation, groups,
    is_transposed and extra or nil)
end)

local function window(count, size, strides, padding, rounds_up)
  return {
    pool_size = spread(size, count),
    strides = spread(#strides > 0 and strides or size, count),
    padding = spread(padding, count),
    ceil_mode = rounds_up,
  }
end

---The peaks, and their offsets within each channel.
local function peaks_and_places(node, x, count, attrs)
  local op = ("nn.max_pool%dd"):format(count)
  local places = node:apply(op .. "_indices", x, attrs)
  return node:apply(op, x, attrs),
    node:apply("floor_mod", places, shapes.product(shapes.slice(x.shape, 3)))
end

---The pool that an adaptive one is, if its windows are all alike.
local function even_window(x, size)
  local attrs = { pool_size = {} }
  for number, count in ipairs(size) do
    local extent = x.shape[number + 2]
    if type(extent) ~= "number" or type(count) ~= "number" or count < 1 or extent % count ~= 0 then
      return nil
    end
    attrs.pool_size[number] = extent // count
  end
  attrs.strides = attrs.pool_size
  return attrs
end

local function adaptive(node, kind, x, size)
  local is_global = true
  for _, count in ipairs(size) do is_global = is_global and count == 1 end
  if is_global then return node:apply(("nn.global_%s_pool%dd"):format(kind, #size), x) end
  return node:apply(("nn.adaptive_%s_pool%dd"):format(kind, #size), x, { output_size = size })
end

local POOL = "self, int[] kernel_size, int[] stride=[], int[] padding=0, "
local MAX_POOL = POOL .. "int[] dilation=1, ceil_mode=False"

for count = 1, 3 do
  local function named(pattern) return (pattern:gsub("#", count)) end
  local function max_pool(has_places)
    return function(node, x, size, strides, padding, dilation, rounds_up)
      local attrs = window(count, size, strides, padding, rounds_up)
      attrs.dilation = spread(dilation, count)
      return spatial.batched(node, x, count, function(images)
        if has_places then return peaks_and_places(node, images, count, attrs) end
        return node:apply(named("nn.max_pool#d"), images, attrs)
      end)
    end
  end
  define(named("max_pool#d"), MAX_POOL, max_pool(false), { quantized = "moves" })
  define(named("max_pool#d_with_indices"), MAX_POOL, max_pool(true))

  define(named("avg_pool#d"),
    POOL .. "ceil_mode=False, count_include_pad=True, int divisor_override=None",
    function(node, x, size, strides, padding, rounds_up, counts_padding, divisor)
      local attrs = window(count, size, strides, padding, rounds_up)
      if divisor and rounds_up then
        errors.raise("divisor_override with ceil_mode is not supported")
      end
      attrs.count_include_pad = counts_padding or divisor ~= nil
      return spatial.batched(node, x, count, function(images)
        local means = node:apply(named("nn.avg_pool#d"), images, attrs)
        return divisor and node:apply("multiply", means, shapes.product(attrs.pool_size) / divisor)
          or means
      end)
    end, { quantized = "same" })

  define(named(count > 1 and "adaptive_avg_pool#d _adaptive_avg_pool#d" or "adaptive_avg_pool#d"),
    "self, size[] output_size", function(node, x, size)
      return spatial.batched(node, x, count, function(images)
        return adaptive(node, "avg", images, spread(size, count))
      end)
    end, { quantized = "same" })

  define(named("adaptive_max_pool#d"), "self, size[] output_size", function(node, x, size)
    size = spread(size, count)
    return spatial.batched(node, x, count, function(images)
      local attrs = even_window(images, size)
      return adaptive(node, "max", images, size),
        attrs and select(2, peaks_and_places(node, images, count, attrs))
        or { kind = "place in a window of an adaptive pool whose windows differ" }
    end)
  end)
end

define("max_unpool2d", "self, indices, size[] output_size", function(node, x, places, size)
  local planes = shapes.slice(x.shape, 1, #x.shape - 2)
  local function rows(value) return node:reshape(value, lists.join(planes, { -1 })) end
  local zeros = node:full(lists.join(planes, { shapes.product(size) }), 0, x.dtype)
  return node:reshape(node:apply("scatter", zeros, rows(places), rows(x), { axis = -1 }),
    lists.join(planes, size))
end)

local BLOCKS = "int[] kernel_size, int[] dilation, int[] padding, int[] stride"

define("im2col", "self, " .. BLOCKS, function(node, x, size, dilation, padding, strides)
  size, dilation, padding, strides =
    spread(size, 2), spread(dilation, 2), spread(padding, 2), spread(strides, 2)
  return spatial.batched(node, x, 2, function(images)
    local margins = { 0, 0, padding[1], padding[2] }
    local taken = node:apply("nn.pad", images, { pad_before = margins, pad_after = margins })
    for number = 2, 1, -1 do
      local reach = dilation[number] * (size[number] - 1) + 1
      local starts =
        node:range(arith.simplify((taken:dim(number + 1) - reach) // strides[number] + 1))
      local taps =
        node:reshape(node:apply("multiply", node:range(size[number]), dilation[number]), { -1, 1 })
      local places = node:apply("add", taps, node:apply("multiply", starts, strides[number]))
      taken = node:apply("take", taken, places, { axis = number + 1 })
    end
    return node:reshape(node:swap(taken, 3, 4),
      { images:dim(0), images:dim(1) * size[1] * size[2], -1 })
  end)
end)

define("col2im", "self, size[] output_size, " .. BLOCKS,
  function(node, x, size, block, dilation, padding, strides)
    return spatial.batched(node, x, 1, function(columns)
      return node:apply("nn.col2im", columns, {
        size = spread(size, 2),
        block_size = spread(block, 2),
        dilation = spread(dilation, 2),
        padding = spread(padding, 2),
        strides = spread(strides, 2),
      })
    end)
  end)
