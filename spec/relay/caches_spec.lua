local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local WIDTH = 16

-- One step of a decoder. A choice that is out of range fails the run, after the cache has grown.
local function decode(new, choice, past)
  local present = relay.concatenate({ past, relay.tanh(new) }, { axis = 2 })
  local scores = relay.matmul(new, relay.transpose(present, { axes = { 0, 1, 3, 2 } }))
  local y = relay.matmul(relay.nn.softmax(scores), present)
  return { y = relay.take(y, choice, { axis = 1 }), present = present }
end

local function compile(batch, heads, given)
  given.inputs = {
    { name = "new", shape = { batch, heads, "length", WIDTH } },
    { name = "choice", shape = {}, dtype = "int64" },
    { name = "past", shape = { batch, heads, "before", WIDTH } },
  }
  return tvm.compile(decode, given)
end

local function scalar(value) return nd.full({}, value):astype("int64") end

local function count_steps(model, inputs) return #model:profile(inputs) end

describe("a key-value cache", function()
  local LENGTHS = { 5, 1, 1, 1, 1, 0, 3, 1, 30, 1, 1 }

  -- Calls `check` with each step's inputs, and the outputs of a model that copies.
  local function each_step(batch, heads, check)
    local plain = compile("batch", heads, {})
    local past = nd.empty({ batch, heads, 0, WIDTH })
    for _, length in ipairs(LENGTHS) do
      local new = graphs.tensor({ batch, heads, length, WIDTH })
      local expected = plain:run({ new = new, choice = scalar(0), past = past })
      check({ new = new, choice = scalar(0) }, expected, past)
      past = expected.present
    end
  end

  local function assert_close(expected, actual)
    graphs.assert_same_tensors({ expected }, { actual }, "cache")
  end

  for _, sizes in ipairs({ { "batch", 3 }, { 1, 1 } }) do
    local declared, heads = table.unpack(sizes)
    local batch = declared == 1 and 1 or 2

    it(("grows in place as state, with %d heads"):format(heads), function()
      local model = compile(declared, heads, { state = { past = "present" } })
      for _ = 1, 2 do
        each_step(batch, heads, function(inputs, expected, past)
          if inputs.new.size > 0 then
            fails("out of range", model.run, model, { new = inputs.new, choice = scalar(9) })
          end
          assert_close(expected.y, model:run(inputs).y)
          assert_close(expected.present, model:get_state().tensors.past)
          if past:dim(2) == 6 or past:dim(2) == 12 then
            local saved = model:get_state(past:dim(2) == 6 and "bytes" or nil)
            model:run(inputs)
            model:set_state(saved)
          end
        end)
        model:reset()
      end
    end)

    it(("shares a caller's buffer with `padded`, with %d heads"):format(heads), function()
      local model = compile(declared, heads, { padded = { "past", "present" } })
      local buffer = nd.full({ batch, heads, 64, WIDTH }, 0 / 0)
      each_step(batch, heads, function(inputs, expected, past)
        inputs.past = past
        assert_close(expected.present, model:run(inputs).present)
        inputs.past = buffer:slice(2, 0, past:dim(2))
        local out = model:new_outputs(inputs)
        out.present = buffer:slice(2, 0, expected.present:dim(2))
        model:run(inputs, out)
        assert_close(expected.y, out.y)
        assert_close(expected.present, out.present:copy())
      end)
    end)
  end

  it("skips the copy while the state has room", function()
    local model = compile(1, 3, { state = { past = "present" } })
    local function inputs(length)
      return { new = graphs.tensor({ 1, 3, length, WIDTH }), choice = scalar(0) }
    end
    model:run(inputs(10))
    assert.are.equal(count_steps(model, inputs(6)) - 1, count_steps(model, inputs(5)))
  end)

  it("is also an output if asked, and has a bound when realtime", function()
    local state, dims = { past = "present" }, { length = { max = 30 }, before = { max = 64 } }
    local shown = compile(2, 3, { state = state, outputs = { "y", "present" } })
    local bounded = compile(2, 3, { state = state, dims = dims, realtime = true })
    each_step(2, 3, function(inputs, expected)
      assert_close(expected.present, shown:run(inputs).present)
      assert_close(expected.y, bounded:run(inputs).y)
    end)
  end)

  it("grows in an export too", function()
    local path = os.tmpname()
    finally(function() return os.remove(path), os.remove(path .. ".so") end)
    compile(1, 3, { state = { past = "present" } }):export(path .. ".so")
    local model = tvm.runtime.load(path .. ".so")
    each_step(1, 3, function(inputs, expected) assert_close(expected.y, model:run(inputs).y) end)
  end)

  it("refuses a present that overlaps the past in another way", function()
    local model = compile(1, 3, { padded = { "past", "present" } })
    local buffer = nd.full({ 1, 3, 64, WIDTH }, 0)
    local inputs = { new = graphs.tensor({ 1, 3, 1, WIDTH }), choice = scalar(0) }
    inputs.past = buffer:slice(2, 1, 5)
    local out = model:new_outputs(inputs)
    out.present = buffer:slice(2, 0, 5)
    fails("overlaps", model.run, model, inputs, out)
  end)
end)
