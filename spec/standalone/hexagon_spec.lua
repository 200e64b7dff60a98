-- What is special to Hexagon. devices_spec.lua runs models on it, and integer_spec.lua layers.

local Sandbox = require("spec.support.sandbox")
local cases = require("spec.support.onnx_cases")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local graphs = require("spec.support.graphs")
local layers = require("spec.support.integer_layers")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

local function assembly(case, target)
  case.name, case.dtypes, case.rounding = "layer", { "int8", "int8" }, "twice"
  return relay.build((layers.make(case)), { target = target or "hexagon" }):get_source("asm")
end

-- Of the blocks that end a hardware loop or jump to their own start, the one with most `mnemonic`.
local function hottest_loop(text, mnemonic)
  local hottest = ""
  for label, block in text:gsub("\n%.LBB", "\0.LBB"):gmatch("(%.LBB[%d_]+):([^\0]*)") do
    local loop = block:match("^.-endloop0") or block:match("^.-jump[:nt]* " .. label .. "\n")
    if loop and count(loop, mnemonic) > count(hottest, mnemonic) then hottest = loop end
  end
  return hottest
end

describe("the preset 'hexagon'", function()
  it("has HVX unless that is taken away", function()
    local with, without = tvm.target.create("hexagon"), tvm.target.create("hexagon -mattr=-hvx")
    assert.are.same({ "hexagon", 128, "hvx" },
      { tvm.target.family(with), with.vector_bytes, with.byte_dot })
    assert.are.same({ 16, "plain" }, { without.vector_bytes, without.byte_dot })
    assert.does_not.match("vmem", assembly({ x = { 1, 1, 8 }, weight = { 32, 8 } }, without))
  end)

  it("takes no HVX that is newer than its CPU", function()
    for cpu, hvx in pairs({ hexagonv62 = "62", hexagonv66 = "66", hexagonv73 = "66" }) do
      local text = assembly({ x = { 1, 1, 8 }, weight = { 32, 8 } }, "hexagon -mcpu=" .. cpu)
      assert.matches("vrmpy", text)
      assert.are.equal(hvx, tvm.target.create("hexagon -mcpu=" .. cpu).features:match("hvxv(%d+)"))
    end
  end)

  for options, cause in pairs({
    ["-mcpu=hexagonv1"] = "unknown CPU 'hexagonv1'",
    ["-mcpu=hexagonv60"] = "HVX needs the CPU hexagonv62",
    ["-mattr=+hvx-length64b"] = "hvx-length64b",
  }) do
    it("refuses " .. options, function() fails(cause, tvm.target.create, "hexagon " .. options) end)
  end

  it("multiplies a convolution's bytes with vrmpy, and requantises in vectors", function()
    local text = assembly({ x = { 1, 3, 10, 32 }, weight = { 64, 32, 3, 3 } })
    local loop = hottest_loop(text, "vrmpy")
    assert.is_true(count(loop, "vrmpy") >= 16)
    assert.is_true(2 * count(loop, "vrmpy") >= count(loop, "{"), loop)
    assert.does_not.match("vmem%(r29", loop)
    assert.does_not.match("vmem%(r30", loop)
    assert.matches("vmpyo", text)
  end)

  it("keeps a depthwise layer in HVX's registers", function()
    local text = assembly({ x = { 1, 6, 20, 64 }, weight = { 64, 1, 3, 3 }, groups = 64 })
    assert.is_true(count(hottest_loop(text, "vmpy"), "vmpy") >= 8)
    assert.does_not.match("vinsert", text)
  end)

  -- The processor checks the page of a store whose mask is all off. QEMU does not.
  it("stores a part of a vector only where its first and last bytes are", function()
    local text = tvm.compile(function(x) return x + x end,
      { inputs = { { name = "x", shape = { 40 }, dtype = "int8" } }, target = "hexagon" })
      :get_source("asm")
    assert.are.equal(2, count(text, "if %(q%d%) vmem"))
    assert.are.equal(2, count(text, "if %(q%d%) vmem%(r%d+%+#0%)"))
  end)

  it("compiles MobileNet, whose loops crash LLVM's pipeliner #stress", function()
    local path = "../shared/models/tflite/mobilenet_v1_025_uint8/model.tflite"
    if not cases.exists(path) then return pending(path .. " is absent") end
    assert.matches("vrmpy", tvm.compile(path, { target = "hexagon" }):get_source("asm"))
  end)
end)

describe("a back end for Hexagon that fails", function()
  local SCRIPT = [[
    local tvm = require("tvm")
    local model = tvm.compile(function(x) return x + x end,
      { inputs = { { name = "x", shape = { 64 }, dtype = "int32" } }, target = "hexagon" })
    print(pcall(model.export, model, arg[1]))]]

  local sandbox
  lazy_setup(function()
    sandbox = Sandbox.new()
    sandbox:write("export.lua", SCRIPT)
    shell.run("LD_PRELOAD= cc -D_GNU_SOURCE -shared -fPIC spec/standalone/failing_llvm.c -o %s",
      sandbox:path("failing.so"))
  end)
  lazy_teardown(function() sandbox:remove() end)

  local function export(failure)
    return shell.run('LD_PRELOAD="$LD_PRELOAD "%s FAILURE=%s TVM_CACHE_MB=0 lua5.4 %s %s',
      sandbox:path("failing.so"), failure, sandbox:path("export.lua"), sandbox:path("model.o"))
  end

  it("is an error if it crashes, of which the host's handlers hear nothing", function()
    local output = export("crash")
    assert.matches("^false\t.*LLVM cannot compile this for Hexagon %(it crashed%)", output)
    assert.does_not.match("handler", output)
  end)

  it("is an error if its time runs out, even in a host that ignores alarms", function()
    assert.matches("^false\t.*Hexagon %(it had not finished after ten minutes%)", export("delay"))
  end)

  it("gives an ordinary error as it is", function()
    assert.matches("^false\t.*LLVM: no room\n", export("error"))
  end)

  it("never runs in the host when it has worked in a child", function()
    assert.matches("^true", export("crash in the host"))
    assert.matches("^\127ELF", files.read(sandbox:path("model.o")))
  end)
end)

describe("#heavy integers under qemu-hexagon", function()
  local missing = devices.missing_tool("hexagon")
  if missing then return pending(missing .. " is not installed") end

  local function cast(value, dtype) return relay.cast(value, { dtype = dtype }) end

  local function results_of(a, b)
    local results = { a * b + a - b, relay.maximum(a, b) - relay.minimum(a, b), relay.abs(a),
      relay.right_shift(a, relay.bitwise_and(b, 7)), relay.where(relay.less(a, b), a, b + 1),
      relay.max(a, { axis = -1 }), relay.min(a, { axis = 0 }), relay.transpose(a),
      relay.sum(cast(a, "int32"), { axis = -1 }), cast(a, "uint8"), cast(a, "int16"),
      relay.nn.pad(a, { pad_before = { 1, 2 }, pad_after = { 0, 3 } }),
      cast(relay.right_shift(cast(a, "int64") * cast(b, "int64") + (1 << 30), 31), "int32") }
    if a.dtype == "int8" then table.insert(results, relay.qnn.softmax(a, { scale = 0.1 })) end
    return results
  end

  -- Rows that are shorter than a vector, and rows that end in a part of one.
  for _, case in ipairs({ { "int8", 12 }, { "uint8", 150 }, { "int32", 40 } }) do
    local dtype, length = table.unpack(case)
    it(("are this machine's, in rows of %d %s"):format(length, dtype), function()
      local sandbox, params, inputs = Sandbox.new(), {}, {}
      finally(function() sandbox:remove() end)
      for position, name in ipairs({ "a", "b" }) do
        params[position] = graphs.var(name, { 3, length }, dtype)
        inputs[position] = nd.random({ 3, length },
          { dtype = "int32", seed = position, low = -1 << 30, high = 1 << 30 })
        inputs[position] = cast(inputs[position], dtype)
      end
      local module = graphs.module(params, table.unpack(results_of(table.unpack(params))))
      local model = relay.build(module, { target = "hexagon" })
      local actual = devices.run("hexagon", sandbox, model, inputs)
      for position, expected in ipairs({ relay.build(module)(table.unpack(inputs)) }) do
        assert.are.same(expected:totable(), actual[position]:totable(), "result " .. position)
      end
    end)
  end
end)
