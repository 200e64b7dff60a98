-- Both ends of the remote protocol, on lines that are noisy, damaged, dead or hung.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local frames = require("tvm.remote.frames")
local process = require("tvm.process")
local servers = require("spec.support.servers")
local shell = require("spec.support.shell")
local tvm = require("tvm")
local wire = require("tvm.remote.wire")

local connect, KIND = tvm.remote.connect, frames.KIND
local SERVER = shell.quote(servers.path)

local function flipped(bytes, position)
  return bytes:sub(1, position - 1) .. string.char(bytes:byte(position) ~ 1)
    .. bytes:sub(position + 1)
end

local function check_round_trip(device)
  local all = {}
  for byte = 0, 255 do all[#all + 1] = byte end
  assert.are.same(all, device:upload(tvm.nd.array(all, { dtype = "uint8" })):download():totable())
end

describe("the client", function()
  local sandbox
  setup(function() sandbox = Sandbox.new() end)
  teardown(function() sandbox:remove() end)

  -- A command that prints these bytes, and then reads on.
  local function saying(bytes)
    sandbox:write("said", bytes)
    return { "sh", "-c", 'cat "$0"; cat 3>&1 >/dev/null', sandbox:path("said") }
  end

  it("skips a login banner, even one that looks like a frame", function()
    local device <close> = connect([[printf 'Welcome!\r\n\365TVM\365TV'; exec ]] .. SERVER)
    check_round_trip(device)
  end)

  it("works through a terminal", function()
    if shell.try("command -v script") == "" then return pending("script is not installed") end
    local device <close> = connect({ "script", "-qec", "sleep 0.1; " .. SERVER, "/dev/null" })
    check_round_trip(device)
  end)

  it("says how a command ended, and what it printed", function()
    fails("ended with status 3 before tvm-server had started; it last printed 'No\\027 entry'",
      connect, [[printf 'No\033 entry\n'; exit 3]])
    fails("cannot start 'no-such-program'", connect, { "no-such-program" })
    fails("expected a command", connect, " ")
    fails("is no tvm-server", connect, { "yes" })
    fails("no answer came within 0.05 s", connect, { "cat" }, { timeout = 0.05 })
  end)

  it("ends the connection when the server dies or hangs", function()
    for signal, complaint in pairs({ KILL = "was killed by signal 9 during 'keep'",
      STOP = "no answer came within 0.1 s during 'keep'" }) do
      local device <close> = connect({ servers.path })
      shell.run("kill -%s %s", signal, tostring(device.connection.child.id))
      if signal == "STOP" then device:set_timeout(0.1) end
      fails(complaint, device.upload, device, tvm.nd.zeros({ 1 << 16 }))
      fails("the connection has ended", device.upload, device, tvm.nd.zeros({}))
      assert.is_false(device:is_connected())
    end
  end)

  it("leaves no server busy behind a command that it has killed", function()
    local one = tvm.nd.array({ 1 })
    local endless = tvm.script("function(a) while a[0] > 0 do a[0] = a[0] + 1 end end")
    -- In a session of its own, the server is as far out of reach as one behind SSH.
    local device <close> = connect({ "setsid", "--fork", "--wait", "sh", "-c",
      '"$0"; echo ended >"$1"', servers.path, sandbox:path("ended") })
    local kernel = device:load(endless:specialize(one))
    device:set_timeout(0.1)
    fails("no answer came", kernel, one)
    for _ = 1, 10000 do
      if select(2, shell.try("test -e %s", sandbox:path("ended"))) == 0 then return end
      process.sleep(0.01)
    end
    error("the server still runs")
  end)

  it("refuses replies that are damaged, out of turn or senseless", function()
    local sound = servers.reply("result", 2, wire.encode({ 1 }))
    local function describing(changes)
      local described = { handle = 0, kind = "model", name = "m", params = {} }
      for key, value in pairs(changes) do described[key] = value end
      return servers.reply("result", 2, wire.encode(described))
    end
    for _, case in ipairs({
      { "a frame was damaged", flipped(sound, 9) },
      { "a frame was damaged", flipped(sound, #sound) },
      { "a frame was damaged", servers.reply("damaged", 2) },
      { "the device restarted", servers.reply("started", 0) },
      { "answered another request", servers.reply("result", 7, "n") },
      { "malformed: it is cut short", servers.reply("result", 2, "l" .. ("\127"):rep(8)) },
      { "no answer to 'linked'", sound },
      { "no answer to 'linked'", describing({ inputs = { 0 } }) },
      { "no answer to", describing({ results = { count = 0, list = { { value = 1 } } } }) },
      { "a handle is not a number", describing({ handle = "h" }) },
    }) do
      local device <close> = connect(saying(servers.GREETING .. case[2]))
      fails(case[1], device.load, device)
      assert.is_false(device:is_connected())
    end
  end)

  it("names both versions if they differ", function()
    frames.VERSION = 2
    local greeting = servers.reply("started", 0)
    frames.VERSION = 1
    fails("speaks version 2 of the protocol, and this tvm version 1", connect, saying(greeting))
  end)
end)

describe("the server", function()
  local child, receiver

  before_each(function()
    child = process.spawn({ servers.path })
    receiver = frames.receiver(child, error)
    assert.are.equal(KIND.started, receiver:next(600).kind)
  end)

  after_each(function()
    child:close_input()
    assert.are.equal(0, child:wait())
  end)

  local function answer(bytes)
    child:write(bytes)
    local frame = receiver:next(600)
    return frame.kind, frame.payload
  end

  it("reports a change to any byte after the magic, and goes on", function()
    local request = servers.request(1, "hello")
    for position = 5, #request do
      assert.are.equal(KIND.damaged, (answer(flipped(request, position))))
    end
    assert.are.equal(KIND.result, (answer("noise" .. request)))
  end)

  it("takes a new client after one that died inside a frame", function()
    local half = servers.request(1, "keep", tvm.nd.zeros({ 1000 })):sub(1, 500)
    assert.are.equal(KIND.present, (answer(half .. frames.PROBE)))
    assert.are.equal(KIND.result, (answer(servers.request(1, "hello"))))
  end)

  it("refuses requests that make no sense", function()
    local function raw(payload)
      return frames.header(frames.REQUEST_MAGIC, KIND.request, 1, payload) .. payload
    end
    local tensor = wire.encode({ "keep", tvm.nd.zeros({ 2 }) })
    for complaint, request in pairs({
      ["no operation 'dance'"] = servers.request(1, "dance"),
      ["operation 'load' are wrong"] = servers.request(1, "load", 1, 2),
      ["cannot be called"] = servers.request(1, "call", 1, {}),
      ["nothing is kept"] = servers.request(1, "release", { 5 }),
      malformed = raw(("l\1\0\0\0\0\0\0\0"):rep(10000)),
      ["is malformed"] = raw((tensor:gsub("float32", "float64"))),
    }) do
      local kind, message = answer(request)
      assert.are.equal(KIND.failure, kind)
      assert.matches(complaint, message, 1, true)
    end
  end)
end)
