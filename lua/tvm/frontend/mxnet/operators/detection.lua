-- MXNet's stages of detectors.

local pointwise = require("tvm.frontend.common.pointwise")
local registry = require("tvm.frontend.mxnet.registry")
local shapes = require("tvm.topi.shapes")

local define = registry.define

define("_contrib_MultiBoxPrior", 1,
  "sizes:floats ratios:floats steps:floats offsets:floats clip:bool",
  function(node, given, x) return node:call("vision.multibox_prior", { x }, given) end)

define("_contrib_MultiBoxDetection", 3,
  [[clip:bool threshold:float background_id=0| nms_threshold:float
  force_suppress:bool variances:floats nms_topk:int]],
  function(node, given, ...)
    given.background_id = nil
    return node:call("vision.multibox_detection", { ... }, given)
  end)

define("_contrib_Proposal _contrib_MultiProposal", 3, [[rpn_pre_nms_top_n:int rpn_post_nms_top_n:int
  threshold:float rpn_min_size:int scales:floats ratios:floats feature_stride:int iou_loss:bool
  output_score=false|]],
  function(node, given, ...)
    given.output_score = nil
    return node:call("vision.proposal", { ... }, given)
  end)

---Rows with their boxes in the other format.
local function converted(node, rows, first, format)
  local ops = node:composer()
  local before, a, b, after =
    table.unpack(node:split(rows, 2, { first, 2, 2, rows:dim(2) - first - 4 }))
  local half = ops:multiply(b, 0.5)
  local box = format == "corner" and { ops:subtract(a, half), ops:add(a, half) }
    or { ops:multiply(ops:add(a, b), 0.5), ops:subtract(b, a) }
  return ops:join({ before, box[1], box[2], after }, 2)
end

-- The choice is made among rows { class, score, corners }, in which each valid score is positive.
define("_contrib_box_nms _contrib_box_non_maximum_suppression", 1, [[overlap_thresh=0.5
  valid_thresh=0.0 topk=-1 coord_start=2 score_index=1 id_index=-1 background_id=-1
  force_suppress=false in_format=corner|center out_format=corner|center]],
  function(node, given, x)
    local ops, rows = node:composer(), node:reshape(x, { -1, x:dim(-2), x:dim(-1) })
    local function column(index) return ops:slice(rows, 2, index, index + 1) end
    local first, scores = given.coord_start, column(given.score_index)
    local classes = given.id_index >= 0 and column(given.id_index)
      or ops:call("zeros_like", { scores })
    local is_valid = ops:call("greater", { scores, given.valid_thresh })
    if given.id_index >= 0 and given.background_id >= 0 then
      is_valid = ops:call("logical_and",
        { is_valid, ops:call("not_equal", { classes, given.background_id }) })
    end
    local corners = given.in_format == "center" and converted(node, rows, first, "corner") or rows
    local candidates = ops:join({
      pointwise.affine(node, classes, 1, 1),
      ops:call("where", { is_valid, ops:subtract(scores, math.min(given.valid_thresh, 0)), -1 }),
      ops:slice(corners, 2, first, first + 4),
    }, 2)
    local counts = ops:full({ rows:dim(0) }, rows:dim(1), "int32")
    local kept = ops:call("vision.non_max_suppression", { candidates, counts }, {
      -- Only an overlap beyond the threshold suppresses.
      iou_threshold = given.overlap_thresh * (1 + 2 ^ -22) + 1e-30,
      force_suppress = given.force_suppress,
      top_k = given.topk,
    })
    kept = ops:call("broadcast_to", { ops:reshape(kept, shapes.with(rows.shape, 3, 1)) },
      { shape = rows.shape })
    if given.in_format ~= given.out_format then
      rows = converted(node, rows, first, given.out_format)
    end
    local chosen = ops:call("gather", { rows, kept }, { axis = 1 })
    return ops:reshape(ops:call("where", { ops:call("less", { kept, 0 }), -1, chosen }), x.shape)
  end)
