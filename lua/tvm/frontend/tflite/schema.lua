-- The layout of a TensorFlow Lite file, in the terms of flatbuffer.lua.

local schema = {}

---A list that counts from 0.
local function numbered(words)
  local names, count = {}, 0
  for word in words:gmatch("%S+") do names[count], count = word, count + 1 end
  return names
end

schema.IDENTIFIER = "TFL3"

schema.OPERATORS = numbered([[
  ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE
  EMBEDDING_LOOKUP FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D
  LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6
  RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL
  CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND
  SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
  BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST
  PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN
  TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW
  ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK
  REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR
  LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS
  WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
  NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
  BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG
  REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL
  CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL
  BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD
  UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
  RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM
  STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM
  STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS
  STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG
  STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
  STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER
  STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE
  STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT
  STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR
  REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT STABLEHLO_CASE
]])

schema.DTYPES = numbered([[
  float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64
  resource variant uint32 uint16 int4 bfloat16 int2 uint4 float8_e4m3fn float8_e5m2
]])

local INTS = { list = "int32" }

local function int(name, default) return { name, "int32", default } end
local function flag(name, default) return { name, "bool", default } end
local function real(name) return { name, "float32" } end
local function choice(name, words) return { name, "int8", words = numbered(words) } end
local function subgraph(name) return { name, "int32", is_subgraph = true } end
local function dtype(name) return { name, "int8" } end

local ACTIVATION = choice("activation", "none relu relu_n1_to_1 relu6 tanh")
local PADDING, STRIDE_W, STRIDE_H =
  choice("padding", "same valid"), int("stride_w"), int("stride_h")
local DILATION_W, DILATION_H = int("dilation_w", 1), int("dilation_h", 1)
local ASYMMETRIC, TIME_MAJOR = flag("asymmetric_inputs"), flag("time_major")
local BIAS_TYPE, CELL_CLIP, PROJECTION_CLIP =
  dtype("bias_type"), real("cell_clip"), real("proj_clip")
local ALIGN, HALF_PIXEL = flag("align_corners"), flag("half_pixel_centers")

---For each tag of the union of options: the operators that have them, and their layout.
local OPTIONS = {
  [1] = { "CONV_2D", { PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H,
    BIAS_TYPE } },
  [2] = { "DEPTHWISE_CONV_2D",
    { PADDING, STRIDE_W, STRIDE_H, int("depth_multiplier"), ACTIVATION, DILATION_W, DILATION_H } },
  [5] = { "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    { PADDING, STRIDE_W, STRIDE_H, int("filter_w"), int("filter_h"), ACTIVATION } },
  [6] = { "SVDF", { int("rank"), ACTIVATION, ASYMMETRIC } },
  [7] = { "RNN", { ACTIVATION, ASYMMETRIC } },
  [8] = { "FULLY_CONNECTED",
    { ACTIVATION, choice("weights_format", "plain"), flag("keep_dims"), ASYMMETRIC, BIAS_TYPE } },
  [9] = { "SOFTMAX", { real("beta") } },
  [10] = { "CONCATENATION", { int("axis"), ACTIVATION } },
  [11] = { "ADD", { ACTIVATION, flag("pot_scale_int16", true) } },
  [12] = { "L2_NORMALIZATION", { choice("activation", "none") } },
  [13] = { "LOCAL_RESPONSE_NORMALIZATION",
    { int("radius"), real("bias"), real("alpha"), real("beta") } },
  [14] = { "LSTM",
    { ACTIVATION, CELL_CLIP, PROJECTION_CLIP, choice("kernel_type", "full"), ASYMMETRIC } },
  [15] = { "RESIZE_BILINEAR", { int("new_height"), int("new_width"), ALIGN, HALF_PIXEL } },
  [17] = { "RESHAPE", { { "new_shape", INTS } } },
  [19] = { "SPACE_TO_DEPTH", { int("block_size") } },
  [21] = { "MUL", { ACTIVATION } },
  [23] = { "GATHER", { int("axis"), int("batch_dims") } },
  [27] = { "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    { flag("keep_dims") } },
  [28] = { "SUB", { ACTIVATION, flag("pot_scale_int16", true) } },
  [29] = { "DIV", { ACTIVATION } },
  [30] = { "SQUEEZE", { { "axes", INTS } } },
  [31] = { "UNIDIRECTIONAL_SEQUENCE_RNN", { TIME_MAJOR, ACTIVATION, ASYMMETRIC } },
  [32] = { "STRIDED_SLICE", { int("begin_mask"), int("end_mask"), int("ellipsis_mask"),
    int("new_axis_mask"), int("shrink_axis_mask"), flag("offset") } },
  [35] = { "SPLIT", { int("count") } },
  [37] = { "CAST", { dtype("input_type"), dtype("output_type") } },
  [40] = { "ARG_MAX", { dtype("output_type") } },
  [49] = { "TRANSPOSE_CONV", { PADDING, STRIDE_W, STRIDE_H, ACTIVATION, BIAS_TYPE } },
  [50] = { "SPARSE_TO_DENSE", { flag("validate_indices") } },
  [55] = { "SHAPE", { dtype("output_type") } },
  [57] = { "ARG_MIN", { dtype("output_type") } },
  [58] = { "FAKE_QUANT", { real("min"), real("max"), int("bits"), flag("narrow_range") } },
  [59] = { "PACK", { int("count"), int("axis") } },
  [61] = { "ONE_HOT", { int("axis") } },
  [64] = { "UNPACK", { int("count"), int("axis") } },
  [69] = { "BIDIRECTIONAL_SEQUENCE_LSTM",
    { ACTIVATION, CELL_CLIP, PROJECTION_CLIP, flag("merge_outputs"), flag("time_major", true),
      ASYMMETRIC } },
  [71] = { "UNIDIRECTIONAL_SEQUENCE_LSTM", { ACTIVATION, CELL_CLIP, PROJECTION_CLIP, TIME_MAJOR,
    ASYMMETRIC, flag("diagonal_recurrence") } },
  [74] = { "RESIZE_NEAREST_NEIGHBOR", { ALIGN, HALF_PIXEL } },
  [75] = { "LEAKY_RELU", { real("alpha") } },
  [77] = { "MIRROR_PAD", { choice("mode", "reflect symmetric") } },
  [79] = { "SPLIT_V", { int("count") } },
  [80] = { "UNIQUE", { dtype("output_type") } },
  [87] = { "REVERSE_SEQUENCE", { int("seq_axis"), int("batch_axis") } },
  [92] = { "IF", { subgraph("then_branch"), subgraph("else_branch") } },
  [93] = { "WHILE", { subgraph("condition"), subgraph("body") } },
  [94] = { "DEPTH_TO_SPACE", { int("block_size") } },
  [101] = { "BATCH_MATMUL", { flag("adj_x"), flag("adj_y"), ASYMMETRIC } },
  [102] = { "CUMSUM", { flag("exclusive"), flag("reverse") } },
  [103] = { "CALL_ONCE", { subgraph("body") } },
  [106] = { "CONV_3D CONV_3D_TRANSPOSE", { PADDING, int("stride_d"), STRIDE_W, STRIDE_H, ACTIVATION,
    int("dilation_d", 1), DILATION_W, DILATION_H } },
  [111] = { "VAR_HANDLE", { { "container", "string" }, { "shared_name", "string" } } },
  [114] = { "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL MULTINOMIAL",
    { { "seed", "int64" }, { "seed2", "int64" } } },
  [115] = { "BUCKETIZE", { { "boundaries", { list = "float32" } } } },
  [116] = { "GELU", { flag("approximate") } },
}

---The tags ran out, so there is a second union.
local MORE_OPTIONS = {
  [21] = { "STABLEHLO_COMPOSITE", { { "name", "string" }, subgraph("body"),
    { "attributes", "bytes" }, { "attributes_format", "int8" }, int("version") } },
}

---By operator: the field of its options, their tag, and their layout.
---@type table<string, { field: string, tag: integer, layout: table }>
schema.OPTIONS = {}

local function union_of(field, rows)
  local layouts = {}
  for tag, row in pairs(rows) do
    layouts[tag] = row[2]
    for name in row[1]:gmatch("%S+") do
      schema.OPTIONS[name] = { field = field, tag = tag, layout = row[2] }
    end
  end
  return { field, { union = layouts } }
end

local function tag_of(field) return { field .. "_tag", "uint8" } end
local function list_of(name, layout) return { name, { list = layout } } end

local PLACES = { union = {} }
for tag, element in ipairs({ "int32", "uint16", "uint8" }) do
  PLACES.union[tag] = { list_of("values", element) }
end

local SPARSITY = {
  { "order", INTS },
  { "block_map", INTS },
  list_of("levels", { flag("is_sparse"), int("size"), tag_of("segments"), { "segments", PLACES },
    tag_of("indices"), { "indices", PLACES } }),
}

local QUANTIZATION = {
  { "min", "bytes" },
  { "max", "bytes" },
  list_of("scales", "float32"),
  list_of("zero_points", "int64"),
  tag_of("details"),
  { "details", {} },
  int("axis"),
}

local TENSOR = {
  { "shape", INTS },
  dtype("type"),
  { "buffer", "uint32" },
  { "name", "string" },
  { "quantization", QUANTIZATION },
  flag("is_variable"),
  { "sparsity", SPARSITY },
  { "shape_signature", INTS },
  flag("has_rank"),
  { "variant_tensors", "bytes" },
  { "external_buffer", "uint32" },
}

local OPERATOR = {
  { "code", "uint32" },
  { "inputs", INTS },
  { "outputs", INTS },
  tag_of("options"),
  union_of("options", OPTIONS),
  { "custom_options", "bytes" },
  { "custom_options_format", "int8" },
  { "mutating_inputs", "bytes" },
  { "intermediates", INTS },
  { "custom_options_offset", "int64" },
  { "custom_options_size", "int64" },
  tag_of("more_options"),
  union_of("more_options", MORE_OPTIONS),
}

local NAMED_TENSOR = { { "name", "string" }, { "tensor", "uint32" } }

schema.MODEL = {
  { "version", "uint32" },
  list_of("codes", { { "short_code", "int8" }, { "custom", "string" }, int("version", 1),
    int("code") }),
  list_of("subgraphs", { list_of("tensors", TENSOR), { "inputs", INTS }, { "outputs", INTS },
    list_of("operators", OPERATOR) }),
  { "description", "string" },
  list_of("buffers", { { "data", "bytes" }, { "offset", "int64" }, { "size", "int64" } }),
  { "metadata_buffers", "bytes" },
  { "metadata", "bytes" },
  list_of("signatures", { list_of("inputs", NAMED_TENSOR), list_of("outputs", NAMED_TENSOR),
    { "key", "string" }, { "tag", "string" }, { "subgraph", "uint32" } }),
}

return schema
