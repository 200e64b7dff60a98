-- For each kind of Darknet layer: what it reads, in the order of the weights file, and the
-- channels, height and width that it gives. Any other kind reads no weights, and keeps the shape.

local errors = require("tvm.runtime.errors")
local windows = require("tvm.frontend.darknet.windows")

---@type table<string, fun(layer: tvm.DarknetLayer, given: table, ...: integer): integer[]>
local layouts = {}

local function take_norm(layer, given, prefix, count)
  for _, role in ipairs(given.batch_normalize and { "scales", "mean", "variance" } or {}) do
    layer:take(prefix .. role, { count })
  end
end

local function windowed(window, size, channels, height, width)
  local function places(extent, axis)
    local padded = extent + window.padding[axis] + window.padding[axis + 2]
    return (padded - (window.dilation or 1) * (size - 1) - 1) // window.strides[axis] + 1
  end
  return { channels, places(height, 1), places(width, 2) }
end

function layouts.convolutional(layer, given, channels, ...)
  local filters, size = given.filters, given.size
  if channels % given.groups ~= 0 then
    errors.raise("%d channels do not divide into %d groups", channels, given.groups)
  end
  layer:take("biases", { filters })
  take_norm(layer, given, "", filters)
  layer:take("weights", { filters, channels // given.groups, size, size })
  return windowed(windows.convolution(given), size, filters, ...)
end

local function take_connected(layer, given, prefix, inputs, outputs)
  layer:take(prefix .. "biases", { outputs })
  layer:take(prefix .. "weights", { outputs, inputs })
  take_norm(layer, given, prefix, outputs)
  return { outputs, 1, 1 }
end

function layouts.connected(layer, given, channels, height, width)
  return take_connected(layer, given, "", channels * height * width, given.output)
end

function layouts.rnn(layer, given, channels, height, width)
  local hidden = given.hidden or given.output
  layer:keep(hidden)
  take_connected(layer, given, "input.", channels * height * width, hidden)
  take_connected(layer, given, "self.", hidden, hidden)
  return take_connected(layer, given, "output.", hidden, given.output)
end

function layouts.maxpool(_, given, ...)
  local window = windows.pool(given)
  return windowed(window, window.pool_size, ...)
end

layouts.local_avgpool = layouts.maxpool

function layouts.avgpool(_, _, channels) return { channels, 1, 1 } end
function layouts.softmax(_, _, channels, height, width)
  return { channels * height * width, 1, 1 }
end
function layouts.crop(_, given, channels)
  return { channels, given.crop_height, given.crop_width }
end

function layouts.upsample(_, given, channels, height, width)
  return { channels, height * given.stride, width * given.stride }
end

function layouts.reorg(_, given, channels, height, width)
  local stride = given.stride
  return { channels * stride * stride, height // stride, width // stride }
end

function layouts.route(layer, given)
  local channels, shape = 0, { 0, 0, 0 }
  for _, number in ipairs(given.layers) do
    shape = layer:read(number)
    channels = channels + shape[1] // given.groups
  end
  return { channels, shape[2], shape[3] }
end

function layouts.shortcut(layer, given, ...)
  for _, number in ipairs(given.from) do layer:read(number) end
  return { ... }
end

function layouts.scale_channels(layer, given) return layer:read(given.from) end

layouts.sam = layouts.scale_channels

function layouts.yolo(layer, _, ...)
  table.insert(layer.node.inputs, "data")
  return { ... }
end

return layouts
