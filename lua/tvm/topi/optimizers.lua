-- One step of gradient descent. Each takes the rate, the number of steps so far, a tensor, its
-- gradient and its running moments, and gives the new tensor and moments.

local composite = require("tvm.topi.composite")

---@param step fun(ops: tvm.Composer, rate, count, gradient, moments: any[], attrs): any, ...
---Gives what to subtract, and the new moments.
local function define(name, attrs, step)
  attrs.norm_coefficient = 0.0
  local function expand(ops, rate, count, x, gradient, moments, given)
    gradient = ops:add(gradient, ops:multiply(x, given.norm_coefficient))
    local results =
      { step(ops, ops:cast(rate, x.dtype), ops:cast(count, x.dtype), gradient, moments, given) }
    results[1] = ops:subtract(x, results[1])
    if (given.norm_coefficient_post or 0) ~= 0 then
      results[1] = ops:multiply(results[1], 1 - given.norm_coefficient_post)
    end
    return table.unpack(results)
  end
  local function with_one(ops, rate, count, x, gradient, moment, given)
    return expand(ops, rate, count, x, gradient, { moment }, given)
  end
  local function with_two(ops, rate, count, x, gradient, mean, square, given)
    return expand(ops, rate, count, x, gradient, { mean, square }, given)
  end
  composite.define("optimizer." .. name,
    { attrs = attrs, expand = name == "adam" and with_two or with_one })
end

local function after_first(ops, count, later, first)
  return ops:call("where", { ops:call("greater", { count, 0 }), later, first })
end

local function scaled_by_root(ops, rate, direction, square, epsilon)
  return ops:divide(ops:multiply(rate, direction), ops:add(ops:call("sqrt", { square }), epsilon))
end

define("adagrad", { decay_factor = 0.0, epsilon = 1e-6 },
  function(ops, rate, count, gradient, moments, attrs)
    local square = ops:add(moments[1], ops:multiply(gradient, gradient))
    rate = ops:divide(rate, ops:add(ops:multiply(count, attrs.decay_factor), 1))
    return scaled_by_root(ops, rate, gradient, square, attrs.epsilon), square
  end)

define("adam", { alpha = 0.9, beta = 0.999, epsilon = 1e-6, norm_coefficient_post = 0.0 },
  function(ops, rate, count, gradient, moments, attrs)
    local function blend(old, new, kept)
      return ops:add(ops:multiply(old, kept), ops:multiply(new, 1 - kept))
    end
    local function filled(kept) return ops:subtract(1, ops:call("power", { kept, count })) end
    local mean = blend(moments[1], gradient, attrs.alpha)
    local square = blend(moments[2], ops:multiply(gradient, gradient), attrs.beta)
    local unbias = ops:divide(ops:call("sqrt", { filled(attrs.beta) }), filled(attrs.alpha))
    rate = after_first(ops, count, ops:multiply(rate, unbias), rate)
    return scaled_by_root(ops, rate, mean, square, attrs.epsilon), mean, square
  end)

define("momentum", { alpha = 0.9, beta = 1.0, nesterov = false },
  function(ops, rate, count, gradient, moments, attrs)
    local push = after_first(ops, count, ops:multiply(gradient, attrs.beta), gradient)
    local velocity = ops:add(ops:multiply(moments[1], attrs.alpha), push)
    local ahead = attrs.nesterov and ops:add(gradient, ops:multiply(velocity, attrs.alpha))
    return ops:multiply(rate, ahead or velocity), velocity
  end)
