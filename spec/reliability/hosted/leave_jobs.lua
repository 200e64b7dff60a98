-- Arguments: HOW ROUNDS
--
--   close  ends with jobs under way, so that lua_close meets them
--   fork   forks while they run. The child finds each failed, and its model as good as before.

local runtime = require("tvm.runtime")

local nd = runtime.nd

local how, rounds = ...

local function count(number) return { n = nd.full({}, number, { dtype = "int32" }) } end

runtime.set_threads(2)

local rows = { x = nd.full({ 500, 256 }, 1) }
local program, vm = runtime.load("program.so"), runtime.load("vm.so")
local plain = runtime.load("table.so")

local function start_all(method)
  local jobs = {}
  for model, inputs in pairs({ [program] = count(50000), [vm] = rows, [plain] = rows }) do
    model = model:clone()
    jobs[model] = model[method](model, inputs)
  end
  return jobs
end

local function check_lost(model, job)
  local has_run, message = pcall(job.wait, job)
  assert(has_run or message:find("stayed with the parent"), message)
  if model.inputs[1].name == "n" then
    assert(model:start(count(4)):wait()[model.outputs[1].name]:item() == 10)
  else
    assert(model:start(rows):wait().y:get(499, 255) == (has_run and 2 or 1))
  end
end

if how == "close" then
  rawset(_G, "jobs", { start_all("start"), start_all("steps"), start_all("start") })
  for _, job in pairs(rawget(_G, "jobs")[2]) do job:advance(0) end
  return
end

math.randomseed(1)
for _ = 1, rounds do
  local jobs, pause = start_all("start"), os.clock() + math.random() * 0.002
  repeat until os.clock() > pause
  local child = host.fork()
  if child == 0 then
    for model, job in pairs(jobs) do check_lost(model, job) end
    os.exit(true, true)
  end
  local status = host.wait(child)
  assert(status == 0, "the child's status is " .. status)
  for model, job in pairs(jobs) do
    if model.inputs[1].name == "n" then job:cancel() else assert(job:wait().y:get(0, 0) == 1) end
  end
end
