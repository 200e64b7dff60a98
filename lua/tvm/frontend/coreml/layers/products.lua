-- Core ML's convolutions, pools and matrix products.

local dimensions = require("tvm.frontend.common.dimensions")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")

local define = require("tvm.frontend.coreml.registry").define

local function biased(node, given, x, axis)
  if not given.hasBias then return x end
  return node:call("nn.bias_add", { x, node:weights(given.bias, { x:dim(axis) }) }, { axis = axis })
end

local function padding_of(given)
  if given.same then return given.same.asymmetryMode == 1 and "same_lower" or "same_upper" end
  if given.includeLastPixel then
    local amounts = given.includeLastPixel.paddingAmounts
    return #amounts > 0 and amounts or 0
  end
  local amounts = given.valid and given.valid.paddingAmounts
  local height, width = table.unpack(amounts and amounts.borderAmounts or {})
  height, width = height or {}, width or {}
  return {
    height.startEdgeSize or 0,
    width.startEdgeSize or 0,
    height.endEdgeSize or 0,
    width.endEdgeSize or 0,
  }
end

---What a stated size has beyond the one that the padding gives.
local function output_padding(attrs, sizes, taps, x)
  local extra = {}
  for number, size in ipairs(sizes) do
    local span = attrs.dilation[number] * (taps[number] - 1) + 1
    local padding = attrs.padding[number] + attrs.padding[number + #taps]
    extra[number] = size - ((x:dim(number + 1) - 1) * attrs.strides[number] + span - padding)
  end
  return extra
end

local function convolve(node, given, attrs, taps, inputs, x, weights)
  local op, outputs = ("nn.conv%dd"):format(#taps), given.outputChannels
  if attrs.groups < 1 then errors.raise("it has %d groups", attrs.groups) end
  if not given.isDeconvolution then
    weights = weights or node:weights(given.weights, lists.join({ outputs, inputs }, taps))
    return biased(node, given, node:call(op, { x, weights }, attrs), 1)
  end
  weights = weights
    or node:weights(given.weights, lists.join({ x:dim(1), outputs // attrs.groups }, taps), 1)
  local sizes = given.outputShape
    and shapes.slice(given.outputShape, math.max(1, #given.outputShape - #taps + 1))
  local is_complete = sizes and math.min(#attrs.strides, #attrs.dilation) >= #taps
  if is_complete and type(attrs.padding) == "table" and #attrs.padding == 2 * #taps then
    attrs.output_padding = output_padding(attrs, sizes, taps, x)
  else
    attrs.output_size = sizes
  end
  return biased(node, given, node:call(op .. "_transpose", { x, weights }, attrs), 1)
end

local CONVOLUTION =
  " outputChannels=0 nGroups=1 isDeconvolution=false hasBias=false weights bias outputShape:ints"

define("convolution", { 1, 2 },
  "kernelChannels=0 kernelSize=(3,3) stride=(1,1) dilationFactor=(1,1) valid same" .. CONVOLUTION,
  function(node, given, x, weights)
    local attrs = {
      strides = given.stride,
      dilation = given.dilationFactor,
      padding = padding_of(given),
      groups = given.nGroups,
    }
    return node:on_images(x, function(images)
      return convolve(node, given, attrs, given.kernelSize, given.kernelChannels, images, weights)
    end)
  end)

define("pooling", 1, [[type=0|1|2 kernelSize=(3,3) stride=(1,1) valid same includeLastPixel
  avgPoolExcludePadding=false globalPooling=false]],
  function(node, given, x)
    local kind = ({ [0] = "max", "avg", "lp" })[given.type]
    return node:on_images(x, function(images)
      if given.globalPooling and kind ~= "lp" then
        return node:call("nn.global_" .. kind .. "_pool2d", { images })
      end
      local attrs = given.globalPooling and { pool_size = shapes.slice(images.shape, 3) }
        or {
          pool_size = given.kernelSize,
          strides = given.stride,
          padding = padding_of(given),
          ceil_mode = given.includeLastPixel ~= nil,
        }
      if kind == "avg" then attrs.count_include_pad = not given.avgPoolExcludePadding end
      return node:call("nn." .. kind .. "_pool2d", { images }, attrs)
    end)
  end)

local VOLUME =
  [[ kernelDepth=0 kernelHeight=0 kernelWidth=0 strideDepth=1 strideHeight=1 strideWidth=1
  paddingType=0|1|2 customPaddingFront=0 customPaddingBack=0 customPaddingTop=0
  customPaddingBottom=0 customPaddingLeft=0 customPaddingRight=0 ]]

local function triple(given, name)
  return { given[name .. "Depth"], given[name .. "Height"], given[name .. "Width"] }
end

local function volume_window(given)
  local padding = lists.map({ "Front", "Top", "Left", "Back", "Bottom", "Right" }, function(side)
    return given.paddingType == 0 and given["customPadding" .. side] or 0
  end)
  return {
    strides = triple(given, "stride"),
    padding = given.paddingType == 2 and "same_upper" or padding,
  }
end

define("convolution3d", 1,
  "inputChannels dilationDepth=1 dilationHeight=1 dilationWidth=1" .. VOLUME .. CONVOLUTION,
  function(node, given, x)
    local attrs = volume_window(given)
    attrs.dilation, attrs.groups = triple(given, "dilation"), given.nGroups
    return convolve(node, given, attrs, triple(given, "kernel"),
      x:dim(1) // math.max(given.nGroups, 1), x)
  end)

define("pooling3d", 1, "type=0|1 countExcludePadding=false" .. VOLUME, function(node, given, x)
  local attrs = volume_window(given)
  attrs.pool_size = triple(given, "kernel")
  if given.type == 1 then attrs.count_include_pad = not given.countExcludePadding end
  return node:call(given.type == 1 and "nn.avg_pool3d" or "nn.max_pool3d", { x }, attrs)
end)

define("globalPooling3d", 1, "type=0|1", function(node, given, x)
  return node:call(given.type == 1 and "nn.global_avg_pool3d" or "nn.global_max_pool3d", { x })
end)

local MATRIX = " hasBias=false weights bias int8DynamicQuantize=false|"

---From four axes on, the last three are one row, and the result has its channels there.
local function on_rows(node, x, apply)
  local rank = #x.shape
  local leading = shapes.slice(x.shape, 1, rank > 3 and rank - 3 or rank - 1)
  local result =
    apply(rank == 2 and x or node:call("nn.batch_flatten", { x }, { axis = #leading }))
  return rank == 2 and result
    or node:reshape(result, lists.join(leading, { result:dim(1) }, rank > 3 and { 1, 1 } or {}))
end

define("innerProduct", 1, "inputChannels=0 outputChannels=0" .. MATRIX, function(node, given, x)
  local weights = node:weights(given.weights, { given.outputChannels, given.inputChannels })
  return on_rows(node, x, function(rows)
    return biased(node, given, node:call("nn.dense", { rows, weights }), 1)
  end)
end)

-- Stored weights are { out, in }.
define("batchedMatmul", { 1, 2 },
  "transposeA=false transposeB=false weightMatrixFirstDimension=0 weightMatrixSecondDimension=0"
    .. MATRIX,
  function(node, given, a, b)
    if b then
      return node:with_an_axis(node:call("matmul", {
        dimensions.transposed(node, a, given.transposeA),
        dimensions.transposed(node, b, given.transposeB),
      }))
    end
    local weights = node:weights(given.weights,
      { given.weightMatrixSecondDimension, given.weightMatrixFirstDimension })
    return biased(node, given,
      node:call("matmul", { a, dimensions.transposed(node, weights, true) }), -1)
  end).broadcasts = 2

local function embed(node, given, indices, size, count)
  local entries = dimensions.transposed(node, node:weights(given.weights, { size, count }), true)
  return biased(node, given, node:call("take", { entries, node:cast(indices, "int64") }), -1)
end

define("embedding", 1, "inputDim=0 outputChannels=0" .. MATRIX, function(node, given, x)
  return on_rows(node, x, function(rows)
    return embed(node, given, node:reshape(rows, { rows:dim(0) }), given.outputChannels,
      given.inputDim)
  end)
end)

define("embeddingND", 1, "vocabSize=0 embeddingSize=0" .. MATRIX, function(node, given, x)
  return embed(node, given, node:call("squeeze", { x }, { axis = -1 }), given.embeddingSize,
    given.vocabSize)
end)

define("dot", 2, "cosineSimilarity=false", function(node, given, a, b)
  local ops = node:composer()
  local function dot(x, y)
    return ops:call("sum", { ops:multiply(x, y) }, { axis = -3, keepdims = true })
  end
  if not given.cosineSimilarity then return dot(a, b) end
  return ops:divide(dot(a, b), ops:call("sqrt", { ops:multiply(dot(a, a), dot(b, b)) }))
end)
