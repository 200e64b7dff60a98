-- Padded rows in a model's inputs and outputs: with the option, and through copies without it.

local fails = require("spec.support.fails")
local tvm = require("tvm")
local nd, relay = tvm.nd, tvm.relay

local HEIGHT, WIDTH = 9, 37

-- An image within wider rows, whose last row ends the memory.
local function with_padding(channels, dtype, padding, seed)
  local pitch = WIDTH * channels + padding
  local memory = nd.random({ HEIGHT * pitch - padding }, { dtype = dtype, seed = seed })
  local layout = { dtype = dtype, strides = { pitch, channels, 1 }, owner = memory }
  return nd.wrap(memory:data(), { HEIGHT, WIDTH, channels }, layout), memory
end

local function compile(formula, shape, padded)
  local inputs = { { name = "frame", shape = shape, dtype = "uint8" } }
  return tvm.compile(formula, { inputs = inputs, padded = padded })
end

local function halve(frame) return { half = frame:astype("float32") / 2 } end

describe("padded rows", function()
  for _, padded in ipairs({ {}, { "frame", "half" } }) do
    for _, shape in ipairs({ { HEIGHT, WIDTH, 3 }, { "h", "w", 3 } }) do
      it(("go in and out, for %d names and height %s"):format(#padded, shape[1]), function()
        local model = compile(halve, shape, padded)
        for _, padding in ipairs({ 5, 0, 17 }) do
          local frame = with_padding(3, "uint8", padding, 1)
          local half, memory = with_padding(3, "float32", padding, 2)
          local expected = memory:totable()
          for y, row in ipairs(frame:totable()) do
            for x, pixel in ipairs(row) do
              local first = (y - 1) * half.strides[1] + (x - 1) * 3
              for c = 1, 3 do expected[first + c] = pixel[c] / 2 end
            end
          end
          model:run({ frame = frame }, { half = half })
          assert.are.same(expected, memory:totable())
          assert.are.same(half:totable(), model(frame):totable())
        end
      end)
    end
  end

  it("are read in place, by whole vectors", function()
    local model = compile(halve, { HEIGHT, WIDTH, 3 }, { "frame" })
    assert.matches("%[ramp%([^\n]*frame_stride0[^\n]*, 1, %d+%)%]", model:get_source("tir"))
    assert.are.same({ HEIGHT, WIDTH, 3 }, model:new_outputs().half.shape)
  end)

  it("reach a convolution, upside down too, and other strides are copied", function()
    local weights = relay.const(nd.random({ 8, 3, 3, 3 }, { seed = 3 }))
    local function convolve(frame)
      local batch = relay.expand_dims(frame, { axis = 0 }):astype("float32")
      return relay.nn.conv2d(relay.transpose(batch, { axes = { 0, 3, 1, 2 } }), weights)
    end
    local shape = { HEIGHT, WIDTH, 3 }
    local plain, model = compile(convolve, shape), compile(convolve, shape, { "frame" })
    local frame, memory = with_padding(3, "uint8", 4, 4)
    local pitch = frame.strides[1]
    local last_row = pitch * (HEIGHT - 1)
    local flipped = nd.wrap(memory:data(), shape,
      { dtype = "uint8", strides = { -pitch, 3, 1 }, offset = last_row, owner = memory })
    for _, image in ipairs({ frame, flipped, with_padding(4, "uint8", 0, 5):slice(2, 0, 3) }) do
      local expected = plain(image:copy()):reshape({ -1 }):totable()
      for i, value in ipairs(model(image):reshape({ -1 }):totable()) do
        assert.near(expected[i], value, 1e-3)
      end
    end
  end)

  it("are refused where the option cannot be kept", function()
    fails("padded: expected a list of names from frame, half", compile, halve, { 4, 4 }, { "x" })
    fails("'frame' is reshaped", compile, function(frame)
      return relay.reshape(frame, { newshape = { -1 } }):astype("float32")
    end, { 8, 8 }, { "frame" })
    fails("padded: a model with branches", compile,
      function(frame) return relay.argwhere(frame) end, { 4, 4 }, { "frame" })
  end)
end)
