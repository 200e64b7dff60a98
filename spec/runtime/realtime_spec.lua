-- The option `realtime`, saved state, and runs that make no garbage. spec/packaging/host_spec.lua
-- counts native allocations.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local garbage = require("spec.support.garbage")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local nd, relay, runtime = tvm.nd, tvm.relay, tvm.runtime

local function compile(formula, shape, options)
  options.inputs = { { name = "x", shape = shape } }
  return tvm.compile(formula, options)
end

describe("realtime", function()
  local function halve(x) return x * 0.5 end

  it("flushes denormals within a run, and only there", function()
    local x = nd.array({ 2 ^ -126, 1 })
    assert.are.same({ 0, 0.5 }, compile(halve, { 2 }, { realtime = true })(x):totable())
    assert.are.same({ 2 ^ -127, 0.5 }, compile(halve, { 2 }, {})(x):totable())
  end)

  it("refuses what could allocate or wait, and names it", function()
    fails("the dimension 'n' is open", compile, halve, { "n" }, { realtime = true })
    fails("`threads` must be 1", compile, halve, { 2 }, { realtime = true, threads = 2 })
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    sandbox:write_model("count.onnx", {
      inputs = { { "limit", {} } },
      initializers = { zero = { 0, shape = {} }, one = { 1, shape = {} } },
      nodes = { { "Range", { "zero", "limit", "one" }, "y", name = "counter" } },
      outputs = { "y" },
    })
    local message = fails("count cannot be realtime", tvm.compile, sandbox:path("count.onnx"),
      { realtime = true })
    assert.matches("counter.* would allocate", message)
  end)

  it("takes sizes that depend on data, if they have a bound", function()
    local model = compile(relay.argwhere, { "n" }, { realtime = true, dims = { n = { max = 8 } } })
    local arena = model.memory.arena
    assert.are.same({ { 1 } }, model(nd.array({ 0, 1 })):totable())
    assert.are.same({ 8, 1 }, model(nd.full({ 8 }, 1)).shape)
    assert.are.equal(arena, model.memory.arena)
  end)
end)

for kind, is_on_vm in pairs({ table = false, VM = true }) do
  describe("a " .. kind .. " model with state", function()
    local model
    local x = nd.full({ 2, 256 }, 1)
    setup(function() model = shipping.total({}, is_on_vm) end)
    before_each(function() model:reset() end)

    it("makes no garbage, even for strided tensors", function()
      local inputs = { x = nd.full({ 2, 300 }, 1):slice(1, 0, 256) }
      local out = { y = nd.zeros({ 2, 300 }):slice(1, 4, 260) }
      assert.are.equal(0, garbage(99, model, inputs, out))
      assert.are.equal(100, out.y:get(1, 255))
    end)

    it("is saved as bytes, which are checked", function()
      model(x)
      model:seed(-7)
      local saved, clone = model:get_state("bytes"), model:clone()
      clone:set_state(saved)
      assert.are.equal(-7, clone:get_state().seed)
      local other = compile(relay.abs, { 1 }, {})
      for cause, bytes in pairs({
        ["not what get_state gave"] = "",
        ["it is damaged"] = saved:sub(1, -2) .. "x",
        ["damaged"] = saved:sub(1, -2),
        ["format version 2"] = saved:sub(1, 8) .. "\2" .. saved:sub(10),
        ["another model's"] = other:get_state("bytes"),
      }) do
        fails(cause, clone.set_state, clone, bytes)
      end
      assert.are.equal(2, clone(x):get(0, 0))
    end)

    it("keeps it through an export", function()
      local sandbox = Sandbox.new()
      finally(function() sandbox:remove() end)
      model(x)
      model:export(sandbox:path("total.so"), { target = "llvm" })
      local loaded = runtime.load(sandbox:path("total.so"))
      assert.are.equal(1, loaded(x):get(0, 0))
      model(x)
      loaded:set_state(model:get_state("bytes"))
      assert.are.equal(3, loaded(x):get(0, 0))
    end)
  end)
end

describe("state of mixed dtypes", function()
  it("is saved whole, though its floats follow an odd number of bytes", function()
    local model = tvm.compile(function(x, count, sum)
      return { y = sum + x, next_count = count + 1, next_sum = x + sum }
    end, { state = { count = "next_count", sum = "next_sum" }, inputs = {
      { name = "x", shape = { 1 } }, { name = "count", shape = { 1 }, dtype = "uint8" },
      { name = "sum", shape = { 1 } },
    } })
    model(nd.array({ 3 }))
    local saved = model:get_state("bytes")
    model:reset()
    model:set_state(saved)
    assert.are.equal(7, model(nd.array({ 4 })):item())
  end)
end)

describe("a model that compiles on first use", function()
  it("hands its state from one specialisation to the next", function()
    local sandbox = Sandbox.new()
    sandbox:write_model("total.onnx", {
      inputs = { { "x", { "n" } }, { "sum", { "m" } } },
      nodes = {
        { "Squeeze", { "x" }, "squeezed" },
        { "Squeeze", { "sum" }, "before" },
        { "ReduceSum", { "squeezed" }, "added", { keepdims = 0 } },
        { "Add", { "sum", "added" }, "next" },
      },
      outputs = { "before", "next" },
    })
    local model = tvm.compile(sandbox:path("total.onnx"), { state = { sum = "next" } })
    sandbox:remove()
    assert.are.equal(0, model(nd.array({ 1 })):item())
    local saved = model:get_state()
    assert.are.equal(1, model(nd.array({ 2, 3 })):item())
    assert.are.same({ 6, 2 }, { model(nd.array({ 4 })):item(), model.specializations })
    model:set_state(saved)
    assert.are.equal(1, model:start({ x = nd.array({ 2, 3 }) }):wait().before:item())
    model:reset()
    assert.are.equal(0, model(nd.array({ 1 })):item())

    local inputs = { x = nd.array({ 1 }) }
    assert.are.equal(0, garbage(9, model, inputs, model:new_outputs(inputs)))
  end)
end)

describe("the spin time", function()
  it("is set and read back", function()
    local before = runtime.get_spin()
    finally(function() runtime.set_spin(before) end)
    runtime.set_spin(0)
    assert.are.equal(0, runtime.get_spin())
    fails("from 0 to 1 second", runtime.set_spin, -1)
    fails("must be a number", runtime.set_spin, "1")
  end)
end)
