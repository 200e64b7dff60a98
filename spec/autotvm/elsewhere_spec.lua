-- Tuning on a remote device, and on a fleet.

local Fleet = require("tvm.autotvm.fleet")
local Judge = require("tvm.autotvm.judge")
local Redis = require("spec.support.redis")
local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local ir = require("tvm.ir")
local lfs = require("lfs")
local process = require("tvm.process")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")
local worker = require("tvm.autotvm.worker")

local autotvm, nd, relay, te = tvm.autotvm, tvm.nd, tvm.relay, tvm.te

local TEMPLATES = "examples/tuning/matmul.lua"
local matmul = dofile(TEMPLATES).matmul

local function network(target)
  local x = relay.var("x", { shape = { 1, 16, 10, 10 } })
  local y = relay.nn.conv2d(x, nd.random({ 16, 16, 3, 3 }, { seed = 1, low = -1 }))
  return relay.build(relay.module({ main = relay.func({ x }, relay.nn.relu(y)) }),
    { target = target, threads = 1 })
end

---Ctrl-C is pressed once a few kernels have been tried.
local function tune_briefly(model, given)
  local count = 0
  given.seconds, given.records = 600, false
  function given.progress(stage)
    count = count + (stage == "tuning kernels" and 1 or 0)
    if count == 4 and stage == "tuning kernels" then io.popen("kill -INT $PPID"):close() end
  end
  local _, report = tvm.tune(model, given)
  assert.same({}, report.failures)
  assert.is_true(report.trials >= 4 and report.seconds > 0)
end

describe("a worker", function()
  local handle, about = worker.handler({})

  local function refusal(workload)
    local job = { version = Fleet.JOB_VERSION, processor = about.processor, workload = workload,
      holder = {}, challenger = {} }
    local ok, answer = pcall(handle, job)
    return ok and answer.outcome.failure or answer
  end

  it("takes no loops, no calls by name and no unknown template", function()
    local A = te.placeholder({ 4 })
    local B = te.compute({ 4 }, function(i) return A(i) end)
    local loops = te.lower(te.create_schedule(B), { A, B })
    assert.matches("may not hold a node", refusal({ kind = "kernel", graph = ir.save_json(loops) }))
    local x = relay.var("x", { shape = { 4 } })
    local func = relay.func({ x }, x + 1)
    for pattern, attrs in pairs({
      ["of the kind Foreign"] = { note = te.call_extern("int32", "rand") },
      ["a code generator"] = { Compiler = "cblas" },
    }) do
      local graph = ir.save_json(func:with({ attrs = attrs }))
      assert.matches(pattern, refusal({ kind = "kernel", graph = graph }))
    end
    local call = require("tvm.relay.make").call("extern", { x }, { callee = "f", shape = { 4 } })
    local module = relay.module({ main = relay.func({ x }, call) })
    assert.matches("the operator 'extern'",
      refusal({ kind = "graph", graph = ir.save_json(module) }))
    assert.matches("no template 'absent'",
      refusal({ kind = "template", name = "absent", args = {} }))
  end)
end)

describe("a judge", function()
  it("blames no candidate for a device that has gone, and leaves no file", function()
    local own = autotvm.task.create(matmul, { args = { 8, 16, 32 } })
    local folder
    do
      local judge <close> = Judge.new(own.ring, 'mkdir "$TMPDIR/a" && touch "$TMPDIR/a/b"')
      judge:submit({ workload = own.workload, holder = {}, challenger = {} })
      local _, outcome = judge:collect(process.now() + 600)
      folder = judge.workshop.folder
      assert.is_true(outcome.is_mishap)
      assert.truthy(lfs.attributes(judge.scratch .. "/a/b"))
    end
    assert.is_nil((lfs.attributes(folder)))
  end)
end)

describe("tuning on a GPU #heavy", function()
  it("times a kernel with its tensors there", function()
    if not tvm.devices("opencl")[1] then return pending("there is no OpenCL device") end
    local box, machine = Sandbox.new(), tvm.target.create("opencl")
    finally(function() box:remove() end)
    local A = te.placeholder({ 64 })
    local B = te.compute({ 64 }, function(i) return A(i) + 1 end)
    local s = te.create_schedule(B)
    s[B]:bind(s[B]:axes(), te.thread_axis("threadIdx.x"))
    box:write("k.json", ir.save_json(te.lower(s, { A, B })))
    local contestant = require("tvm.autotvm.contestants").kernel(box:path("k.json"),
      { target = machine })({ nd.zeros({ 64 }), nd.zeros({ 64 }) })
    local result = contestant.results()[2]
    assert.same({ "opencl", 1 }, { result.device:match("%a+"), result:get(63) })
    assert.is_true(contestant.stopwatch(2) > 0)
  end)
end)

describe("tuning on an emulated AArch64 device #heavy", function()
  it("checks and times candidates there", function()
    local missing = devices.missing_tool("aarch64")
    if missing then return pending(missing .. " is not installed") end
    local remote = ("qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72 '%s/tvm-server'")
      :format(shipping.build("server-aarch64", "LUA=none CC=aarch64-linux-gnu-gcc"))
    tune_briefly(network("raspberry-pi-4"), { remote = remote })
    assert.error_matches(function() tvm.tune(network(), { remote = remote, records = false }) end,
      "the target is this machine's")
  end)
end)

describe("tuning on a fleet #heavy", function()
  if not shipping.has("redis-server") then return pending("redis-server is not installed") end
  local box, redis, workers

  setup(function()
    box, workers = Sandbox.new(), {}
    redis = Redis.start(box.folder)
    for i = 1, 3 do
      workers[i] = process.spawn({ "lua5.4", "rocks/bin/tvm", "worker", "--redis", redis.url,
        "--device", "box", "--require", TEMPLATES }, { log = box:path("log") })
    end
    local queue <close> = require("tvm.fleet").connect(redis.url)
    for _ = 1, 3000 do
      if #queue:workers("box") < 3 then process.sleep(0.05) end
    end
  end)

  teardown(function()
    for _, child in ipairs(workers) do child:kill() end
    redis:kill()
    box:remove()
  end)

  it("says when a kind has no workers", function()
    assert.error_matches(function() tvm.tune(network(), { redis = redis.url }) end,
      "no worker of the kind 'cpu'")
  end)

  it("tunes a model", function() tune_briefly(network(), { redis = redis.url, device = "box" }) end)

  it("tunes a file's layers from the command line", function()
    local filters = nd.random({ 16 * 16 * 9 }, { seed = 1, low = -1 }):totable()
    filters.shape = { 16, 16, 3, 3 }
    box:write_model("m.onnx", { inputs = { { "x", { "n", 16, 12, 12 } } }, outputs = { "y" },
      initializers = { w = filters }, nodes = { { "Conv", { "x", "w" }, "y" } } })
    local status, out, remarks = box:tvm("tune", "m.onnx", "--redis", redis.url, "--device", "box",
      "--seconds", "25", "-o", "r.jsonl")
    assert.equal(0, status, remarks)
    assert.matches("\ngain ", out)
    assert.not_matches("failed", out)
  end)

  it("loses no trial of a template when a worker dies and Redis restarts", function()
    local count = 0
    local function disturb()
      count = count + 1
      if count == 3 then workers[1]:kill() end
      if count ~= 6 then return end
      redis:kill()
      redis:revive()
    end
    local task = autotvm.task.create(matmul, { args = { 8, 16, 32 } })
    local _, report = autotvm.tuner.RandomTuner(task):tune(
      { n_trial = 12, redis = redis.url, device = "box", records = false, callback = disturb })
    assert.same({ 12, {} }, { report.trials, report.failures })
  end)
end)
