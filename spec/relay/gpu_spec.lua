-- Models for a GPU: what runs where, and the answers on each driver.

local Sandbox = require("spec.support.sandbox")
local cases = require("spec.support.onnx_cases")
local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local lists = require("tvm.runtime.lists")
local manual = require("spec.support.manual")
local nodes = require("spec.support.onnx_nodes")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local MODELS = "../shared/models/onnx/"
local SMALL_MODELS = { "mnist", "mlagents_3dball", "godot_flyby" }
local OTHER_MODELS = { "mnist_int8", "mlagents_crawler", "mlagents_gridworld", "mlagents_hallway",
  "godot_scorethegoal", "super_resolution", "ultraface_rfb320", "yunet_n_320" }
local SAMPLED_CASES, LEAST_SHARE = 12, 0.95

local function sorted_exp(x) return relay.sort(relay.exp(x)) * 2 end

local function compile(fn, shape, target, dtype)
  return tvm.compile(fn,
    { inputs = { { name = "x", shape = shape, dtype = dtype } }, target = target })
end

local function places(model)
  return lists.map(model.executable.step_names,
    function(name) return name:find(" %(CPU%)$") and "cpu" or "gpu" end)
end

describe("a model for a GPU", function()
  local target = "opencl -mtriple=" .. tvm.target.create().triple

  it("leaves to the CPU an operator that has no schedule for it", function()
    local steps = places(compile(sorted_exp, { 8 }, target))
    assert.are.same({ "gpu", "cpu", "gpu" }, { steps[1], steps[2], steps[#steps] })
  end)

  it("leaves to the CPU what needs a type that the device lacks", function()
    assert.are.same({ "cpu" }, places(compile(relay.exp, { 8 }, target, "float64")))
    assert.are.same({ "gpu" },
      places(compile(relay.exp, { 8 }, target .. " -supports_float64=1", "float64")))
  end)

  it("is exported only for the runtime", function()
    local model = compile(relay.exp, { 8 }, target)
    fails("only the runtime can drive a GPU", model.export, model, "model.c")
  end)

  it("has a kernel for each layer, with all of a weight's channels side by side", function()
    local function layers(x)
      local wide = relay.nn.conv2d(x, nd.random({ 40, 32, 3, 3 }), { padding = 1 })
      return relay.nn.max_pool2d(wide, { pool_size = 2, strides = 2 })
    end
    local model = compile(layers, { 1, 32, 64, 64 }, target)
    assert.are.equal(40 * 32 * 3 * 3 * 4, model.memory.weights)
    assert.does_not.match("cpu", table.concat(places(model)))
  end)
end)

local function check_folders(names, target, scaled)
  if not cases.exists(MODELS) then return pending(MODELS .. " is absent") end
  local output = shell.try(("cd %%s && %s tvm check --scaled %g --target %%s %s"):format(
    drivers.VALIDATING, scaled or 1e-4, table.concat(names, " ")), MODELS, target)
  assert.matches(("\n%d passed, 0 failed"):format(#names), output, 1, true)
  assert.does_not.match("Validation", output)
end

local function check_node_cases(target, count)
  local root, failure = nodes.fetch()
  if not root then return pending("the package could not be installed: " .. failure) end
  local all, chosen, passing = cases.list(root), {}, {}
  math.randomseed(11)
  for position = 1, count or #all do chosen[position] = table.remove(all, math.random(#all)) end
  local on_cpu = nodes.check(root, chosen)
  for _, name in ipairs(chosen) do passing[#passing + 1] = on_cpu[name] == true and name or nil end
  local verdicts, output = nodes.check(root, passing, target, drivers.VALIDATING)
  local faults = {}
  for _, name in ipairs(passing) do
    if verdicts[name] ~= true then faults[#faults + 1] = ("%s: %s"):format(name, verdicts[name]) end
  end
  print(("  %d of %d node cases pass on %s"):format(#passing - #faults, #passing, target))
  assert(#passing > 0 and #faults <= (1 - LEAST_SHARE) * #passing, table.concat(faults, "\n"))
  assert.does_not.match("Validation", output)
end

drivers.each("a model", function(kind)
  it("shows its steps on the CPU in the profile", function()
    local model, x = compile(sorted_exp, { 3 }, kind), nd.array({ 1, 0, -1 / 0 })
    assert.are.same({ 0, 2 }, model(x):slice(0, 0, 2):totable())
    assert.matches("sort.* %(CPU%)", tostring(model:profile({ x = x })))
  end)

  it("runs on the VM, for a size that depends on data", function()
    local model = compile(function(x) return relay.argwhere(x - 2) * 10 end, { "n" }, kind)
    assert.are.same({ { 0 }, { 20 } }, model(nd.array({ 1, 2, 3 })):totable())
  end)

  it("comes from tvm.jit", function()
    local square = tvm.jit(function(x, shift) return relay.matmul(x, x) + shift end,
      { target = kind })
    assert.are.same({ { 7.5, 10.5 }, { 15.5, 22.5 } },
      square(nd.array({ { 1, 2 }, { 3, 4 } }), 0.5):totable())
  end)

  it("calls a function named gpu.* between two launches", function()
    tvm.register_func("gpu.spec.copy", function(from, to) to:copyfrom(from) end,
      { override = true })
    local model = compile(function(x)
      local call = { callee = "gpu.spec.copy", shape = { 3 }, dtype = "float32" }
      return relay.extern({ x + 1 }, call) * 2
    end, { 3 }, kind)
    assert.are.same({ "gpu", "gpu", "gpu" }, places(model))
    assert.are.same({ 4, 6, 8 }, model(nd.array({ 1, 2, 3 })):totable())
  end)

  it("comes from the disk cache, with no compiler", function()
    if not cases.exists(MODELS) then return pending(MODELS .. " is absent") end
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    sandbox:write("run.lua", [[
      local tvm = require("tvm")
      local model = tvm.compile(arg[1], { target = arg[2] })
      print(model(tvm.nd.full(model.inputs[1].shape, 1)):get(0, 3))
      print(io.open("/proc/self/maps"):read("a"):find("tvm/compiler.so", 1, true) ~= nil)]])
    local function run()
      return shell.run("TVM_CACHE_MB=64 TVM_CACHE_DIR=%s lua5.4 %s %s %s", sandbox:path("cache"),
        sandbox:path("run.lua"), MODELS .. "mnist/model.onnx", kind)
    end
    local first = run()
    assert.are.equal(first:gsub("true\n$", "false\n"), (run()))
    assert.matches("true\n$", first)
  end)

  if kind == "opencl" then
    it("runs as the manual writes it", function()
      local sandbox = Sandbox.new()
      finally(function() sandbox:remove() end)
      manual.check(sandbox, "docs/gpu.md")
    end)
  end

  it("gives the outputs of small real models", function() check_folders(SMALL_MODELS, kind) end)
  it("passes a sample of ONNX's node cases", function() check_node_cases(kind, SAMPLED_CASES) end)
end)

for _, kind in ipairs(drivers.KINDS) do
  describe(("models on #%s #stress"):format(kind), function()
    local devices, reason = tvm.devices(kind)
    if #devices == 0 then return pending(reason) end
    it("give the outputs of the vision and policy models", function()
      check_folders(OTHER_MODELS, kind)
      check_folders({ "squeezenet_fp16" }, kind, 1e-2) -- its reference computes in float32
    end)
    it("pass the node cases that the CPU passes", function() check_node_cases(kind) end)
  end)
end
