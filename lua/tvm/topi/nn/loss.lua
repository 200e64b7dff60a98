-- Losses of classifiers and of regressions.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local REDUCTION = operator.one_of("mean", "sum", "none")

-- Log-probabilities are { batch, classes, ... } and targets { batch, ... }. The mean is weighted.
operator.define("nn.nll_loss", {
  attrs = { reduction = REDUCTION, ignore_index = operator.optional },
  optional_inputs = 1,
  check = function(scores, targets, weights)
    dtypes.expect("float", scores, weights)
    dtypes.expect("integer", targets)
    local shape = scores.shape
    if #shape < 2 then errors.raise("needs a class axis, not shape %s", shapes.text(shape)) end
    shapes.expect(targets, shapes.join({ shape[1] }, shapes.slice(shape, 3)), "the target")
    if weights then shapes.expect(weights, { shape[2] }, "the weight") end
  end,
  compute = function(scores, targets, weights, attrs)
    local ops, working = composite.tensors, dtypes.working(scores.dtype)
    local function weighted(name, dtype, term)
      return shapes.compute(name, targets.shape, function(index)
        local class = shapes.read(targets, index):astype("int64")
        local value = term(index, class) * (weights and weights(class):astype(dtype) or 1)
        if not attrs.ignore_index then return value end
        return tir.if_then_else(class:ne(attrs.ignore_index), value, 0)
      end)
    end
    local loss = weighted("nll_loss", working, function(index, class)
      return -scores(index[1], class, table.unpack(index, 2)):astype(working)
    end)
    if attrs.reduction ~= "none" then loss = ops:call("sum", { loss }) end
    if attrs.reduction == "mean" then
      local counting = dtypes.counting(working)
      local counted = weighted("counted", counting, function() return tir.const(1, counting) end)
      loss = ops:divide(ops:cast(loss, counting), ops:call("sum", { counted }))
    end
    return ops:cast(loss, scores.dtype)
  end,
})

-- -sum(x * targets) / batch, where x holds log-probabilities.
composite.define("nn.cross_entropy_with_logits", {
  check = function(x, targets)
    shapes.expect(x, { false, false }, "the prediction")
    shapes.expect(targets, x.shape, "the target")
  end,
  expand = function(ops, x, targets)
    local losses = ops:call("sum", { ops:multiply(x, targets) }, { axis = 1 })
    return ops:call("negative", { ops:call("mean", { losses }) })
  end,
})

composite.define("nn.cross_entropy", {
  expand = function(ops, x, targets)
    return ops:call("nn.cross_entropy_with_logits", { ops:call("log", { x }), targets })
  end,
})

local function reduced(ops, losses, reduction)
  return reduction == "none" and losses or ops:call(reduction, { losses })
end

-- Shapes must be equal: a broadcast of { n, 1 } with { n } would train on every pair.
local function define_pairwise(name, attrs, loss)
  attrs.reduction = REDUCTION
  composite.define(name, {
    attrs = attrs,
    check = function(prediction, target)
      dtypes.expect("float", prediction, target)
      shapes.expect(target, prediction.shape,
        ("the prediction is %s and the target"):format(shapes.text(prediction.shape)))
    end,
    expand = function(ops, prediction, target, given)
      return reduced(ops, loss(ops, prediction, target, given), given.reduction)
    end,
  })
end

define_pairwise("nn.mse_loss", {}, function(ops, prediction, target)
  local miss = ops:subtract(prediction, target)
  return ops:multiply(miss, miss)
end)

define_pairwise("nn.l1_loss", {}, function(ops, prediction, target)
  return ops:call("abs", { ops:subtract(prediction, target) })
end)

-- Half the square within `delta` of the target, and a straight line beyond.
define_pairwise("nn.huber_loss", { delta = 1.0 }, function(ops, prediction, target, attrs)
  if attrs.delta <= 0 then errors.raise("delta must be more than 0") end
  local miss = ops:subtract(prediction, target)
  local near = ops:call("clip", { miss }, { a_min = -attrs.delta, a_max = attrs.delta })
  return ops:multiply(near, ops:subtract(miss, ops:multiply(near, 0.5)))
end)

-- Of logits, against targets from 0 to 1.
define_pairwise("nn.sigmoid_cross_entropy", {}, function(ops, logits, target)
  return ops:subtract(ops:call("nn.softplus", { logits }), ops:multiply(logits, target))
end)

-- Of logits { ..., classes }, against class numbers { ... } or probabilities { ..., classes }.
composite.define("nn.softmax_cross_entropy", {
  attrs = { reduction = REDUCTION, ignore_index = operator.optional },
  check = function(logits, target, attrs)
    dtypes.expect("float", logits)
    local shape, is_soft = logits.shape, dtypes.is_float(target.dtype)
    if #shape == 0 then errors.raise("the logits need a class axis") end
    if is_soft and attrs.ignore_index then errors.raise("ignore_index needs class numbers") end
    if is_soft and #target.shape == #shape - 1 then
      errors.raise("class numbers must be integers, not %s; probabilities would have the shape %s",
        target.dtype, shapes.text(shape))
    end
    shapes.expect(target, is_soft and shape or shapes.slice(shape, 1, #shape - 1),
      ("the logits are %s and the %s target"):format(shapes.text(shape), target.dtype))
  end,
  expand = function(ops, logits, target, attrs)
    local scores = ops:call("nn.log_softmax", { logits })
    if dtypes.is_float(target.dtype) then
      local terms = ops:multiply(scores, target)
      -- A class that is masked out has the score -inf.
      terms = ops:call("where", { ops:call("equal", { scores, -math.huge }),
        ops:call("where", { ops:call("equal", { target, 0 }), 0, scores }), terms })
      local losses = ops:call("negative", { ops:call("sum", { terms }, { axis = -1 }) })
      return reduced(ops, losses, attrs.reduction)
    end
    local count = shapes.product(target.shape)
    local loss = ops:call("nn.nll_loss",
      { ops:reshape(scores, { count, logits:dim(-1) }), ops:reshape(target, { count }) }, attrs)
    return attrs.reduction == "none" and ops:reshape(loss, target.shape) or loss
  end,
})
