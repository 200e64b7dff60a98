-- ONNX's operators for signals, and for encoded images.

local errors = require("tvm.runtime.errors")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function scalar(node, position) return (node:known(position) or {})[1] end

operators.DFT = {
  inputs = { 1, 3 },
  attributes = { axis = "int", inverse = "int", onesided = "int" },
  translate = function(node, x)
    return node:call("signal.dft", { x }, {
      axis = node.opset < 20 and (node.attributes.axis or 1) or scalar(node, 3),
      length = scalar(node, 2),
      inverse = node:flag("inverse"),
      onesided = node:flag("onesided"),
    })
  end,
}

operators.STFT = {
  inputs = { 2, 4 },
  attributes = { onesided = "int" },
  translate = function(node, signal, _, window)
    if #signal.shape == 2 then signal = node:call("expand_dims", { signal }, { axis = 2 }) end
    local length = scalar(node, 4)
    if window and type(length) == "number" and window.shape[1] ~= length then
      errors.raise("frame_length is %d, but the window has shape %s", length, window.shape)
    end
    window = window or node:composer():full({ length or signal:dim(1) }, 1, signal.dtype)
    return node:call("signal.stft", { signal, window },
      { step = scalar(node, 2), onesided = node:flag("onesided", true) })
  end,
}

local function define_window(name, attributes, coefficients)
  attributes.output_datatype, attributes.periodic = "int", "int"
  operators[name] = {
    inputs = { 1, 1 },
    attributes = attributes,
    translate = function(node)
      return node:call("signal.cosine_window", {}, {
        size = scalar(node, 1),
        coefficients = coefficients(node),
        periodic = node:flag("periodic", true),
        dtype = node:dtype("output_datatype"),
      })
    end,
  }
end

define_window("HannWindow", {}, function() return { 0.5, 0.5 } end)
define_window("BlackmanWindow", {}, function() return { 0.42, 0.5, 0.08 } end)
define_window("HammingWindow", { alpha = "float", beta = "float" }, function(node)
  if node.opset < 29 then return { 25 / 46, 21 / 46 } end
  return { node.attributes.alpha or 0.54, node.attributes.beta or 0.46 }
end)

operators.MelWeightMatrix = {
  inputs = { 5, 5 },
  attributes = { output_datatype = "int" },
  translate = function(node)
    return node:call("signal.mel_weight_matrix", {}, {
      bands = scalar(node, 1),
      dft_length = scalar(node, 2),
      sample_rate = scalar(node, 3),
      low_hertz = scalar(node, 4),
      high_hertz = scalar(node, 5),
      dtype = node:dtype("output_datatype"),
    })
  end,
}

operators.ImageDecoder = {
  inputs = { 1, 1 },
  attributes = { pixel_format = { "RGB", "BGR", "Grayscale" } },
  translate = function(node, bytes)
    local size = node:read_sizes(node:call("image.measure", { bytes }, {}))
    return node:call("image.decode", { bytes },
      { size = size, pixel_format = node.attributes.pixel_format })
  end,
}

return operators
