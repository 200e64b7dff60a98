-- What ONNX Runtime 1.32 gives for single nodes that ONNX's suites lack. `false` is left out.

local MICROSOFT = "com.microsoft"

-- The spec fills these three with its pattern, times `step`, plus `middle`.
local function reals(...) return { shape = { ... }, step = 1 / 8, middle = 0 } end
local function bytes(...) return { shape = { ... }, dtype = "uint8", step = 9, middle = 110 } end
local function signed(...) return { shape = { ... }, dtype = "int8", step = 5, middle = 0 } end

local function scale(value) return { shape = {}, value } end
local function zero(value) return { shape = {}, dtype = "uint8", value } end

return {
  {
    op = "MaxRoiPool",
    attributes = { pooled_shape = { 2, 2 }, spatial_scale = 0.5 },
    inputs = { reals(2, 1, 5, 6), { shape = { 2, 5 }, 1, 1, 1, 8, 6, 0, 30, 30, 40, 40 } },
    outputs = { { shape = { 2, 1, 2, 2 }, 0.25, 1.125, 1.125, 0.75, 0, 0, 0, 0 } },
  },
  {
    op = "GlobalLpPool",
    attributes = { p = 3 },
    inputs = { reals(1, 2, 3, 2) },
    outputs = { { shape = { 1, 2, 1, 1 }, 1.8287, 1.7875 } },
  },
  {
    op = "GRU",
    attributes = { hidden_size = 2, linear_before_reset = 1, clip = 0.5, direction = "reverse" },
    inputs = { reals(3, 1, 2), reals(1, 6, 2), reals(1, 6, 2), reals(1, 12) },
    outputs = { false, { shape = { 1, 1, 2 }, 0.37854, 0.20859 } },
  },
  {
    op = "LSTM",
    attributes = { hidden_size = 2, input_forget = 1 },
    inputs = {
      reals(1, 1, 2), reals(1, 8, 2), reals(1, 8, 2), false, false, reals(1, 1, 2), reals(1, 1, 2),
    },
    outputs = {
      false, { shape = { 1, 1, 2 }, 0.026802, 0.35117 }, { shape = { 1, 1, 2 }, 0.13878, 0.56879 },
    },
  },
  {
    op = "Gelu",
    domain = MICROSOFT,
    inputs = { reals(3) },
    outputs = { { shape = { 3 }, 0, -0.11628, -0.15866 } },
  },
  {
    op = "FastGelu",
    domain = MICROSOFT,
    inputs = { reals(1, 3), reals(3) },
    outputs = { { shape = { 1, 3 }, 1.2585, -0.11651, -0.16628 } },
  },
  {
    op = "BiasGelu",
    domain = MICROSOFT,
    inputs = { reals(1, 3), reals(3) },
    outputs = { { shape = { 1, 3 }, 1.2587, -0.11628, -0.16624 } },
  },
  {
    op = "QuickGelu",
    domain = MICROSOFT,
    inputs = { reals(3) },
    outputs = { { shape = { 3 }, 0, -0.12079, -0.1542 } },
  },
  {
    op = "FusedMatMul",
    domain = MICROSOFT,
    attributes = { transA = 1, transBatchA = 1, transB = 1, alpha = 0.5 },
    inputs = { reals(3, 2, 1), reals(2, 2, 3) },
    outputs = { { shape = { 2, 1, 2 }, -0.14062, -0.5, 0.75781, 0.35156 } },
  },
  {
    op = "FusedConv",
    domain = MICROSOFT,
    attributes = { activation = "Clip", activation_params = { -1.0, 2.0 } },
    inputs = { reals(1, 2, 3, 3), reals(1, 2, 2, 2), reals(1), reals(1, 1, 2, 2) },
    outputs = { { shape = { 1, 1, 2, 2 }, -0.5625, -1, 2, -1 } },
  },
  {
    op = "FusedGemm",
    domain = MICROSOFT,
    attributes = { transB = 1, activation = "LeakyRelu", activation_alpha = 0.25 },
    inputs = { reals(1, 3), reals(4, 3), reals(4) },
    outputs = { { shape = { 1, 4 }, -0.125, 0.015625, 0.09375, 1.5312 } },
  },
  {
    op = "SkipLayerNormalization",
    domain = MICROSOFT,
    inputs = { reals(1, 1, 4), reals(1, 1, 4), reals(4), reals(4), reals(4) },
    outputs = {
      { shape = { 1, 1, 4 }, 1.1632, -0.44314, 1.9679, 0.56431 }, false, false,
      { shape = { 1, 1, 4 }, 1.125, -0.125, -1.875, 1.625 },
    },
  },
  {
    op = "SkipSimplifiedLayerNormalization",
    domain = MICROSOFT,
    inputs = { reals(1, 1, 4), reals(1, 1, 4), reals(4) },
    outputs = { { shape = { 1, 1, 4 }, -0.15798, -1.7378, 0.6463, 0.68938 } },
  },
  {
    op = "EmbedLayerNormalization",
    domain = MICROSOFT,
    inputs = {
      { shape = { 1, 2 }, dtype = "int32", 2, 1 }, { shape = { 1, 2 }, dtype = "int32", 0, 1 },
      reals(3, 3), reals(4, 3), reals(2, 3), reals(3), reals(3),
      { shape = { 1, 2 }, dtype = "int32", 1, 0 },
    },
    outputs = {
      { shape = { 1, 2, 3 }, 0.10289, 0.88605, -1.5476, 1.2064, 1.2671, -1.4797 },
      { shape = { 1 }, dtype = "int32", 1 },
    },
  },
  {
    op = "Attention",
    domain = MICROSOFT,
    attributes = { num_heads = 2 },
    inputs = { reals(1, 3, 2), reals(2, 6), reals(6), { shape = { 2 }, dtype = "int32", 3, 1 } },
    outputs = { { shape = { 1, 3, 2 }, -1.5081, -1.9876, -1.2233, -1.841, -1.3166, -1.9601 } },
  },
  {
    op = "Attention",
    domain = MICROSOFT,
    attributes = { num_heads = 1, unidirectional = 1 },
    inputs = { reals(1, 2, 2), reals(2, 6), reals(6), false, reals(2, 1, 1, 1, 2) },
    outputs = {
      { shape = { 1, 2, 2 }, -1.2383, 0.62313, -1.2193, -2.408 }, { shape = { 2, 1, 1, 3, 2 },
      -0.25, 1.25, 0.078125, 0.65625, -2.4844, 1.6562, -1.25, 0.875, -1.2188, 0.20312, -1.2188,
      -2.4844 },
    },
  },
  {
    op = "MultiHeadAttention",
    domain = MICROSOFT,
    attributes = { num_heads = 2, scale = 0.25 },
    inputs = {
      reals(1, 2, 4), reals(1, 3, 4), reals(1, 3, 2), reals(10),
      { shape = { 1, 3 }, dtype = "int32", 1, 0, 1 }, reals(1, 2, 2, 3),
    },
    outputs = { { shape = { 1, 2, 2 }, -1.2317, 0.4189, -1.5973, 0.97109 } },
  },
  {
    op = "QLinearAdd",
    domain = MICROSOFT,
    inputs = {
      bytes(4), scale(0.013), zero(100), bytes(4), scale(0.021), zero(130), scale(0.0317),
      zero(120),
    },
    outputs = { { shape = { 4 }, dtype = "uint8", 170, 64, 93, 120 } },
  },
  {
    op = "QLinearMul",
    domain = MICROSOFT,
    inputs = {
      bytes(4), scale(0.013), zero(100), bytes(4), scale(0.021), zero(130), scale(0.0317),
      zero(120),
    },
    outputs = { { shape = { 4 }, dtype = "uint8", 126, 142, 121, 76 } },
  },
  {
    op = "QLinearSigmoid",
    domain = MICROSOFT,
    inputs = { bytes(4), scale(0.031), zero(120), scale(0.0127), zero(90) },
    outputs = { { shape = { 4 }, dtype = "uint8", 123, 93, 96, 161 } },
  },
  {
    op = "QLinearLeakyRelu",
    domain = MICROSOFT,
    attributes = { alpha = 0.25 },
    inputs = { bytes(4), scale(0.031), zero(120), scale(0.0127), zero(90) },
    outputs = { { shape = { 4 }, dtype = "uint8", 84, 23, 40, 255 } },
  },
  {
    op = "QLinearSoftmax",
    domain = MICROSOFT,
    attributes = { axis = 1, opset = 11 },
    inputs = { bytes(1, 2, 2), scale(0.01), zero(120), scale(0.0039062), zero(0) },
    outputs = { { shape = { 1, 2, 2 }, dtype = "uint8", 62, 23, 30, 140 } },
  },
  {
    op = "QLinearGlobalAveragePool",
    domain = MICROSOFT,
    attributes = { channels_last = 1 },
    inputs = { bytes(1, 2, 3, 2), scale(0.031), zero(120), scale(0.0127), zero(90) },
    outputs = { { shape = { 1, 1, 1, 2 }, dtype = "uint8", 22, 55 } },
  },
  {
    op = "QLinearAveragePool",
    domain = MICROSOFT,
    attributes = { kernel_shape = { 2, 2 }, pads = { 1, 0, 0, 0 } },
    inputs = { bytes(1, 1, 2, 3), scale(0.031), zero(120), scale(0.0127), zero(90) },
    outputs = { { shape = { 1, 1, 2, 2 }, dtype = "uint8", 0, 0, 22, 0 } },
  },
  {
    op = "QLinearConcat",
    domain = MICROSOFT,
    attributes = { axis = 0 },
    inputs = {
      scale(0.0213), zero(100), bytes(2), scale(0.013), zero(90), bytes(2), scale(0.03), zero(128),
    },
    outputs = { { shape = { 4 }, dtype = "uint8", 107, 173, 189, 49 } },
  },
  {
    op = "QGemm",
    domain = MICROSOFT,
    attributes = { transB = 1, alpha = 0.75 },
    inputs = {
      bytes(2, 3), scale(0.02), zero(120), signed(2, 3), { shape = { 2 }, 0.01, 0.03 },
      { shape = { 2 }, dtype = "int8", 0, 0 }, { shape = { 2 }, dtype = "int32", 5, -700 },
      scale(0.05), zero(128),
    },
    outputs = { { shape = { 2, 2 }, dtype = "uint8", 126, 93, 137, 88 } },
  },
  {
    op = "MatMulIntegerToFloat",
    domain = MICROSOFT,
    inputs = {
      bytes(2, 3), signed(3, 2), scale(0.02), { shape = { 2 }, 0.01, 0.03 }, zero(120),
      { shape = { 2 }, dtype = "int8", 3, -2 }, reals(2),
    },
    outputs = { { shape = { 2, 2 }, -1.1014, 0.8808, -0.1114, 0.7458 } },
  },
  {
    op = "DynamicQuantizeMatMul",
    domain = MICROSOFT,
    inputs = { reals(2, 3), signed(3, 2), scale(0.01) },
    outputs = { { shape = { 2, 2 }, -0.45588, 0.0058824, 0.2902, -0.062745 } },
  },
  {
    op = "QLinearWhere",
    domain = MICROSOFT,
    inputs = {
      { shape = { 2, 1 }, dtype = "bool", true, false }, bytes(2, 3), scale(0.02), zero(120),
      bytes(3), scale(0.013), zero(90), scale(0.0213), zero(100),
    },
    outputs = { { shape = { 2, 3 }, dtype = "uint8", 184, 91, 116, 101, 167, 57 } },
  },
  {
    op = "QAttention",
    domain = MICROSOFT,
    attributes = { num_heads = 2 },
    inputs = {
      bytes(1, 3, 4), signed(4, 12), reals(12), scale(0.02), scale(0.01),
      { shape = { 1 }, dtype = "int32", 2 }, zero(120), { shape = {}, dtype = "int8", 3 },
    },
    outputs = { { shape = { 1, 3, 4 }, 2.0487, -2.6817, 0.60633, -0.16586, 2.0437, -2.6856,
      0.72441, -0.20624, 2.0584, -2.674, 0.60621, -0.16582 } },
  },
  -- One step, on data and states that ONNX Runtime's rounding to bytes does not move.
  {
    op = "DynamicQuantizeLSTM",
    domain = MICROSOFT,
    attributes = { hidden_size = 2, direction = "bidirectional" },
    inputs = {
      { shape = { 1, 1, 3 }, 0, 2.55, 1 }, signed(2, 3, 8), signed(2, 2, 8), reals(2, 16), false,
      { shape = { 2, 1, 2 }, 0, 1.275, 0.5, 1.275 }, false, false,
      { shape = { 2 }, 0.01, 0.02 }, { shape = { 2 }, dtype = "int8", 0, 0 },
      { shape = { 2, 8 }, step = 1 / 400, middle = 0.03 },
      { shape = { 2, 8 }, dtype = "int8", step = 0, middle = 0 },
    },
    outputs = { { shape = { 1, 2, 1, 2 }, -0.02041, -0.010851, 0.69642, -0.0040225 } },
  },
}
