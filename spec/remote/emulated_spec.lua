-- Remote devices of other kinds, in emulators: AArch64 under Linux, and a Cortex-M4 with no system.

local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local nd, te, relay = tvm.nd, tvm.te, tvm.relay

local WEIGHTS, X = nd.random({ 5, 24 }, { seed = 1 }), nd.random({ 1, 24 }, { seed = 2 })
local PATIENT = { timeout = 600 }

-- Gives the sum of its results so far.
local function network(target)
  return tvm.compile(function(x, sum)
    local y = relay.tanh(relay.nn.dense(x, relay.const(WEIGHTS)) * 0.1) + sum
    return { y = y, next = y + 0 }
  end, { target = target, state = { sum = "next" },
    inputs = { { name = "x", shape = { 1, 24 } }, { name = "sum", shape = { 1, 5 } } } })
end

local function check_run(model, count)
  local y = model:run({ x = X }).y
  for row = 0, 4 do
    local total = 0
    for k = 0, 23 do total = total + 0.1 * X:get(0, k) * WEIGHTS:get(row, k) end
    assert.is_near(count * (1 - 2 / (math.exp(2 * total) + 1)), y:get(0, row), 1e-5)
  end
end

local function check_network(model)
  check_run(model, 1)
  local saved = model:get_state()
  assert.is_true(model:sample(0, { x = X })[1] > 0)
  check_run(model, 2)
  model:set_state(saved)
  check_run(model, 2)
  model:reset()
  check_run(model, 1)
end

local function scaling(target)
  local A, factor = te.placeholder({ 3 }, { name = "A" }), te.var("f", { dtype = "float32" })
  return tvm.build({ A, factor, te.compute({ 3 }, function(i) return A(i) * factor end) },
    { target = target })
end

local function check_scaling(kernel)
  local b = nd.zeros({ 3 })
  kernel(nd.array({ 1, 2, 3 }), -1.5, b)
  assert.are.same({ -1.5, -3, -4.5 }, b:totable())
end

describe("an AArch64 device #heavy", function()
  local function connect(cpu)
    local missing = devices.missing_tool("aarch64")
    if missing then return pending(missing .. " is not installed") end
    local folder = shipping.build("server-aarch64", "LUA=none CC=aarch64-linux-gnu-gcc")
    return tvm.remote.connect({ "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", cpu,
      folder .. "/tvm-server" }, PATIENT)
  end

  it("says what core it is, and runs what was compiled here", function()
    local device <close> = connect("cortex-a72")
    local machine = tvm.target.create(device.target)
    assert.are.same({ "cortex-a72", "neon" }, { machine.cpu, machine.byte_dot })
    local model = device:load(network())
    check_network(model)
    assert.is_true(model:profile({ x = X }).total > 0)
    check_scaling(device:load(scaling()))
    fails("this processor lacks", device.load, device, scaling(), { target = "raspberry-pi-5" })
    fails("but this machine is aarch64-linux", device.load, device, scaling(),
      { target = "linux-x86-64" })
  end)

  it("gets dot products where it has them", function()
    for _, cpu in ipairs({ "cortex-a76", "max" }) do
      local device <close> = connect(cpu)
      assert.are.equal("sdot", tvm.target.create(device.target).byte_dot)
      check_run(device:load(network(device.target)), 1)
    end
  end)
end)

describe("a static server #heavy", function()
  it("loads code that imports memset and names no library", function()
    local folder = shipping.build("static-server", "LUA=none STATIC=1")
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    sandbox:write("clear.c", "char bytes[9]; volatile int count = 9;\n__attribute__((constructor)) "
      .. "void clear(void) { __builtin_memset(bytes, 0, count); }")
    shell.run("cd %s && cc -shared -fPIC -nostdlib clear.c -o clear.so", sandbox.folder)
    local device <close> =
      tvm.remote.connect({ folder .. "/tvm-server", sandbox:path("clear.so") }, PATIENT)
    check_scaling(device:load(scaling()))
  end)
end)

describe("a Cortex-M4 on a serial line #heavy", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function connect(compiled)
    local missing = devices.missing_tool("cortex-m4")
    if missing then return pending(missing .. " is not installed") end
    compiled:export(sandbox:path("model.o"))
    shell.run(devices.all["cortex-m4"].compiler .. " -Os -Wall -Wextra -Werror -I%s -Icsrc "
      .. "-Icsrc/include -idirafter /usr/include examples/microcontroller/server/main.c "
      .. "csrc/server/*.c csrc/runtime/module/checksum.c %s -lm -o %s", sandbox.folder,
      sandbox:path("model.o"), sandbox:path("server.elf"))
    return tvm.remote.connect("exec qemu-system-arm -M mps2-an386 -display none -monitor none "
      .. "-serial stdio -kernel " .. shell.quote(sandbox:path("server.elf")), PATIENT)
  end

  it("runs and times the model that is linked in", function()
    local device <close> = connect(network("cortex-m4"))
    assert.are.same({ true, "cortex-m4" }, { device.is_bare, tvm.target.create(device.target).cpu })
    local model = device:load()
    assert.matches("(x: float32 { 1, 24 }) -> y: float32 { 1, 5 }", tostring(model), 1, true)
    fails("input 'x' must be float32 { 1, 24 }", model, nd.zeros({ 24 }))
    fails("link the export into its server", device.load, device, scaling())
    fails("no operating system cannot do that", model.profile, model, { x = X })
    fails("buffer is too small", device.upload, device, nd.zeros({ 2000 }))
    check_network(model)
  end)

  it("runs a kernel", function()
    local device <close> = connect(scaling("cortex-m4"))
    local kernel = device:load()
    fails("does not have its parameter's dtype", kernel, nd.zeros({ 4 }), 1, nd.zeros({ 3 }))
    check_scaling(kernel)
  end)
end)
