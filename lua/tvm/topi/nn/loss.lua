-- Losses of classifiers.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Log-probabilities are { batch, classes, ... } and targets { batch, ... }. The mean is weighted.
operator.define("nn.nll_loss", {
  attrs = { reduction = operator.one_of("mean", "sum", "none"), ignore_index = operator.optional },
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
    local function weighted(name, term)
      return shapes.compute(name, targets.shape, function(index)
        local class = shapes.read(targets, index):astype("int64")
        local value = term(index, class) * (weights and weights(class):astype(working) or 1)
        if not attrs.ignore_index then return value end
        return tir.if_then_else(class:ne(attrs.ignore_index), value, 0)
      end)
    end
    local loss = weighted("nll_loss", function(index, class)
      return -scores(index[1], class, table.unpack(index, 2)):astype(working)
    end)
    if attrs.reduction ~= "none" then loss = ops:call("sum", { loss }) end
    if attrs.reduction == "mean" then
      local counted = weighted("counted", function() return tir.const(1, working) end)
      loss = ops:divide(loss, ops:call("sum", { counted }))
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
