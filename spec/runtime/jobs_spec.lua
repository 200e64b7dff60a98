-- start and steps: runs that outlast a call.

local fails = require("spec.support.fails")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local function filled(value, rows) return nd.full({ rows or 64, 256 }, value) end

local function assert_all(value, tensor)
  assert.is_true(filled(value, tensor:dim(0)):tobytes() == tensor:tobytes())
end

for kind, is_on_vm in pairs({ table = false, VM = true }) do
  describe("a job of a " .. kind .. " model", function()
    local original, model, inputs
    setup(function() original = shipping.total({}, is_on_vm) end)
    before_each(function() model, inputs = original:clone(), { x = filled(2) } end)

    it("runs on a thread, and hands on the state", function()
      local out = model:new_outputs(inputs)
      for round = 1, 20 do
        local job = model:start(inputs, out)
        assert.are.equal(out, job:wait())
        assert.is_true(job:done())
        assert_all(2 * round, out.y)
      end
      assert_all(42, model:start(inputs):wait().y)
    end)

    it("goes by slices shorter than a step", function()
      local large = { x = filled(3, 1000) }
      local out = model:new_outputs(large)
      local job, slices = model:steps(large, out), 1
      assert.is_false(job:done())
      while not job:advance(0) do slices = slices + 1 end
      assert.is_true(slices > model.step_count + 2)
      assert.is_true(job:done() and job:advance(0))
      assert_all(3, out.y)
      assert_all(6, model:steps(large):wait().y)
    end)

    it("holds its model until it is cancelled, which leaves the state", function()
      model:run(inputs)
      local job = model:steps(inputs)
      job:advance(0)
      for _, method in ipairs({ "run", "start", "steps", "new_outputs" }) do
        fails("already running", model[method], model, inputs)
      end
      fails("already running", model.get_state, model)
      fails("already running", model.reset, model)
      job:cancel()
      assert.is_true(job:done())
      fails("the job was cancelled", job.wait, job)
      fails("the job was cancelled", job.advance, job, 1)
      do local _ <close> = model:steps(inputs) end
      assert_all(4, model:run(inputs).y)
    end)

    it("keeps its tensors and its model, and may be dropped", function()
      for _, method in ipairs({ "start", "steps" }) do
        local x = filled(5)
        local job = original[method](original:clone(), { x = x })
        x:free()
        collectgarbage()
        assert_all(5, job:wait().y)
        for _ = 1, 5 do original[method](original:clone(), inputs) end
        collectgarbage()
      end
      model:steps(inputs)
      collectgarbage()
      assert_all(2, model:run(inputs).y)
    end)

    it("checks its arguments at once", function()
      fails("must have shape", model.start, model, { x = nd.zeros({ 2, 3 }) })
      fails("no input 'z'", model.steps, model, { z = inputs.x })
      local job = model:start(inputs)
      fails("needs no advancing", job.advance, job, 1)
      fails("write job:wait(...)", job.wait)
      job:wait()
      job = model:steps(inputs)
      fails("0 seconds or more", job.advance, job, 0 / 0)
      fails("expected a time in seconds", job.advance, job)
      assert_all(4, job:wait().y)
    end)
  end)
end

describe("a job", function()
  local ENDLESS = [[
    local tvm = require("tvm")
    return tvm.compile(function(x)
      return tvm.relay.loop(true, { x }, function(value)
        return tvm.relay.greater(tvm.relay.sum(value), 0), { value * 1 }
      end)
    end, { inputs = { { name = "x", shape = { 2 } } } })
  ]]

  it("that would never end is cancelled", function()
    local model = load(ENDLESS)()
    for _, method in ipairs({ "start", "steps" }) do
      local job = model[method](model, { x = nd.array({ 1, 1 }) })
      if method == "steps" then assert.is_false(job:advance(0.001)) end
      assert.is_false(job:done())
      job:cancel()
      fails("cancelled", job.wait, job)
    end
    assert.are.same({ -1, 0 }, model(nd.array({ -1, 0 })):totable())
  end)

  it("does not keep Lua from closing", function()
    shell.run("lua5.4 -e %s", ("local model = (function() %s end)()"):format(ENDLESS)
      .. ' job = model:start({ x = require("tvm").nd.array({ 1, 1 }) })')
  end)

  it("sets the shape of an output that depends on data", function()
    local model = tvm.compile(function(x) return { at = relay.argwhere(x) } end,
      { inputs = { { name = "x", shape = { 4 } } } })
    local inputs = { x = nd.array({ 0, 1, 0, 1 }) }
    assert.are.same({ { 1 }, { 3 } }, model:start(inputs, model:new_outputs()):wait().at:totable())
    local out = {}
    assert.is_true(model:steps(inputs, out):advance(math.huge))
    assert.are.same({ { 1 }, { 3 } }, out.at:totable())
  end)

  it("calls back in slices, but not from its thread, whose error comes to wait", function()
    tvm.register_func("spec.jobs.double", function(x) return x * 2 end, { override = true })
    local double = tvm.operator("spec.jobs.double", {
      compute = function(x)
        return te.compute(x.shape, function(i)
          return te.call_packed_as("float32", "spec.jobs.double", x(i))
        end)
      end,
    })
    local function formula(x) return { y = double(x) } end
    local options = { inputs = { { name = "x", shape = { 2 } } } }
    local model, inputs = tvm.compile(formula, options), { x = nd.array({ 1, 2 }) }
    assert.are.same({ 2, 4 }, model:steps(inputs):wait().y:totable())
    local job = model:start(inputs)
    fails("only on the thread", job.wait, job)
    options.realtime = true
    fails("calls the function 'spec.jobs.double'", tvm.compile, formula, options)
  end)
end)
