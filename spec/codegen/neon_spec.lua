-- No ARM processor is at hand to time, so these specs read the inner loops of its layers.

local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nn = tvm.relay.nn

-- The instructions of each loop that has no other inside it.
local function inner_loops(assembly)
  local loops, instructions, starts, latest_end = {}, {}, {}, 0
  for line in assembly:gmatch("[^\n]+") do
    local label = line:match("^(%.LBB[%d_]+):")
    if label then starts[label] = #instructions + 1 end
    if line:match("^\t%a") then
      table.insert(instructions, line:sub(2))
      local start = starts[line:match("%.LBB[%d_]+")]
      if start and start > latest_end then
        latest_end = #instructions
        table.insert(loops, "\n" .. table.concat(instructions, "\n", start))
      end
    end
  end
  return loops
end

local function count(loop, pattern) return select(2, loop:gsub(pattern, "")) end

local MULTIPLY_ADD, BY_ELEMENT = "\nfmla\tv%d+%.4s", "\nfmla\tv%d+%.4s, v%d+%.4s, v%d+%.s%["
local VECTOR_SPILL = "\n%a+\t[qds]%d+,[^\n]*%[sp"

-- The loops of sums: they multiply and add, and store nothing.
local function summing_loops(target, shape, layer)
  local model = tvm.compile(layer, { inputs = { { name = "x", shape = shape } }, target = target })
  local loops = {}
  for _, loop in ipairs(inner_loops(model:get_source("asm"))) do
    if count(loop, "\nfmla") >= 4 then
      assert.are.equal(0, count(loop, VECTOR_SPILL), loop)
      if count(loop, "\nst%a+\t[qds]") == 0 then table.insert(loops, loop) end
    end
  end
  for _, loop in ipairs(loops) do
    assert.are.equal(count(loop, "\nfmla"), count(loop, MULTIPLY_ADD), loop)
    assert.are.equal(0, count(loop, "\nfmul") + count(loop, "\nfm?add"), loop)
  end
  table.sort(loops, function(a, b) return count(a, MULTIPLY_ADD) > count(b, MULTIPLY_ADD) end)
  return loops
end

local function convolution(weight, attrs)
  return function(x) return nn.relu(nn.conv2d(x, graphs.const(weight), attrs)) end
end

local CONTRACTIONS = {
  { "a dense layer", { 64, 256 }, function(x) return nn.dense(x, graphs.const({ 128, 256 })) end },
  { "a 1x1 convolution", { 1, 64, 28, 28 }, convolution({ 96, 64, 1, 1 }) },
  { "a 3x3 convolution", { 1, 64, 28, 28 }, convolution({ 64, 64, 3, 3 }, { padding = 1 }) },
  { "a stride", { 1, 32, 28, 28 }, convolution({ 64, 32, 3, 3 }, { padding = 1, strides = 2 }) },
  { "a first layer", { 1, 3, 96, 96 }, convolution({ 32, 3, 3, 3 }, { padding = 1, strides = 2 }) },
}

for _, target in ipairs({ "raspberry-pi-3", "raspberry-pi-5" }) do
  describe("on " .. target .. " the inner loop of", function()
    for _, case in ipairs(CONTRACTIONS) do
      it(case[1] .. " is mostly multiply-adds of whole vectors by an element", function()
        local loop = summing_loops(target, case[2], case[3])[1]
        local products = count(loop, MULTIPLY_ADD)
        assert.is_true(products >= 16 and count(loop, BY_ELEMENT) >= 0.75 * products, loop)
        assert.is_true(count(loop, "\nld") <= products / 2, loop)
        assert.is_true(count(loop, "\n") <= 1.75 * products, loop)
      end)
    end

    it("a depthwise convolution shares its loads between neighbours", function()
      local layer = convolution({ 64, 1, 3, 3 }, { padding = 1, groups = 64 })
      local loop = summing_loops(target, { 1, 28, 28, 64 }, function(x)
        local y = layer(tvm.relay.transpose(x, { axes = { 0, 3, 1, 2 } }))
        return tvm.relay.transpose(y, { axes = { 0, 2, 3, 1 } })
      end)[1]
      assert.is_true(count(loop, MULTIPLY_ADD) >= 12, loop)
      assert.is_true(count(loop, "\nld%a+\tq") < count(loop, MULTIPLY_ADD), loop)
    end)
  end)
end
