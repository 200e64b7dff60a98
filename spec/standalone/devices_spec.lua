-- Exported models on other processors, in emulators, against the reference interpreter or the
-- outputs that come with a model.

local Sandbox = require("spec.support.sandbox")
local cases = require("spec.support.onnx_cases")
local devices = require("spec.support.devices")
local graphs = require("spec.support.graphs")
local lists = require("tvm.runtime.lists")
local random_graph = require("spec.support.random_graph")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local drawing = dofile("examples/digits/drawing.lua")

local MODELS = "../shared/models/"
local EVERYWHERE = { "onnx/mnist", "tflite/micro_speech_int8" }
local ALSO_ON = {
  aarch64 = { "onnx/ultraface_rfb320" },
  ["aarch64-dotprod"] = { "tflite/resnet8_int8" },
  riscv64 = { "onnx/dtln_1" },
  ["cortex-m4"] = { "tflite/kws_int8", "tflite/resnet8_f32" },
  hexagon = { "tflite/kws_int8", "tflite/resnet8_int8" },
  wasm = { "onnx/yunet_n_320" },
}

local sandbox
setup(function() sandbox = Sandbox.new() end)
teardown(function() sandbox:remove() end)

local function digits_path()
  if not cases.exists(sandbox:path("digits.onnx")) then
    assert.are.equal(0, (sandbox:lua("examples/digits/train.lua", "digits.onnx")))
  end
  return sandbox:path("digits.onnx")
end

local function check_generated(name, module, options)
  local inputs = graphs.random_inputs(module)
  local model = relay.build(module, { target = devices.all[name].target })
  graphs.assert_same_tensors(graphs.interpret(module, inputs),
    devices.run(name, sandbox, model, inputs, options), name)
end

local function check_stored(name, folder)
  local function stored(role)
    local tensors = {}
    for position = 1, math.huge do
      local path = ("%s/test_data_set_0/%s_%d.pb"):format(folder, role, position - 1)
      if not cases.exists(path) then return tensors end
      tensors[position] = nd.load(path)
    end
  end
  local model = tvm.compile(folder .. "/model.onnx", { target = devices.all[name].target })
  local outputs = devices.run(name, sandbox, model, stored("input"))
  graphs.assert_same_tensors(stored("output"), outputs, name)
end

-- These come with no outputs. Other specs hold this machine's against LiteRT's.
local function check_against_here(name, folder)
  local path, shapes, inputs = folder .. "/model.tflite", {}, {}
  for position, input in ipairs(tvm.compile(path, { target = "wasm" }).inputs) do
    shapes[input.name] = { 1, table.unpack(input.shape, 2) }
    inputs[position] =
      nd.random(shapes[input.name], { seed = 1, dtype = input.dtype, low = -100, high = 100 })
  end
  local target, here = devices.all[name].target, tvm.compile(path, { shapes = shapes })
  local model, expected = tvm.compile(path, { shapes = shapes, target = target }),
    { here(table.unpack(inputs)) }
  graphs.assert_same_tensors(expected, devices.run(name, sandbox, model, inputs), name)
  if not folder:find("micro_speech") then return end
  -- The graph passes chose each one's integer kernels for the other's architecture.
  graphs.assert_same_tensors(expected,
    devices.run(name, sandbox, here, inputs, { target = target }), name)
  graphs.assert_same_tensors(expected,
    devices.run("here", sandbox, model, inputs, { target = "llvm" }), name)
end

-- Every way of making a result that a processor may lack an instruction or a routine for.
local function awkward_module(lacks_libm)
  local x = graphs.var("x", { 37 })
  local function cast(value, dtype) return relay.cast(value, { dtype = dtype }) end
  local whole, wide = cast(x * 1e12, "int64"), cast(x, "float64")
  local divisor = cast(x * 50, "int64")
  local results = {
    cast(cast(x, "float16"), "float32"), cast(cast(x, "bfloat16"), "float32"),
    cast(whole // divisor % 1000, "float32"), cast(whole // 7 % 1000, "float32"),
    relay.round(x * 9) + relay.floor(x * 9) + relay.atan(x) + relay.power(x + 2, x),
    cast(cast(x * 100, "int8") * cast(x * 3, "int8"), "float32"),
    relay.take(x, cast(x * 30, "int64")) }
  local by_libm = lacks_libm and {} or { x * 9 % 2,
    cast(relay.erf(wide * 3) + relay.exp(wide) + relay.tanh(wide) + relay.sin(wide), "float32") }
  return graphs.module({ x }, table.unpack(lists.join(results, by_libm)))
end

local DEVICES =
  { "aarch64", "aarch64-dotprod", "armv7", "riscv64", "riscv64-vector", "cortex-m4", "hexagon",
    "wasm" }

for _, name in ipairs(DEVICES) do
  describe("#heavy on " .. name, function()
    local missing, lacks_libm = devices.missing_tool(name), devices.all[name].lacks_libm
    if missing then return pending(missing .. " is not installed") end

    it("the trained model reads digits", function()
      local images = {}
      math.randomseed(7)
      for digit = 0, 9 do images[digit + 1] = drawing.draw(digit) end
      local model = tvm.compile(digits_path(),
        { shapes = { pixels = { 10, 256 } }, target = devices.all[name].target })
      local answers = devices.run(name, sandbox, model, { nd.array(images) })[1]:totable()
      for digit = 0, 9 do assert.are.equal(digit, (drawing.likeliest(answers[digit + 1]))) end
    end)

    it("generated models agree with the interpreter", function()
      for seed = 1, 2 do check_generated(name, random_graph(seed + 10 * #name, 12)) end
    end)

    it("arithmetic with no instruction of its own does too", function()
      local ok, failure = pcall(check_generated, name, awkward_module(lacks_libm))
      if not ok and failure:find("decode_save_opc: Assertion") then
        return pending("this QEMU crashes on RISC-V's vector conversions to integers")
      end
      assert.is_true(ok, failure)
    end)

    it("random numbers are those of this machine", function()
      local function noise() return relay.random.uniform(relay.random.key(), { shape = { 9 } }) end
      local here = tvm.compile(noise, { inputs = {} })
      here:seed(5)
      here()
      local model = tvm.compile(noise, { inputs = {}, target = devices.all[name].target })
      local drawn = devices.run(name, sandbox, model, {}, { seed = 5, runs = 2 })
      assert.are.same(here():totable(), drawn[1]:totable())
    end)

    if name ~= "wasm" and not lacks_libm then
      it("the C source does too, with that processor's compiler", function()
        check_generated(name, random_graph(3, 8), { extension = "c" })
      end)
    end

    for _, model in ipairs(lists.join(EVERYWHERE, ALSO_ON[name] or {})) do
      it(model .. " gives the right outputs", function()
        if not cases.exists(MODELS) then return pending(MODELS .. " is absent") end
        local check = model:find("^onnx") and check_stored or check_against_here
        check(name, MODELS .. model)
      end)
    end
  end)
end

describe("#heavy an x86-64 object", function()
  local missing = devices.missing_command("qemu-x86_64")
  if missing then return pending(missing .. " is not installed") end
  if tvm.target.family(tvm.target.create()) ~= "x86_64" then return pending("needs x86-64") end

  for _, cpu in ipairs({ "qemu64", "SandyBridge", "Haswell", "Haswell,-xsave" }) do
    it("with no target picks code that runs on " .. cpu, function()
      check_generated("here", random_graph(4, 6), { emulator = "qemu-x86_64 -cpu " .. cpu })
    end)
  end

  it("for a named processor refuses to start on an older one", function()
    local module = random_graph(4, 2)
    local model = relay.build(module, { target = "llvm -mcpu=haswell" })
    assert.error_matches(function()
      devices.run("here", sandbox, model, graphs.random_inputs(module),
        { emulator = "qemu-x86_64 -cpu Nehalem" })
    end, "status 6 ")
  end)
end)
