-- The fleet's queue, with a real redis-server and workers in processes of their own.

local Redis = require("spec.support.redis")
local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local fleet = require("tvm.fleet")
local process = require("tvm.process")
local read_url = require("tvm.fleet.url")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")

local PATIENCE = 300

-- It prints each job's number as it begins. A job waits for as long as its `gate` is absent.
local WORKER = [[
io.stdout:setvbuf("line")
require("tvm.fleet").work({ url = arg[1], device = "pi", lease = 1, about = { cores = 4 },
  report = print, handle = function(job)
    print("begins " .. tostring(job.number))
    if job.is_deadly then os.exit(1) end
    if job.complaint then error(job.complaint) end
    while job.gate and not io.open(job.gate) do
      if not require("tvm.process").sleep(0.02) then return nil end
    end
    return { square = job.number * job.number }
  end })
]]

describe("a fleet's URL", function()
  it("gives an address, and commands that log in", function()
    assert.are.same({ name = "box:6379", address = { "box", 6379 }, login = {} },
      read_url("redis://box"))
    assert.are.same({ name = "[::1]:7", address = { "::1", 7 },
      login = { { "AUTH", "me", "a@b/c:d e" }, { "SELECT", "2" } } },
      read_url("redis://me:a@b/c:d%20e@[::1]:7/2"))
    assert.are.same({ name = "/run/r", address = { "/run/r", 0 }, login = { { "AUTH", "pw" } } },
      read_url("unix://pw@/run/r"))
  end)

  it("is never quoted when it is wrong", function()
    for _, url in ipairs({ "redis://:secret", "redis://me:secret", "secret", "http://:secret@box",
      "redis://box?password=secret", "rediss://:secret@box", "redis://:secret@box:99999",
      "unix:///run/r?password=secret", "redis://:secret@" }) do
      assert.is_nil(fails("fleet: ", read_url, url):find("secret"))
    end
    fails("the URL must be like", fleet.connect)
  end)
end)

describe("a fleet #heavy", function()
  if not shipping.has("redis-server") then return pending("redis-server is not installed") end
  local sandbox, redis, workers

  local function await_line(child, pattern)
    local line
    repeat line = assert(child:read_line(PATIENCE)) until line:find(pattern)
    return line
  end

  local function hire(count, url, env)
    for i = 1, count do
      workers[i] = process.spawn({ "lua5.4", sandbox:path("worker.lua"), url or redis.url },
        { env = env })
    end
    for i = 1, count do await_line(workers[i], "takes 'pi' jobs") end
  end

  local function collect(queue)
    local results = {}
    for id, result in function() return queue:next_result(PATIENCE) end do
      assert.is_nil(results[id])
      results[id] = result
    end
    assert.are.same({ nil, "empty" }, { queue:next_result(0) })
    return results
  end

  local function await(condition)
    local deadline = process.now() + PATIENCE
    while not condition() do assert(process.sleep(0.02) and process.now() < deadline) end
  end

  before_each(function()
    sandbox, workers = Sandbox.new(), {}
    sandbox:write("worker.lua", WORKER)
    redis = Redis.start(sandbox.folder)
  end)

  after_each(function()
    for _, worker in ipairs(workers) do worker:kill() end
    redis:kill()
    sandbox:remove()
  end)

  it("loses no job when one of three workers is killed and Redis restarts", function()
    hire(3)
    local queue <close>, expected = fleet.connect(redis.url), {}
    assert.are.same({ 3, { cores = 4 }, 0 },
      { #queue:workers("pi"), queue:workers("pi")[1].about, #queue:workers() })
    local function submit(first, last, gate)
      for number = first, last do
        expected[queue:submit("pi", { number = number, gate = gate and sandbox:path(gate) })] =
          { square = number * number }
      end
    end

    submit(1, 3, "first")
    local victims_job = await_line(workers[1], "^begins")
    workers[1]:kill()
    sandbox:write("first", "")
    local results = collect(queue)
    assert.are.same(expected, results, victims_job)
    assert.are.equal(2, #queue:workers("pi"))

    expected = {}
    submit(101, 120, "second")
    for i = 2, 3 do await_line(workers[i], "^begins 1%d%d") end
    redis:kill()
    submit(121, 125)
    assert.are.same({ nil, "timeout" }, { queue:next_result(0.05) })
    sandbox:write("second", "")
    await_line(workers[2], "^waiting for Redis")
    redis:revive()
    assert.are.equal("0", redis:ask("XLEN", "tvm:1:jobs:pi"))
    assert.are.same(expected, collect(queue))

    queue:close()
    await(function() return redis:ask("XLEN", "tvm:1:jobs:pi") == "0" end)
    for key in redis:ask("KEYS", "*"):gmatch("%S+") do
      assert.are_not.equal("-1", redis:ask("PTTL", key), key)
    end
  end)

  it("leaves a long job with its worker, and hands it on at Ctrl-C", function()
    hire(2)
    local queue <close> = fleet.connect(redis.url)
    queue:submit("pi", { number = 5, gate = sandbox:path("gate") })
    assert.are.same({ nil, "timeout" }, { queue:next_result(2.5) })
    assert.are.equal(2, #queue:workers("pi"))
    local busy = workers[1]:read_line(0) and 1 or 2
    shell.run("kill -INT %s", tostring(workers[busy].id))
    assert.are.equal(0, workers[busy]:wait(PATIENCE))
    await_line(workers[3 - busy], "^begins 5")
    sandbox:write("gate", "")
    assert.are.same({ { square = 25 } }, collect(queue))
  end)

  it("ends a job that kills every worker as a failure, as it does one that raises", function()
    hire(3)
    local queue <close> = fleet.connect(redis.url)
    queue:submit("pi", { complaint = "no such kernel" })
    assert.are.same({ { failure = "no such kernel" } }, collect(queue))
    queue:submit("pi", { is_deadly = true })
    assert.are.same({ [2] = { failure = "3 workers died on this job" } }, collect(queue))
    fails("must be JSON data", queue.submit, queue, "pi", { print })
    fails("a kind of device is", queue.submit, queue, "a b", {})
    fails("takes a number of seconds", queue.next_result, queue, 0 / 0)
  end)

  it("runs no job that was withdrawn, that nobody waits for, or that is not JSON", function()
    local closed, queue <close> = fleet.connect(redis.url), fleet.connect(redis.url)
    closed:submit("pi", { number = 1 })
    closed:close()
    fails("the queue is closed", closed.next_result, closed, 0)
    assert.are.equal("0", redis:ask("XLEN", "tvm:1:jobs:pi"))
    redis:ask("XADD", "tvm:1:jobs:pi", "*", "client", "gone", "id", "1", "job", '{"number":2}')
    redis:ask("XADD", "tvm:1:jobs:pi", "*", "client", queue.name, "id", "99", "job", "os.exit()")
    queue:submit("pi", { number = 3 })
    hire(1)
    assert.are.same({ { square = 9 } }, collect(queue))
    assert.are.equal("begins 3", await_line(workers[1], "^begins"))
    assert.are.equal("0", redis:ask("XLEN", "tvm:1:jobs:pi"))
  end)

  it("submits again what Redis has dropped without restarting", function()
    local queue <close> = fleet.connect(redis.url)
    queue:submit("pi", { number = 3 })
    redis:ask("FLUSHALL")
    hire(1)
    assert.are.same({ { square = 9 } }, collect(queue))
  end)

  it("answers each job once when Redis comes back from an old snapshot", function()
    local queue <close> = fleet.connect(redis.url)
    queue:submit("pi", { number = 2 })
    queue:submit("pi", { number = 3, gate = sandbox:path("gate") })
    redis:ask("SAVE")
    queue:submit("pi", { number = 4 })
    hire(1)
    assert.are.same({ 1, { square = 4 } }, { queue:next_result(PATIENCE) })
    redis:kill()
    redis:revive()
    sandbox:write("gate", "")
    assert.are.same({ [2] = { square = 9 }, [3] = { square = 16 } }, collect(queue))
  end)

  it("takes passwords from the URL or the environment, and shows none", function()
    redis:kill()
    redis = Redis.start(sandbox.folder, "--requirepass", "s3cret@1", "--user", "tuner", "on",
      ">s3cret2", "~tvm:*", "+@all")
    hire(1, "redis://tuner@" .. redis.place .. "/3", { TVM_REDIS_PASSWORD = "s3cret2" })
    local queue <close> = fleet.connect("redis://:s3cret%401@" .. redis.place .. "/3")
    queue:submit("pi", { number = 4 })
    assert.are.same({ { square = 16 } }, collect(queue))
    fails("wants a password", fleet.connect, redis.url)
    local wrong = "redis://tuner:s3cret3@" .. redis.place
    assert.is_nil(fails("does not accept", fleet.connect, wrong):find("s3cret"))
    redis:kill()
    assert.is_nil(await_line(workers[1], "^waiting for Redis"):find("s3cret"))
    local complaint = fails("cannot reach Redis at " .. redis.place, fleet.connect, wrong)
    assert.is_nil(complaint:find("s3cret"))
  end)
end)
