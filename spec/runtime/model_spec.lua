local tvm = require("tvm")
local p = require("spec.support.programs")

local ir, nd = tvm.ir, tvm.nd

-- sum = (left + right) * weight, twice = (left + right) * 2
local function two_by_two(extent)
  local function vector(name) return p.buffer(name, { extent }) end
  local left, right, hidden = vector("left"), vector("right"), vector("hidden")
  local scaled, twice, weight = vector("scaled"), vector("twice"), p.buffer("weight", {})
  local from, factor, to = vector("from"), p.buffer("factor", {}), vector("to")
  local scale = p.func({ from, factor, to }, p.loop("serial", extent, function(i)
    return p.store(to, { i }, p.load(from, i) * p.load(factor))
  end))
  local add = p.elementwise(extent, 2, function(a, b) return a + b end)
  return p.model({
    params = { left, right, scaled, twice },
    output_count = 2,
    weights = { ir.make("Weight", { buffer = weight, data = nd.full({}, 10) }) },
    invokes = {
      p.invoke("first", add, { left, right, hidden }),
      p.invoke("100% of it", scale, { hidden, weight, scaled }),
      p.invoke("last", add, { hidden, hidden, twice }),
    },
  })
end

describe("a model", function()
  local model, fixed, inputs

  setup(function() model, fixed = two_by_two(p.size("n")), two_by_two(3) end)
  before_each(function()
    inputs = { left = nd.array({ 1, 2, 3 }), right = nd.array({ 4, 5, 6 }) }
  end)

  local function check(out)
    assert.are.same({ 50, 70, 90 }, out.scaled:totable())
    assert.are.same({ 10, 14, 18 }, out.twice:totable())
  end

  local function refuses(message, call)
    assert.error_matches(call, message, nil, true)
    check(model:run({ left = nd.array({ 1, 2, 3 }), right = nd.array({ 4, 5, 6 }) }))
  end

  it("describes itself", function()
    assert.are.same({ name = "right", dtype = "float32", shape = { "n" } }, model.inputs[2])
    assert.are.same({ name = "twice", dtype = "float32", shape = { 3 } }, fixed.outputs[2])
    assert.are.same({ 2, 3 }, { model.kernel_count, model.step_count })
    assert.are.same({ weights = 64, arena = 64 }, fixed.memory)
    assert.are.same({ weights = 64 }, model:clone().memory)
    assert.matches("model net(left: float32 { n }, right", tostring(model), nil, true)
    assert.matches("define", model:get_source("ll"))
  end)

  it("is called by position", function()
    local scaled, twice = model(inputs.left, inputs.right)
    check({ scaled = scaled, twice = twice })
  end)

  it("is run by name", function()
    check(model:run(inputs))
    local out = model:new_outputs(inputs)
    assert.are.equal(out, model:run(inputs, out))
    check(out)
    check(fixed:run(inputs, fixed:new_outputs()))
  end)

  it("follows its open dimension up and down", function()
    for _, n in ipairs({ 5, 0, 10000, 1 }) do
      local _, twice = model(nd.full({ n }, 1), nd.full({ n }, 2))
      assert.is_true(nd.full({ n }, 6):tobytes() == twice:tobytes())
    end
  end)

  it("makes no garbage when it is given its outputs", function()
    local out = model:run(inputs)
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    model:run(inputs, out)
    local before = collectgarbage("count")
    for _ = 1, 1000 do model:run(inputs, out) end
    local after = collectgarbage("count")
    assert.are.equal(before, after)
  end)

  it("takes strided inputs and outputs", function()
    local grid = nd.array({ 1, 4, 0, 2, 5, 0, 3, 6, 0 })
    local function column(index)
      local start = grid:slice(0, index, 9)
      return nd.wrap(start:data(), { 3 }, { strides = { 3 }, owner = grid })
    end
    model:run({ left = column(0), right = column(1) }, { scaled = column(2), twice = inputs.left })
    assert.are.same({ 1, 4, 50, 2, 5, 70, 3, 6, 90 }, grid:totable())
  end)

  it("has clones that outlive it", function()
    local clone = two_by_two(3):clone()
    collectgarbage()
    collectgarbage()
    check(clone:run(inputs))
  end)

  it("names a missing or unknown tensor", function()
    local out = model:new_outputs(inputs)
    refuses("input 'right' is missing", function() model:run({ left = inputs.left }, out) end)
    refuses("output 'scaled' is missing", function() model:run(inputs, { twice = out.twice }) end)
    refuses("no input 'rigth'; did you mean 'right'?", function()
      model:run({ left = inputs.left, rigth = inputs.right }, out)
    end)
    refuses("no output 'zebra'; its outputs are: scaled, twice", function()
      model:run(inputs, { scaled = out.scaled, twice = out.twice, zebra = out.twice })
    end)
    refuses("must be a table of tensors by name", function() model:run(inputs.left) end)
    refuses("write model:run(...)", function() model.run(inputs, out) end)
  end)

  it("refuses wrong tensors", function()
    refuses("takes 2 inputs (left, right), got 1", function() model(inputs.left) end)
    refuses("takes 2 inputs (left, right), got 0", function() fixed() end)
    refuses("input 'right' must be a tensor, got a table", function() model(inputs.left, {}) end)
    refuses("input 'left' is needed, to know the value of 'n'", function() model:new_outputs() end)
    refuses("output 'twice' must have shape { n }, got { 4 }; n is 3, from axis 0 of input 'left'",
      function() model:run(inputs, { scaled = nd.empty({ 3 }), twice = nd.empty({ 4 }) }) end)
    refuses("output 'scaled' is written, but overlaps input 'left'", function()
      model:run(inputs, { scaled = inputs.left, twice = nd.empty({ 3 }) })
    end)
  end)

  it("points at the caller's line", function()
    for _, call in ipairs({ function() model:run({}) end, function() model(1, 2) end }) do
      assert.matches("^[^:]*model_spec.lua:%d+: net:", (select(2, pcall(call))))
    end
  end)

  it("is profiled step by step", function()
    local rows = model:profile(inputs)
    assert.are.same({ "first", "100% of it", "last" }, { rows[1].name, rows[2].name, rows[3].name })
    assert.are.equal(rows[1].seconds + rows[2].seconds + rows[3].seconds, rows.total)
    assert.matches("100%% of it\n.*last\n.*total$", tostring(rows))
  end)

  it("is timed", function()
    local timing = model:time(inputs)
    assert.is_true(0 < timing.min and timing.min <= timing.median and timing.spread >= 0)
  end)
end)
