-- Models on each driver: copies, state, jobs, clones and the VM. The oracle is the CPU's target.

local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

-- Whole numbers, whose sums are exact in any order.
local function numbers(shape, seed)
  return nd.random(shape, { dtype = "int32", seed = seed, low = -4, high = 5 }):astype("float32")
end

local function on_both(kind, fn, options)
  local oracle = tvm.compile(fn, options)
  options.target = kind
  return tvm.compile(fn, options), oracle
end

local function assert_same(expected, actual)
  assert.are.equal(#expected, #actual)
  for i = 1, #expected do assert.are.same(expected[i]:totable(), actual[i]:totable()) end
end

tvm.register_func("spec.reversed", function(from, to)
  for i = 0, from.size - 1 do to:set(i, from:get(from.size - 1 - i)) end
end, { override = true })

local reversed = tvm.operator("spec_reversed", {
  compute = function(x) return tvm.te.extern(x.shape, { x }, "spec.reversed") end,
})

drivers.each("a model", function(kind)
  it("hands tensors between launches and steps on the CPU", function()
    local model, oracle = on_both(kind, function(x, y)
      local turned = reversed(x * 2)
      return turned + reversed(y), reversed(turned + x)
    end, { inputs = { { name = "x", shape = { "n" } }, { name = "y", shape = { "n" } } } })
    for trip = 0, 7 do
      local x, y = numbers({ 3 + trip % 3 * 20 }, trip), numbers({ 3 + trip % 3 * 20 }, -trip)
      local home = trip % 2 == 0 and kind or "cpu"
      local outputs = { model(x:to(home), y:to(trip < 4 and kind or "cpu")) }
      assert_same({ oracle(x, y) }, outputs)
      assert.are.equal(trip < 4 and kind .. ":0" or x:to(home).device, outputs[1].device)
    end
    local rows = model:profile({ x = numbers({ 9 }, 1), y = numbers({ 9 }, 2) })
    assert.are.equal(model.step_count, #rows)
  end)

  it("takes device tensors though all its work is left to the CPU", function()
    local model = on_both(kind, reversed, { inputs = { { name = "x", shape = { 3 } } } })
    assert.are.same({ 3, 2, 1 }, model(nd.array({ 1, 2, 3 }, { device = kind })):totable())
    assert.are.same({ 3, 2, 1 }, model(nd.array({ 1, 2, 3 })):totable())
  end)

  for _, is_on_vm in ipairs({ false, true }) do
    describe(is_on_vm and "on the VM" or "as one table", function()
      local total
      local ones = nd.full({ 2, 256 }, 1)

      lazy_setup(function() total = shipping.total({ target = kind }, is_on_vm) end)

      local function sum_after(model, x)
        local y = model(x or ones)
        assert.are.equal(y:get(0, 0), y:get(1, 255))
        return y:get(0, 0)
      end

      it("keeps, saves and resets its state, apart from its clones'", function()
        local model, clone = total:clone(), total:clone()
        assert.are.same({ 1, 2, 1 },
          { sum_after(model), sum_after(model, ones:to(kind)), sum_after(clone) })
        local saved, bytes = model:get_state(), model:get_state("bytes")
        model:time({ x = ones })
        assert.are.equal(3, sum_after(model))
        clone:set_state(bytes)
        model:set_state(saved)
        assert.are.same({ 3, 3 }, { sum_after(clone), sum_after(model) })
        model:reset()
        assert.are.equal(1, sum_after(model))
      end)

      it("runs as jobs, at once and in slices", function()
        local models, jobs = { total:clone(), total:clone(), total:clone() }, {}
        for trip = 1, 5 do
          for i, model in ipairs(models) do
            jobs[i] = model:start({ x = nd.full({ 2, 256 }, i):to(i == 1 and "cpu" or kind) })
          end
          for i, job in ipairs(jobs) do assert.are.equal(i * trip, job:wait().y:get(1, 7)) end
        end
        local job = models[1]:steps({ x = ones })
        repeat until job:advance(0)
        assert.are.equal(6, job:wait().y:get(0, 0))
        job = models[1]:steps({ x = ones })
        local is_done = job:advance(0)
        job:cancel()
        assert.are.equal(is_done and 8 or 7, sum_after(models[1]))
      end)
    end)
  end

  it("extends a cache where it lies", function()
    local model, oracle = on_both(kind, function(row, past)
      local present = relay.concatenate({ past, row * 2 }, { axis = 1 })
      return { sums = relay.sum(present, { axis = 1 }), present = present }
    end, {
      inputs = { { name = "row", shape = { 2, 1, 3 } }, { name = "past", shape = { 2, "t", 3 } } },
      state = { past = "present" },
    })
    for trip = 1, 12 do
      local row = numbers({ 2, 1, 3 }, trip)
      assert_same({ oracle(row) }, { model(row) })
      if trip == 7 then model:set_state(oracle:get_state("bytes")) end
    end
    assert.are.equal(oracle:get_state("bytes"), model:get_state("bytes"))
  end)

  it("goes on in a stream that was dropped", function()
    local model = shipping.total({ target = kind })
    local job = model:steps({ x = nd.full({ 2, 256 }, 3) })
    tvm.device(kind):new_stream():run(job.advance, job, 0)
    collectgarbage()
    assert.are.equal(3, job:wait().y:get(1, 1))
  end)

  it("cannot be realtime", function()
    fails("GPU", shipping.total, { target = kind, realtime = true, dims = { n = { max = 2 } } })
  end)
end)
