-- For each differentiable operator, calls to check; and the operators that have no gradient.
--
-- A call lists its inputs and attributes. An input is a tensor, or a shape to fill from -1 to 1.

local slopes = require("spec.support.slopes")
local nd = require("tvm").nd

local cases = { calls = {} }

local function add(names, ...)
  for name in names:gmatch("%S+") do
    cases.calls[name] = cases.calls[name] or {}
    for _, call in ipairs({ ... }) do table.insert(cases.calls[name], call) end
  end
end

local function ints(values) return nd.array(values, { dtype = "int64" }) end
local function fixed(values) return nd.array(values) end
local function positive(shape) return slopes.random(shape, 0.2, 0.9) end
local function wide(shape) return slopes.random(shape, -4, 4) end

local M, T, IMAGE = { 3, 4 }, { 2, 3, 4 }, { 2, 4, 5, 6 }

add([[abs acos asin asinh atan atanh copy cos cosh erf exp exp10 exp2 expm1 fast_erf fast_exp
  fast_tanh identity negative sigmoid sin sinh tan tanh transpose nn.batch_flatten nn.dropout
  flip reverse sort nn.lp_normalize nn.l2_normalize]], { M })
add([[nn.celu nn.elu nn.gelu nn.hard_sigmoid nn.hard_swish nn.leaky_relu nn.mish nn.relu nn.selu
  nn.shrink nn.softplus nn.softsign nn.swish nn.thresholded_relu]], { wide(M) })
add("log log10 log1p log2 reciprocal rsqrt sqrt", { positive(M) })
add("acosh", { slopes.random(M, 1.5, 3) })
add("nn.gelu", { M, approximate = "tanh" })
add("cast", { M, dtype = "float64" })
add("clip", { M, a_min = -0.5, a_max = 0.4 })
add("expect_zero", { M, size = 0, message = "never" })
add("add subtract multiply maximum minimum nn.prelu", { { 2, 1, 4 }, { 3, 1 } })
add("divide mod floor_mod", { wide(T), positive({ 3, 1 }) })
add("power", { positive(T), { 4 } })
add("where", { nd.array({ true, false, true, true }), M, { 3, 1 } })
add("elemwise_sum", { M, { 4 }, { 3, 1 } })
add("concatenate", { M, { 3, 2 }, axis = -1 })
add("stack", { M, M, axis = 1 })
add("einsum", { T, { 4, 3 }, equation = "bij,jk->bki" }, { { 3, 3 }, equation = "ii->i" })

add("sum mean max min prod logsumexp variance mean_variance", { T, axis = { 0, 2 } })
add("sum mean", { T }, { T, axis = 1, keepdims = true })
add("prod", { nd.array({ { 0, 2, 3 }, { 0, 0, 2 }, { 1, 2, 0.5 } }, { dtype = "float64" }),
  axis = 1 })
add("cumsum cumprod logcumsumexp", { { 2, 5 }, axis = 1 }, { M, reverse = true })
add("cumsum cumprod", { M, exclusive = true, reverse = true })
add("nn.softmax nn.log_softmax nn.masked_softmax", { T, axis = 1 })

add("reshape", { T, newshape = { 4, -1 } })
add("transpose", { T, axes = { 1, -1, 0 } })
add("expand_dims", { M, axis = 1 })
add("squeeze", { { 3, 1, 2 } })
add("broadcast_to stretch", { { 1, 3, 1 }, shape = T })
add("broadcast_to_like", { { 3, 1 }, T })
add("cast_like", { M, M })
add("collapse_sum_like", { T, { 3, 1 } })
add("reshape_like", { M, { 2, 6 } })
add("expand_like", { M, T, axis = 0 })
add("slice_like", { M, { 2, 2 } })
add("layout_transform", { IMAGE, src_layout = "NCHW", dst_layout = "NCHW2c" })
add("narrow", { T, axis = 2, begin = 1, length = 2, stride = 2 })
add("strided_slice", { T, begin = { 0, 2, 1 }, stop = { 2, 0, 4 }, strides = { 1, -1, 2 } })
add("strided_set", { M, { 2, 2 }, begin = { 0, 1 }, stop = { 2, 4 }, strides = { 1, 2 } })
add("split", { M, sizes = { 1, 3 }, part = 1, axis = 1 })
add("repeat", { M, repeats = 3, axis = 1 })
add("tile", { M, reps = { 2, 3 } })
add("trilu", { T, ints(1) })
add("topk", { M, k = 2 })
add("unique", { M })
add("take", { T, ints({ { 2, 0 }, { -1, 2 } }), axis = 1 }, { M, ints({ 1, 1, 0 }) })
add("gather", { M, ints({ { 1, 1 }, { 0, -1 } }), axis = 1 })
add("gather_nd", { T, ints({ { 0, 1, 0 }, { 2, 1, 2 } }) })
add("one_hot", { ints({ 0, 2 }), {}, {}, depth = 3 })
add("reverse_sequence", { T, ints({ 2, 3 }) })
add("sequence_mask", { T, ints({ 1, 0, 2 }) })
for reduction in ("none add mul max min mean"):gmatch("%a+") do
  add("scatter", { M, ints({ { 1, 1 }, { 0, -1 } }), { 2, 2 }, axis = 1, reduction = reduction })
end
add("scatter", { nd.array({ 0, 2 }, { dtype = "float64" }), ints({ 0, 1, 1 }),
  nd.array({ 3, 0, 0.5 }, { dtype = "float64" }), reduction = "mul" })
add("scatter_nd", { M, ints({ { 2 }, { 0 }, { 2 } }), M, coordinates = "last" })
add("sparse_to_dense", { ints({ 3, 0 }), { 2 }, output_shape = { 5 } })
add("tensor_scatter", { { 2, 4, 2 }, { 2, 2, 2 }, ints({ 1, 3 }), mode = "circular" })
add("derivative", { M, M, of = "sin" })

add("matmul", { T, { 4, 2 } }, { { 2, 1, 3, 4 }, { 2, 4, 2 } }, { { 3 }, T }, { T, { 4 } },
  { { 4 }, { 4 } })
add("nn.dense", { T, { 5, 4 } }, { { 4 }, M })
add("nn.batch_matmul", { T, { 2, 5, 4 } })
add("nn.grouped_dense", { M, T, ints({ { 0, 1 }, { 1, 1 }, { 0, 0 } }) })
add("tensordot", { T, { 3, 4, 2 } })
add("det", { { 2, 3, 3 } }, { { 1, 1 } })
add("nn.bias_add", { T, { 3 } })

local function image(count) return { table.unpack({ 2, 4, 5, 4, 3 }, 1, count + 2) } end
for count = 1, 3 do
  local function named(names) return (names:gsub("#", count)) end
  local taps = { table.unpack({ 3, 2, 2 }, 1, count) }
  add(named("nn.conv#d"), { image(count), { 3, 4, table.unpack(taps) }, padding = 1 })
  add(named("nn.conv#d_transpose"), { image(count), { 4, 2, table.unpack(taps) }, strides = 2 })
  add(named("nn.max_pool#d nn.avg_pool#d nn.lp_pool#d"),
    { image(count), pool_size = taps, strides = 2, padding = 1 })
  add(named("nn.global_avg_pool#d nn.global_max_pool#d"), { image(count) })
  add(named("nn.adaptive_avg_pool#d nn.adaptive_max_pool#d"), { image(count), output_size = 2 })
  local data, weight, offsets = { 1, 2 }, { 2, 2 }, { 1, count << count }
  for axis = 3, count + 2 do data[axis], weight[axis], offsets[axis] = 3, 2, 2 end
  add(named("nn.deformable_conv#d"), { data, weight, offsets })
end
add("nn.conv2d", { IMAGE, { 6, 2, 3, 2 }, groups = 2, strides = { 2, 3 },
  padding = { 0, 1, 2, 0 } },
  { IMAGE, { 4, 1, 2, 2 }, groups = 4, dilation = 2, padding = "same_upper" },
  { { 2, 5, 6, 3 }, { 2, 3, 1, 1 }, layout = "channels_last", strides = 2, padding = 2 },
  { { 4, 1, 18, 18 }, { 2, 1, 3, 3 } })
add("nn.max_pool2d nn.avg_pool2d", { IMAGE, pool_size = 2, strides = 2, ceil_mode = true })
add("nn.avg_pool2d_grad nn.max_pool2d_grad", { { 2, 4, 2, 3 }, IMAGE, pool_size = 2, strides = 2 })
add("nn.conv_weight_grad", { { 2, 3, 2 }, { 2, 4, 3 }, taps = 2, parts = 2 })
add("nn.pick_taps", { { 1, 3, 2 }, ints({ { { 0, 1 }, { 1, 0 } } }), pool_size = 2 })
add("nn.max_unpool", { { 3 }, ints({ 4, 0, 4 }), shape = { 2, 3 } })
add("nn.phase_weight", { { 2, 2, 3 }, strides = 2 })
add("nn.interleave_phases", { { 1, 4, 3 }, strides = { 2 }, offset = { 1 }, size = { 5 } })
add("nn.conv_transpose_open",
  { { 1, 2, 3 }, { 2, 2, 3 }, strides = { 2 }, begin = { 1 }, size = { 5 } })
add("nn.deformed_grid", { { 1, 2, 1, 2 }, size = { 3 }, taps = { 2 } })
add("nn.col2im", { { 1, 4, 4 }, size = { 3, 3 }, block_size = { 2, 2 } })
add("nn.correlation", { { 1, 2, 4, 4 }, { 1, 2, 4, 4 }, padding = 1 })
add("nn.depth_to_space", { IMAGE, block_size = 2 })
add("nn.space_to_depth", { { 1, 2, 4, 4 }, block_size = 2 })
add("vision.reorg vision.yolo_reorg", { { 1, 4, 4, 4 }, stride = 2 })
add("nn.dilate", { M, strides = { 2, 3 } })
add("nn.fifo_buffer", { { 1, 4 }, M })
for mode in ("constant edge reflect symmetric wrap"):gmatch("%a+") do
  add("nn.pad", { M, pad_before = { 1, -1 }, pad_after = { 2, 2 }, pad_mode = mode })
end
add("nn.mirror_pad", { M, pad_before = { 1, 0 }, pad_after = { 2, 2 } })

add("nn.batch_norm", { T, { 3 }, { 3 }, { 3 }, positive({ 3 }) })
add("nn.instance_norm", { T, { 3 }, { 3 } })
add("nn.layer_norm", { T, { 4 }, { 4 } })
add("nn.group_norm", { IMAGE, { 4 }, { 4 }, num_groups = 2 })
add("nn.rms_norm", { T, { 4 } })
add("nn.lrn", { T, size = 2, alpha = 0.5 })

add("nn.mse_loss nn.l1_loss nn.huber_loss nn.sigmoid_cross_entropy nn.cross_entropy_with_logits",
  { M, M })
add("nn.cross_entropy", { positive(M), M })
add("nn.softmax_cross_entropy", { M, ints({ 3, 0, 1 }) }, { T, positive(T), reduction = "none" })
add("nn.nll_loss", { M, ints({ 3, -1, 1 }), positive({ 4 }), ignore_index = -1 })
add("optimizer.adagrad optimizer.momentum", { {}, ints(2), M, M, positive(M) })
add("optimizer.adam", { {}, ints(2), M, M, M, positive(M) })
add("random.dropout", { nd.array(7, { dtype = "uint64" }), M })

local HEADS = { 1, 2, 3, 2 }
add("nn.attention", { HEADS, HEADS, HEADS, causal = true })
add("nn.band_mask", { HEADS, before = 5, after = 5 })
add("nn.rotary_embedding", { HEADS, { 3, 1 }, { 3, 1 } })
add("nn.linear_attention", { HEADS, HEADS, HEADS, { 1, 3, 2, 2 }, HEADS, { 1, 2, 3 },
  delta = true })
local STEPS, STATE = { 3, 2, 2 }, { 1, 2, 2 }
add("nn.rnn", { STEPS, { 1, 2, 2 }, { 1, 2, 2 }, { 1, 4 }, STATE, ints({ 3, 1 }),
  direction = "reverse" })
add("nn.gru", { STEPS, { 1, 6, 2 }, { 1, 6, 2 }, { 1, 12 }, STATE, first_only = true })
add("nn.lstm", { STEPS, { 1, 8, 2 }, { 1, 8, 2 }, { 1, 16 }, STATE, STATE, first_only = true })
add("nn.recurrence", { STEPS, { 2, 2 }, { 2, 2 }, activations = { "tanh" }, reverse = true })

local COLUMNS, STARTS = ints({ 0, 2, 1, 2 }), ints({ 0, 2, 2, 4 })
add("sparse.csrmm", { { 4 }, COLUMNS, STARTS, M }, { { 4, 2, 2 }, COLUMNS, STARTS, { 6, 2 } })
add("sparse.block_dense", { { 2, 6 }, { 4, 2, 4 }, COLUMNS, STARTS })
add("annotation.compiler_begin annotation.compiler_end", { M, compiler = "any" })
add("sparse.csrmv", { { 4 }, COLUMNS, STARTS, { 3 } })
add("nn.sparse_dense", { { 2, 3 }, { 4 }, COLUMNS, STARTS })
add("nn.sparse_transpose", { { 4 }, COLUMNS, STARTS })
add("signal.dft signal.chirp_transform", { { 2, 5, 2 } }, { { 1, 3, 1 } })
add("signal.stft", { { 1, 8, 1 }, { 4 }, step = 2 })

local PLANE = { 1, 2, 4, 5 }
for method in ("nearest linear cubic"):gmatch("%a+") do
  add("image.resize", { PLANE, size = { 3, 7 }, method = method })
end
add("nn.upsampling", { PLANE, scale = 2 })
add("nn.upsampling3d", { { 1, 1, 2, 2, 2 }, scale = 2 })
add("image.affine_grid", { { 1, 2, 3 }, target_shape = { 3, 2 } })
add("image.grid_sample", { PLANE, { 1, 3, 2, 2 } })
add("image.crop_and_resize", { PLANE, positive({ 2, 4 }), ints({ 0, 0 }), crop_size = { 2, 3 } })
add("image.dilation2d", { PLANE, { 2, 2, 2 } })
local REGIONS = fixed({ { 0, 0.3, 0.2, 3.4, 2.9 }, { 0, 1, -2, 6, 2 } })
add("vision.roi_pool vision.roi_align", { PLANE, REGIONS, pooled_size = 2 })
add("vision.roi_align", { PLANE, REGIONS, pooled_size = 2, mode = "max" })
add("vision.roi_pool_linear vision.roi_align_linear", { PLANE, REGIONS, PLANE, pooled_size = 2 })
add("vision.get_valid_counts", { { 1, 4, 6 } })

---Their float results are flat wherever they have a slope, so their gradient is zero.
cases.flat = {
  ceil = { M }, floor = { M }, round = { M }, trunc = { M }, nearbyint = { M }, sign = { M },
  floor_divide = { M, M }, ones_like = { M }, zeros_like = { M }, full_like = { M, value = 2 },
  ["nn.hardmax"] = { M },
}

---Patterns of those that have no float input or no float result, that quantise or pick boxes, or
---that stop a gradient on purpose.
cases.without_gradient = [[
  all any arange argmax argmin argsort argwhere assertion bitwise_.* count_ngrams equal exact_cast
  extern eye full greater greater_equal isfinite isinf isnan left_shift less less_equal logical_.*
  ndarray_size not_equal
  ones pack_bits reinterpret right_shift shape stop_gradient tree_leaves unpack_bits unravel_index
  zeros image%.decode image%.measure nn%.binarize_pack nn%.binary_dense nn%.bitpack nn%.bitserial_.*
  nn%.max_pool%dd_indices nn%.max_pool_taps qnn%..* random%..*
  signal%.cosine_window signal%.mel_weight_matrix signal%.roots_of_unity
  vision%.all_class_non_max_suppression vision%.non_max_suppression vision%.multibox_.*
  vision%.proposal vision%.suppress
]]

return cases
