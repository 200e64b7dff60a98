-- Models whose convolutions go to VTA.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local tvm = require("tvm")
local vta = require("spec.examples.vta.load")

local resnet = require("vta.resnet")
local nd, relay = tvm.nd, tvm.relay

local README = "examples/vta/README.md"
local RANGES = { int8 = { -128, 127 }, uint8 = { 0, 255 }, int32 = { -9999, 9999 } }

local function random(shape, dtype)
  return nd.random(shape, { dtype = dtype, low = RANGES[dtype][1], high = RANGES[dtype][2] + 1 })
end

local function pick(...) return (select(math.random(select("#", ...)), ...)) end

-- The model, and the lines about what stays on the CPU.
local function compile(source, inputs, threads, disabled)
  local lines = {}
  local function log(line) table.insert(lines, line) end
  local config = { ["vta.threads"] = threads, ["vta.log"] = log }
  local context = tvm.transform.PassContext({ config = config, disabled_pass = disabled })
  return context:run(tvm.compile, source, { inputs = inputs, external = { "vta" } }), lines
end

local function random_case()
  local case = { attrs = { strides = {}, dilation = {}, padding = {} }, size = {}, taps = {} }
  local attrs = case.attrs
  for axis = 1, 2 do
    case.taps[axis], attrs.strides[axis] = math.random(4), math.random(3)
    attrs.dilation[axis] = pick(1, 1, 2)
    case.size[axis] = (case.taps[axis] - 1) * attrs.dilation[axis] + math.random(7)
  end
  for side = 1, 4 do attrs.padding[side] = pick(0, 0, 1, 1, 2, 3) end
  case.batch = pick(1, 1, 2)
  case.inputs, case.outputs = pick(1, 3, 16, 17, 33), pick(1, 5, 16, 31, 32)
  case.x = random({ case.batch, case.inputs, table.unpack(case.size) }, pick("int8", "uint8"))
  case.w = random({ case.outputs, case.inputs, table.unpack(case.taps) }, pick("int8", "uint8"))
  case.x_zero = random({}, case.x.dtype)
  case.w_zero = random({ case.outputs }, case.w.dtype)
  if pick(true, false) then case.w_zero:fill(case.w.dtype == "uint8" and 128 or 0) end
  case.bias = random({ case.outputs, 1, 1 }, "int32")
  return case
end

-- One element of the result, by the definition.
local function expected_at(case, image, output, row, column)
  local attrs, total = case.attrs, case.bias:get(output, 0, 0)
  for dy = 0, case.taps[1] - 1 do
    for dx = 0, case.taps[2] - 1 do
      local y = row * attrs.strides[1] + dy * attrs.dilation[1] - attrs.padding[1]
      local x = column * attrs.strides[2] + dx * attrs.dilation[2] - attrs.padding[2]
      local is_inside = y >= 0 and y < case.size[1] and x >= 0 and x < case.size[2]
      for input = 0, is_inside and case.inputs - 1 or -1 do
        total = total + (case.x:get(image, input, y, x) - case.x_zero:item())
          * (case.w:get(output, input, dy, dx) - case.w_zero:get(output))
      end
    end
  end
  return total
end

local function check_case(seed)
  math.randomseed(seed)
  local case = random_case()
  local shape = { pick(case.batch, "batch"), table.unpack(case.x.shape, 2) }
  local function layer(x)
    return relay.qnn.conv2d(x, case.w, case.x_zero, case.w_zero, case.attrs) + case.bias
  end
  local model, lines = compile(layer, { { shape = shape, dtype = case.x.dtype } },
    pick(1, 2, 2, 3), pick({}, {}, { "ConvertLayout" }))
  local counters, y = vta.measure(model, case.x)
  assert.are.equal(lines[1] and 0 or case.batch, counters.runs, seed)
  assert.matches("it reads no data", lines[1] or "it reads no data")
  local rows, columns = y:dim(2), y:dim(3)
  for place = 0, case.batch * rows * columns - 1 do
    local image, row, column = place // columns // rows, place // columns % rows, place % columns
    for _, output in ipairs({ 0, math.random(0, case.outputs - 1), case.outputs - 1 }) do
      local expected = expected_at(case, image, output, row, column)
      assert.are.equal(expected, y:get(image, output, row, column), seed)
    end
  end
end

-- Gives the counters, the lines of the log and the result, once that is found to be the CPU's.
local function check_against_cpu(source, inputs, x, threads)
  local model, lines = compile(source, inputs, threads)
  local counters, y = vta.measure(model, x)
  assert.is_true(tvm.compile(source, { inputs = inputs })(x):tobytes() == y:tobytes())
  return counters, lines, y
end

describe("a convolution on VTA", function()
  before_each(function() math.randomseed(1) end)

  it("equals plain loops for any window, channels, bytes and zero points", function()
    for seed = 1, 6 do check_case(seed) end
  end)

  it("does so in many more cases #heavy", function()
    for seed = 7, tonumber(os.getenv("TVM_FUZZ_SEEDS")) or 60 do check_case(seed) end
  end)

  it("takes the padding that keeps the size, and bytes with no zero point", function()
    local w = random({ 4, 3, 2, 4 }, "int8")
    local counters = check_against_cpu(function(x)
      local function layer(padding)
        return relay.nn.conv2d(x, w, { padding = padding, strides = { 1, 2 }, out_dtype = "int32" })
      end
      return layer("same_upper") * 3 + layer("same_lower")
    end, { { shape = { 1, 3, 5, 7 }, dtype = "int8" } }, random({ 1, 3, 5, 7 }, "int8"))
    assert.are.equal(2, counters.runs)
  end)

  it("stays on the CPU, and says why, if the accelerator cannot take it", function()
    local function refused(reason, layer, shape)
      local inputs = { { shape = shape or { 1, 2, 24, 24 }, dtype = "int8" } }
      local counters, lines = check_against_cpu(layer, inputs, random({ 1, 2, 24, 24 }, "int8"))
      assert.are.equal(0, counters.runs)
      assert.are.same({ "vta: a convolution stays on the CPU: " .. reason }, lines)
    end
    local function quantised(shape, attrs, zero_of)
      local w = random(shape, "int8")
      return function(x)
        return relay.qnn.conv2d(x, w, zero_of and zero_of(x) or relay.const(1, "int8"),
          relay.const(0, "int8"), attrs) + nd.full({ 2, 1, 1 }, 1, { dtype = "int32" })
      end
    end
    refused("it has groups", quantised({ 2, 1, 3, 3 }, { groups = 2 }))
    refused("more than its batch is open", quantised({ 2, 2, 1, 1 }), { 1, 2, "h", 24 })
    refused("its window does not fit the chip",
      quantised({ 2, 2, 2, 2 }, { dilation = 50, padding = 14 }))
    refused("its data's zero point is not one constant", quantised({ 2, 2, 1, 1 }, {}, relay.max))
    refused("it does not sum products of bytes in int32", function(x)
      return relay.nn.conv2d(x:astype("float32"), nd.full({ 2, 2, 1, 1 }, 1))
    end)
  end)

  it("runs from an export, in another process that has loaded vta", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local x = random({ 2, 5, 7, 3 }, "int8")
    local layer = { inputs = 3, outputs = 5, taps = 3, stride = 2 }
    local function sums(data) return resnet.sums(data, -7, layer, 1) end
    local inputs = { { shape = x.shape, dtype = "int8" } }
    compile(sums, inputs):export(sandbox:path("model.so"))
    nd.save(sandbox:path("x.npy"), x)
    assert(lfs.link(lfs.currentdir() .. "/examples", sandbox:path("examples"), true))
    sandbox:write("run.lua", [[
      package.path = "examples/?.lua;examples/?/init.lua;" .. package.path
      local tvm = require("tvm")
      local model, x = require("tvm.runtime").load("model.so"), tvm.nd.load("x.npy")
      print(select(2, pcall(model, x)))
      require("vta")
      tvm.nd.save("y.npy", model(x))
    ]])
    local status, output, remarks = sandbox:lua(sandbox:path("run.lua"))
    assert.are.equal(0, status, remarks)
    assert.matches("no function named 'vta.conv2d' is registered", output, 1, true)
    assert.are.same(tvm.compile(sums, { inputs = inputs })(x):totable(),
      nd.load(sandbox:path("y.npy")):totable())
  end)

  it("takes far fewer cycles on two virtual threads, where its loads are slow", function()
    local layer = { inputs = 256, outputs = 128, taps = 3, stride = 1 }
    local x = random({ 1, 6, 6, 256 }, "int8")
    local inputs = { { shape = x.shape, dtype = "int8" } }
    local function sums(data) return resnet.sums(data, 5, layer, 1) end
    local one, two = check_against_cpu(sums, inputs, x, 1), check_against_cpu(sums, inputs, x, 2)
    assert.are.equal(one.gemm_steps, two.gemm_steps)
    assert.is_true(one.cycles > one.load_cycles + one.gemm_steps)
    assert.is_true(two.cycles < two.compute_cycles + 0.25 * two.load_cycles)
    assert.is_true(two.cycles < 0.65 * one.cycles, two.cycles .. " of " .. one.cycles)
    fails("vta.threads must be from 1 to 8, not 0", compile, sums, inputs, 0)
  end)
end)

describe("a model on VTA #heavy", function()
  it("that is a narrow ResNet of odd sizes gives the CPU's results", function()
    local network, inputs = resnet.network(45, 12)
    local x = nd.random({ 1, 45, 45, 3 }, { dtype = "int8", low = -128, high = 128, seed = 1 })
    local counters, lines, y = check_against_cpu(network, inputs, x)
    assert.are.same({ 20, {} }, { counters.runs, lines })
    -- Sums that all saturated or vanished on the way would prove nothing.
    assert.are_not.same(y:totable(), compile(network, inputs)(x:copy():fill(9)):totable())
  end)

  -- main.lua fails unless each result is the CPU's.
  local function check_rows(count, ...)
    local readme, rows = files.read(README), 0
    local output = shell.run("lua5.4 examples/vta/main.lua" .. (... and " %s" or ""), ...)
    for figures, one, two in output:gmatch("| [^|\n]+ (| %d+ | (%d+) | (%d+) |[^\n]*)") do
      assert.is_true(tonumber(two) < tonumber(one), figures)
      assert.is_truthy(readme:find(figures, 1, true), "the README lacks " .. figures)
      rows = rows + 1
    end
    assert.are.equal(count, rows, output)
  end

  it("that is ResNet-18 does so, in the cycles that the README says", function() check_rows(1) end)

  it("that is any one of its layers does so", function() check_rows(11, "--layers") end)

  it("that is a trained ResNet of TensorFlow Lite does so", function()
    local path = "../shared/models/tflite/resnet8_int8/model.tflite"
    if not lfs.attributes(path) then return pending(path .. " is absent") end
    check_rows(1, path)
    -- Its softmax saturates, and would hide a small error.
    local function features(external)
      local outputs = { "model/activation_6/Relu;model/add_2/add" }
      local x = nd.random({ 2, 32, 32, 3 }, { dtype = "int8", low = -128, high = 128, seed = 1 })
      return vta.measure(tvm.compile(path, { outputs = outputs, external = external }), x)
    end
    local counters, offloaded = features({ "vta" })
    assert.are.equal(2 * 9, counters.runs)
    assert.are.same(select(2, features()):totable(), offloaded:totable())
  end)
end)

describe("the VTA example", function()
  it("runs as it is written in its README", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    assert(lfs.link(lfs.currentdir() .. "/examples", sandbox:path("examples"), true))
    manual.check(sandbox, "examples/vta/README.md")
  end)

  it("uses nothing of tvm but its public module", function()
    local required = shell.run([[grep -rhoE 'require\("tvm[^"]*"\)' examples/vta | sort -u]])
    assert.are.equal('require("tvm")\n', required)
  end)
end)
