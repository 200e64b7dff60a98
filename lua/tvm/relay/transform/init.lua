-- relay.transform: the graph passes. Each entry makes a pass, which maps a module to a new module.

local transform = {
  BindParams = require("tvm.relay.transform.bind_params"),
  ConvertLayout = require("tvm.relay.transform.convert_layout"),
  EliminateCommonSubexpr = require("tvm.relay.transform.eliminate_common_subexpr"),
  FoldConstant = require("tvm.relay.transform.fold_constant"),
  FoldScaleAxis = require("tvm.relay.transform.fold_scale_axis"),
  FuseOps = require("tvm.relay.transform.fuse_ops"),
  PackWeights = require("tvm.relay.transform.pack_weights"),
  SimplifyExpr = require("tvm.relay.transform.simplify_expr"),
  SimplifyInference = require("tvm.relay.transform.simplify_inference"),
  SinkReshapes = require("tvm.relay.transform.sink_reshapes"),
}

---A pass that runs others in turn.
---@param passes tvm.Pass[]
---@return tvm.Pass
function transform.Sequential(passes)
  return function(module)
    for _, pass in ipairs(passes) do
      module = pass(module)
    end
    return module
  end
end

return transform
