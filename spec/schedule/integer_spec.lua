-- Integer layers on each instruction set that this machine runs, against plain loops.

local arrays = require("spec.support.arrays")
local cases = require("spec.support.integer_layers")
local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local relay = tvm.relay

-- Each with the instructions that its dot products should be.
local TARGETS = {
  ["llvm"] = false,
  ["llvm -mcpu=x86-64"] = "sse2",
  ["llvm -mcpu=x86-64-v3"] = "avx2",
  ["llvm -mcpu=x86-64-v3 -mattr=+avxvnni"] = "vnni",
  ["llvm -mcpu=x86-64-v4"] = "avx512",
  ["c"] = false,
}

local function can_run(target)
  local x, zeros = tvm.te.placeholder({ 1 }), tvm.nd.zeros
  return pcall(function()
    tvm.build({ x, x + 1 }, { target = target })(zeros({ 1 }), zeros({ 1 }))
  end)
end

local function check(case, target)
  local module, inputs, expected = cases.make(case)
  local outline = graphs.outline(relay.optimize(module, { target = target }))
  assert.is_truthy(outline:find(case.kernel), outline)
  arrays.assert_equal(expected, relay.build(module, { target = target })(table.unpack(inputs)))
end

for target, instructions in pairs(TARGETS) do
  describe("an integer layer for " .. target .. (target == "llvm" and "" or " #heavy"), function()
    if not can_run(target) then return pending("this machine cannot run it") end
    it("has its dot product", function()
      assert.are.equal(instructions or tvm.target.create().byte_dot,
        tvm.target.create(target).byte_dot)
    end)
    for _, case in ipairs(cases.ALL) do
      it(case.name, function() check(case, target) end)
    end
  end)
end
