-- Integer layers on each instruction set that this machine runs or emulates, against plain loops.

local Sandbox = require("spec.support.sandbox")
local arrays = require("spec.support.arrays")
local cases = require("spec.support.integer_layers")
local devices = require("spec.support.devices")
local graphs = require("spec.support.graphs")
local lists = require("tvm.runtime.lists")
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

local INSTRUCTIONS = {
  aarch64 = "sadalp",
  ["aarch64-dotprod"] = "sdot",
  armv7 = "vpadal",
  ["cortex-m4"] = "smlad",
  hexagon = "vrmpy",
  wasm = "dot_i16x8_s",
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

-- One model holds every case of a fixed shape.
local function check_on(name, sandbox, compiled_for)
  local params, results, inputs, expected = {}, {}, {}, {}
  for _, case in ipairs(cases.ALL) do
    if not case.open then
      local module, own_inputs, array = cases.make(case)
      local main = module.functions.main
      params, inputs = lists.join(params, main.params), lists.join(inputs, own_inputs)
      results[#results + 1], expected[#expected + 1] = main.body, array
    end
  end
  local module = graphs.module(params, table.unpack(results))
  if compiled_for then
    module = relay.transform.SelectIntegerKernels({ target = compiled_for })(module)
  end
  local model = relay.build(module, { target = devices.all[name].target })
  assert.is_truthy(model:get_source("asm"):find(INSTRUCTIONS[name] or ""), INSTRUCTIONS[name])
  for position, output in ipairs(devices.run(name, sandbox, model, inputs)) do
    arrays.assert_equal(expected[position], output)
  end
end

for name in pairs(devices.all) do
  describe("#heavy integer layers on " .. name, function()
    local missing, sandbox = devices.missing_tool(name), nil
    if name == "here" or missing then return missing and pending(missing .. " is not installed") end
    setup(function() sandbox = Sandbox.new() end)
    teardown(function() sandbox:remove() end)
    it("give what plain loops do", function() check_on(name, sandbox) end)
    if name == "aarch64-dotprod" or name == "cortex-m4" then
      it("do so with the unsigned data of a model that was compiled for x86", function()
        check_on(name, sandbox, "linux-x86-64")
      end)
    end
  end)
end

describe("an export for every x86-64 processor #heavy", function()
  if tvm.target.create().byte_dot ~= "vnni" then return pending("this machine has no VNNI") end
  it("has a variant for VNNI if it multiplies bytes", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local function exported(module, name)
      relay.build(module):export(sandbox:path(name))
      return tvm.runtime.load(sandbox:path(name))
    end
    local module, inputs, expected = cases.make(cases.ALL[6])
    local model, x = exported(module, "bytes.so"), graphs.var("x", { 4 })
    assert.matches("vnni", model.variant)
    arrays.assert_equal(expected, model(table.unpack(inputs)))
    assert.is_nil(exported(graphs.module({ x }, x + 1), "floats.so").variant:find("vnni"))
  end)
end)
