-- Models, kernels, functions and tensors on a tvm-server that runs on this machine.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local servers = require("spec.support.servers")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local nd, te, relay = tvm.nd, tvm.te, tvm.relay

local LIBRARY = [[
#include <stdio.h>
#include <tvm/runtime.h>
static TvmStatus echo(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    if (count == 0) return tvm_fail("nothing to echo");
    printf("a kernel's own output\n");
    if (args[0].type == TVM_TYPE_TENSOR) *(float *)((TvmTensor *)args[0].as_object)->dl.data += 1;
    *result = tvm_value_retain(args[0]);
    return TVM_OK;
}
__attribute__((constructor)) static void offer(void) {
    TvmFunction *function = tvm_function_new(echo, NULL, NULL);
    tvm_function_register("spec.echo", function);
    tvm_object_release(function);
}
]]

describe("a remote device", function()
  local sandbox, device, scale

  setup(function()
    sandbox = Sandbox.new()
    sandbox:write("echo.c", LIBRARY)
    shell.run("cc -shared -fPIC -Icsrc/include %s -o %s", sandbox:path("echo.c"),
      sandbox:path("echo.so"))
    device = tvm.remote.connect({ servers.path, sandbox:path("echo.so") },
      { log = sandbox:path("log") })
    local n, factor = te.var("n"), te.var("factor", { dtype = "float32" })
    local A = te.placeholder({ n, 2 }, { name = "A" })
    local B = te.compute({ n, 2 }, function(i, j) return A(i, j) * factor end, { name = "B" })
    scale = device:load(tvm.build({ A, factor, B }, { name = "scale" }))
  end)

  teardown(function()
    device:close()
    sandbox:remove()
  end)

  it("names a target with this processor's vectors and caches", function()
    local here, there = tvm.target.create(), tvm.target.create(device.target)
    for _, key in ipairs({ "vector_bytes", "has_fma", "byte_dot", "l1_bytes", "l2_bytes" }) do
      assert.are.equal(here[key], there[key], key)
    end
  end)

  it("calls a kernel, and fills what it writes, whatever the strides", function()
    local wide = nd.zeros({ 2, 3 })
    scale(nd.array({ { 1, 2 }, { 3, 4 } }), 2.5, wide:slice(1, 1, 3))
    assert.are.same({ { 0, 2.5, 5 }, { 0, 7.5, 10 } }, wide:totable())
    scale(nd.zeros({ 0, 2 }), 1, nd.zeros({ 0, 2 }))
    assert.matches("remote kernel scale(A: float32 { n, 2 }, factor: float32, B", tostring(scale),
      1, true)
  end)

  it("gives the runtime's own complaints, and goes on", function()
    fails("'B'", scale, nd.zeros({ 2, 2 }), 1, nd.zeros({ 3, 2 }))
    fails("'factor'", scale, nd.zeros({ 2, 2 }), "two", nd.zeros({ 2, 2 }))
    fails("3 arguments", scale)
    fails("cannot send a function", scale, print)
    fails("expected a model, a kernel or a path, not nil", device.load, device)
    sandbox:write("bad.so", "not a module")
    fails("cannot load", device.load, device, sandbox:path("bad.so"))
    assert.is_true(device:is_connected())
  end)

  it("keeps tensors, and forgets them", function()
    local a <close> = device:upload(nd.array({ { 1, 2 } }))
    local b = device:upload(nd.zeros({ 1, 2 }))
    scale(a, 3, b)
    assert.are.same({ { 3, 6 } }, b:download():totable())
    local number = b.held.number
    b:free()
    fails("has been freed", b.download, b)
    assert.are.equal(number, device:upload(nd.zeros({})).held.number)
    local other <close> = tvm.remote.connect({ servers.path })
    fails("on another device", scale, other:upload(nd.zeros({ 1, 2 })), 1, a)
    for _, dtype in ipairs({ "bool", "uint8", "float16", "int64", "float64" }) do
      local tensor = nd.random({ 3, 70000 }, { seed = 1 }):astype(dtype)
      assert.is_true(tensor:tobytes() == device:upload(tensor):download():tobytes())
    end
  end)

  it("calls packed functions, whose printing harms nothing", function()
    local echo, tensor = device:get_function("spec.echo"), nd.array({ 1, 2 })
    local value = { 1, 2.5, false, "a\0\xF5TVM", { key = { math.mininteger } } }
    assert.are.same(value, echo(value))
    assert.are.same({ { 2, 2 }, { 2, 2 } }, { echo(tensor):totable(), tensor:totable() })
    fails("nothing to echo", echo)
    fails("no function 'absent'", device.get_function, device, "absent")
    assert.matches("a kernel's own output", shell.run("cat %s", sandbox:path("log")))
  end)

  it("runs a script that returns numbers, with one tensor as two arguments", function()
    local script = tvm.script([[function(a, b)
      local total = 0
      for i in range(#a) do total = total + a[i] * b[i] end
      return total
    end]])
    local a = nd.array({ 1, 2, 3 })
    local dot <close> = device:load(script:specialize(a, a))
    assert.are.equal(14, dot(a, a))
    assert.is_true(dot:stopwatch(a, a)(100) > 0)
    assert.is_true(#dot:sample(0, a, a) >= 5)
  end)

  for _, is_on_vm in ipairs({ false, true }) do
    it("runs and times a model with state" .. (is_on_vm and " on the VM" or ""), function()
      local here = shipping.total({}, is_on_vm)
      local there <close>, x = device:load(here), nd.full({ 2, 256 }, 3)
      assert.are.equal("remote " .. tostring(here), tostring(there))
      assert.are.equal("sum", there.state[1].name)
      assert.are.equal(3, there(x):get(1, 255))
      local saved = there:get_state()
      assert.is_true(there:sample(0, { x = x })[5] > 0)
      assert.is_true(there:stopwatch({ x = x })(3) > 0)
      assert.are.equal(here:profile({ x = x })[1].name, there:profile({ x = x })[1].name)
      local y = nd.zeros({ 2, 256 })
      assert.are.equal(y, there:run({ x = x }, { y = y }).y)
      assert.are.equal(6, y:get(0, 0))
      there:set_state(saved)
      here:set_state(saved)
      assert.are.same({ 6, 6 }, { there(x):get(0, 0), here(x):get(0, 0) })
      there:reset()
      assert.are.equal(3, there(x):get(0, 0))
      fails("input 'x' is missing", there.run, there, {})
      fails("did you mean 'x'", there.run, there, { X = x })
      fails("'x'", there, 1)
    end)
  end

  it("needs the shapes of a model whose state shows only when it compiles", function()
    local path = require("spec.frontend.pytorch.archives").fixture("lazy.script")
    local lazy <close>, x = device:load(path), nd.array({ 1, 2, 3 })
    fails("has state", lazy, x)
    local fixed <close> = device:load(tvm.compile(path, { shapes = { x = { 3 } } }))
    local first = fixed(x):totable()
    assert.are_not.same(first, fixed(x):totable())
    fixed:reset()
    assert.are.same(first, fixed(x):totable())
  end)

  it("sends each version of a model that compiles on first use", function()
    sandbox:write_model("sum.onnx", {
      opset = 13,
      inputs = { { "x", { 2, 2 } }, { "axes", { 1 }, "int64" } },
      nodes = { { "ReduceSum", { "x", "axes" }, "y", { keepdims = 0 } } },
      outputs = { "y" },
    })
    local sum <close> = device:load(sandbox:path("sum.onnx"))
    assert.is_not_nil(sum.here)
    local function along(axis)
      local axes = nd.array({ axis }, { dtype = "int64" })
      return sum(nd.array({ { 1, 2 }, { 3, 4 } }), axes):totable()
    end
    assert.are.same({ { 4, 6 }, { 3, 7 }, { 4, 6 } }, { along(0), along(1), along(0) })
  end)

  it("loads an export with its weights, and serves the command line", function()
    local weights = relay.const(nd.array({ { 1, 2 }, { 3, 4 } }))
    tvm.compile(function(x) return relay.nn.dense(x, weights) end,
      { inputs = { { name = "x", shape = { 1, 2 } } } })
      :export(sandbox:path("net.so"), { weights = sandbox:path("net.weights"),
        target = device.target })
    assert.are.same({ { 21, 43 } },
      device:load(sandbox:path("net.so"))(nd.array({ { 1, 10 } })):totable())

    sandbox:save("case/test_data_set_0/input_0.npy", { { 1, 10 } })
    sandbox:save("case/test_data_set_0/output_0.npy", { { 21, 43 } })
    local command = shell.quote(shell.run("realpath %s", servers.path):match("[^\n]*"))
    local status, out = sandbox:tvm("check", "case", "--module", "net.so", "--remote", command)
    assert.are.same({ 0, "PASS case (1 tensor)\n1 passed, 0 failed\n" }, { status, out })
    status, out = sandbox:tvm("bench", "net.so", "--threads", "3", "--json", "--remote", command)
    assert.are.same({ 0, 3 }, { status, require("dkjson").decode(out).threads })
    assert.are.same({ 1, "", "tvm: remote: the command ended with status 7 before tvm-server had "
      .. "started\n" }, { sandbox:tvm("run", "net.so", "--remote", "exit 7") })

    sandbox:write("net.weights", "a secret")
    fails("is not a file of weights", device.load, device, sandbox:path("net.so"))
  end)
end)
