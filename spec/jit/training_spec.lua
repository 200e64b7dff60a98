local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay

local GRADIENTS = { 0.5, -2, 0, 0.25 }

-- Follows one weight of each of two tensors, beside a rule in plain Lua.
local function follow(make, given, rule)
  local weights = { a = nd.full({ 3, 37 }, 1), deep = { nd.full({}, 1, { dtype = "float64" }) } }
  local optimizer, expected = make(weights, given), 1
  for step, slope in ipairs(GRADIENTS) do
    optimizer:step({ a = nd.full({ 3, 37 }, slope),
      deep = { nd.full({}, slope, { dtype = "float64" }) } })
    expected = rule(expected, slope, step)
    assert.near(expected, weights.a:get(2, 36), 1e-6)
    assert.near(expected, weights.deep[1]:item(), 1e-14)
  end
end

describe("tvm.optim", function()
  it("descends", function()
    follow(tvm.optim.sgd, { rate = 0.1, weight_decay = 0.2 },
      function(w, g) return w - 0.1 * (g + 0.2 * w) end)
  end)

  it("descends with momentum", function()
    for _, nesterov in ipairs({ false, true }) do
      local velocity = 0
      follow(tvm.optim.sgd, { rate = 0.1, momentum = 0.9, nesterov = nesterov }, function(w, g)
        velocity = 0.9 * velocity + g
        return w - 0.1 * (nesterov and g + 0.9 * velocity or velocity)
      end)
    end
  end)

  it("has Adam", function()
    local m, v = 0, 0
    follow(tvm.optim.adam, { rate = 0.1, epsilon = 0.01, weight_decay = 0.3 }, function(w, g, t)
      m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
      return w - 0.1 * 0.3 * w - 0.1 * m / (1 - 0.9 ^ t) / (math.sqrt(v / (1 - 0.999 ^ t)) + 0.01)
    end)
  end)

  it("changes nothing if a gradient does not fit", function()
    local weights = { a = nd.zeros({ 2 }), b = nd.zeros({ 2, 3 }) }
    local optimizer, ones = tvm.optim.sgd(weights), nd.full({ 2 }, 1)
    assert.error_matches(function() optimizer:step({ a = ones, b = nd.zeros({ 3, 2 }) }) end,
      "'weights.b' is float32 { 2, 3 }, but its gradient is float32 { 3, 2 }")
    assert.error_matches(function() optimizer:step({ a = ones }) end, "its gradient is nil")
    assert.are.same({ 0, 0 }, weights.a:totable())
    assert.error_matches(function() tvm.optim.adam(weights, { beta1 = 1 }) end, "less than 1")
    assert.error_matches(function() tvm.optim.adam({ ones, ones }) end, "one tensor")
  end)

  it("refuses changes that it would not follow", function()
    local weights = { layer = { w = nd.zeros({ 1 }) } }
    local optimizer, gradients = tvm.optim.adam(weights), { layer = { w = nd.full({ 1 }, 1) } }
    local function refuses(path, holder, key)
      local old = holder[key]
      holder[key] = nd.is_tensor(old) and old:copy() or {}
      fails(("'%s' has been replaced"):format(path), optimizer.step, optimizer, gradients)
      holder[key] = old
    end
    refuses("weights.layer.w", weights.layer, "w")
    refuses("state.mean", optimizer.state, "mean")
    refuses("state", optimizer, "state")
    fails("no field 'lr'", function() optimizer.lr = 0.1 end)
    fails("there are no weights", tvm.optim.sgd, {})
    optimizer:step(gradients)
    assert.near(-0.001, weights.layer.w:item(), 1e-8)
  end)

  it("refuses a loss that captures a weight instead of taking it", function()
    local params = { w = nd.array({ 1, 2 }), b = nd.array({ 3, 4 }), spare = nd.zeros({ 1 }) }
    fails("argument 1.b would get no gradient",
      tvm.grad(function(p) return relay.sum(p.w * params.b) end), params)
    fails("argument 1.w would get no gradient",
      tvm.optim.sgd(params):minimizer(function() return relay.sum(params.w ^ 2) end))
    local found = tvm.grad(function(p) return relay.sum(p.w * params.w) end)(params)
    assert.are.same({ { 1, 2 }, { 0 } }, { found.w:totable(), found.spare:totable() })
  end)

  it("leaves the gradients to their owner, and a stopped collector stopped", function()
    local weights, gradient = nd.zeros({ 1 << 20 }), nd.full({ 1 << 20 }, 1)
    local optimizer = tvm.optim.sgd(weights, { rate = 1 })
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    local garbage = setmetatable({ {} }, { __mode = "v" })
    for _ = 1, 8 do optimizer:step(gradient) end
    assert.are.same({ -8, 1, {} }, { weights:get(0), gradient:get(0), garbage[1] })
  end)

  it("tunes the chosen weights of an imported model", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    files.write(path, writer.model({
      inputs = { { "x", { "n", 1 } } },
      initializers = { scale = { shape = { 1 }, 2 }, shift = { shape = { 1 }, 0 } },
      nodes = { { "Mul", { "x", "scale" }, "scaled" }, { "Add", { "scaled", "shift" }, "y" } },
      outputs = { "y" },
    }))
    local net, weights = tvm.import(path, { trained = function(name) return name == "shift" end })
    local x, y = nd.array({ { 1 }, { 2 } }), nd.array({ { 7 }, { 9 } })
    local step = tvm.optim.sgd(weights, { rate = 0.5 })
      :minimizer(function(own) return nn.mse_loss(net(own, x), y) end)
    assert.are.same({ 25, 0 }, { step():item(), step():item() })
    assert.are.same({ 5 }, weights.shift:totable())
    assert.is_nil(weights.scale)
    fails("must be the table of trained weights", net, x)
    fails("'shift' must be float32 { 1 }", net, { shift = nd.zeros({ 2 }) }, x)
    fails("chooses none", tvm.import, path, { trained = function() end })
  end)

  it("fits a line, and goes on from a saved state as if it had not stopped", function()
    local x, y = nd.array({ { 0 }, { 1 }, { 2 } }), nd.array({ { 1 }, { 4 }, { 7 } })
    local function start()
      local weights = { layers = { { w = nd.zeros({ 1, 1 }), b = nd.zeros({ 1 }) } } }
      local optimizer = tvm.optim.adam(weights, { rate = 0.1 })
      local step = optimizer:minimizer(function(p)
        return nn.mse_loss(nn.dense(x, p.layers[1].w) + p.layers[1].b, y)
      end)
      return step, { weights = weights, optimizer = optimizer.state }
    end
    local path = os.tmpname()
    finally(function() return os.remove(path), os.remove(path .. ".safetensors") end)
    local step, saved = start()
    for _ = 1, 10 do step() end
    nd.save(path .. ".safetensors", saved)
    local resumed, loaded = start()
    nd.load(path .. ".safetensors", { into = loaded })
    for _ = 1, 400 do assert.are.equal(step():item(), resumed():item()) end
    assert.near(3, saved.weights.layers[1].w:item(), 1e-3)
    assert.are.equal(10, nd.load(path .. ".safetensors")["optimizer.steps"]:item())
    assert.are.same({ 1 }, nd.load(path .. ".safetensors",
      { nested = true }).weights.layers[1].b.shape)
    loaded.extra = x
    assert.error_matches(function() nd.load(path .. ".safetensors", { into = loaded }) end,
      "'extra' is missing in the file")
    assert.error_matches(function() nd.save(path .. ".safetensors",
      { a = { b = x }, ["a.b"] = x }) end,
      "two values have the name 'a.b'")
  end)
end)

describe("losses", function()
  local p, t = nd.array({ { 0, 3 }, { -1, 0.5 } }), nd.array({ { 1, 0 }, { 0, 1 } })

  it("follow their formulas", function()
    local function softplus(v) return math.log(1 + math.exp(v)) end
    local losses = tvm.jit(function(a, b, classes)
      return { nn.mse_loss(a, b), nn.l1_loss(a, b, { reduction = "sum" }), nn.huber_loss(a, b),
        nn.sigmoid_cross_entropy(a, b), nn.softmax_cross_entropy(a, b),
        nn.softmax_cross_entropy(a, classes, { ignore_index = -1 }) }
    end)(p, t, nd.array({ 0, -1 }, { dtype = "int32" }))
    for position, expected in ipairs({ 11.25 / 4, 5.5, 3.625 / 4,
      (softplus(0) + softplus(3) + softplus(-1) + softplus(-0.5)) / 4,
      (softplus(3) + softplus(-1.5)) / 2, softplus(3) }) do
      assert.near(expected, losses[position]:item(), 1e-6)
    end
  end)

  it("refuse shapes that differ", function()
    assert.error_matches(function() nn.mse_loss(nd.zeros({ 2, 1 }), nd.zeros({ 2 })) end,
      "the prediction is { 2, 1 } and the target is { 2 }")
    assert.error_matches(function() nn.l1_loss(p, nd.zeros({ 2, 1 })) end, "1 must equal 2")
    assert.error_matches(function() nn.softmax_cross_entropy(p, nd.zeros({ 2 })) end,
      "class numbers must be integers, not float32")
    assert.error_matches(function() nn.softmax_cross_entropy(p, nd.zeros({ 2, 3 })) end,
      "float32 target")
  end)

  it("come with a dropout that keeps the mean, and draws anew on each call", function()
    local drop =
      tvm.jit(function(a) return relay.random.dropout(relay.random.key(), a, { rate = 0.2 }) end)
    local first = drop(nd.full({ 10000 }, 1))
    assert.near(1, relay.mean(first):item(), 0.03)
    assert.are_not.equal(first:tobytes(), drop(nd.full({ 10000 }, 1)):tobytes())
  end)
end)
