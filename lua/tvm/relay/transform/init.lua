-- relay.transform: the graph passes. Each entry makes a pass, which maps a module to a new module.

local infrastructure = require("tvm.transform")

---@alias tvm.CombiningPassMaker fun(given?: { min_num_branches: integer? }): tvm.Pass

---@class tvm.relay.transform
---@field CombineParallelBatchMatmul tvm.CombiningPassMaker Join the matmuls of the same data.
---@field CombineParallelConv2D tvm.CombiningPassMaker Join the convolutions of the same data.
---@field CombineParallelDense tvm.CombiningPassMaker Join the dense layers of the same data.
---@field build_config fun(given?: tvm.PassContextOptions): tvm.PassContext
---The same as `tvm.transform.PassContext`.
---@field [string] any
local transform = {
  BackwardFoldScaleAxis = require("tvm.relay.transform.fold_scale_axis"),
  BindParams = require("tvm.relay.transform.bind_params"),
  CallExternal = require("tvm.relay.external").CallExternal,
  CombineParallelLayers = require("tvm.relay.transform.combine_parallel_layers"),
  ConvertLayout = require("tvm.relay.transform.convert_layout"),
  EliminateCommonSubexpr = require("tvm.relay.transform.eliminate_common_subexpr"),
  FakeQuantizationToInteger = require("tvm.relay.transform.fake_quantization_to_integer"),
  FoldConstant = require("tvm.relay.transform.fold_constant"),
  FoldScaleAxis = require("tvm.relay.transform.fold_scale_axis"),
  FoldShuffles = require("tvm.relay.transform.fold_shuffles"),
  ForwardFoldScaleAxis = require("tvm.relay.transform.forward_fold_scale_axis"),
  FuseOps = require("tvm.relay.transform.fuse_ops"),
  InlineDequantize = require("tvm.relay.transform.inline_dequantize"),
  KeepWeightsNarrow = require("tvm.relay.transform.keep_weights_narrow"),
  MarkViews = require("tvm.relay.transform.mark_views"),
  PackWeights = require("tvm.relay.transform.pack_weights"),
  PoolBeforeLayers = require("tvm.relay.transform.pool_before_layers"),
  RecognizeLayerNorm = require("tvm.relay.transform.recognize_layer_norm"),
  RecognizeLogSoftmax = require("tvm.relay.transform.recognize_log_softmax"),
  SelectImplementations = require("tvm.relay.transform.select_implementations"),
  SeparateGroups = require("tvm.relay.transform.separate_groups"),
  SelectIntegerKernels = require("tvm.relay.transform.select_integer_kernels"),
  SimplifyExpr = require("tvm.relay.transform.simplify_expr"),
  SimplifyInference = require("tvm.relay.transform.simplify_inference"),
  SimplifyRequantize = require("tvm.relay.transform.simplify_requantize"),
  SimplifyScatter = require("tvm.relay.transform.simplify_scatter"),
  SinkReshapes = require("tvm.relay.transform.sink_reshapes"),
  TabulateActivations = require("tvm.relay.transform.tabulate_activations"),
  WidenLayers = require("tvm.relay.transform.widen_layers"),
  Sequential = infrastructure.Sequential,
  build_config = infrastructure.PassContext --[[@as function]],
  function_pass = infrastructure.function_pass,
  gradient = require("tvm.relay.transform.gradient"),
}

---The language's passes, each with its file, load on first use.
local sources = {}
for name, file in pairs({
  ChangeBatch = "change_batch",
  DeadCodeElimination = "dead_code",
  EtaExpand = "eta_expand",
  InferType = "infer_type",
  Inline = "inline",
  LambdaLift = "lambda_lift",
  PartialEvaluate = "partial_evaluate",
  RemoveUnusedFunctions = "remove_unused_functions",
}) do
  sources[name] = { "tvm.relay.transform." .. file }
end
for _, name in ipairs({ "ToANormalForm", "ToBasicBlockNormalForm", "ToGraphNormalForm" }) do
  sources[name] = { "tvm.relay.transform.normal_forms", name }
end
for _, name in ipairs({ "ToCPS", "UnCPS", "to_cps", "un_cps" }) do
  sources[name] = { "tvm.relay.transform.cps", name }
end

-- So do those that a build does not run.
sources.ChangeDatatype = { "tvm.relay.transform.change_datatype" }
sources.FastMath = { "tvm.relay.transform.fast_math" }
for file, names in pairs({
  ["external.partition"] = "AnnotateTarget MergeCompilerRegions MergeComposite PartitionGraph",
  ["transform.canonicalize"] = "CanonicalizeCast CanonicalizeOps",
  ["transform.combine_parallel_ops"] =
    "CombineParallelBatchMatmul CombineParallelConv2D CombineParallelDense",
  ["transform.dense_to_sparse"] = "DenseToSparse",
  ["transform.legalize"] = "AlterOpLayout Legalize",
  ["transform.simplify_fc_transpose"] = "SimplifyFCTranspose",
}) do
  for name in names:gmatch("%S+") do sources[name] = { "tvm.relay." .. file, name } end
end

return setmetatable(transform, { __index = require("tvm.runtime.lazy").module(sources) })
