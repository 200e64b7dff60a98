-- The judge's process. It reads a request from each line of its input, and answers with a line.
-- Whatever a candidate does to it, the tuner only starts another.

local Cache = require("tvm.relay.cache")
local agreement = require("tvm.autotvm.agreement")
local contestants = require("tvm.autotvm.contestants")
local duel = require("tvm.autotvm.duel")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local ir = require("tvm.ir")
local json = require("tvm.formats.json")
local lists = require("tvm.runtime.lists")

local MOST_LOADED = 64
---A gain at the first sample's sizes may not cost more than this at another's.
local LEAST_OTHER_RATIO = 0.98

local child = {}

---@class tvm.Request
---@field kind "kernel"|"model"
---@field holder string The path of its code.
---@field challenger? string Without one, the holder is only profiled.
---@field samples tvm.Argument[][]|string For models, the path of their inputs, as saved IR.
---@field wants_steps? boolean

---@class tvm.Outcome
---@field failure? string
---@field is_wrong? boolean
---@field is_win? boolean
---@field ratio? number
---@field seconds? number
---@field steps? table<string, number>[] For the holder and the challenger, seconds by step's name.

local loaded = Cache.new(MOST_LOADED)

local function load_samples(request)
  if request.kind == "kernel" then return lists.map(request.samples, contestants.arguments) end
  return ir.load_json(files.read(request.samples))
end

local function seconds_by_name(contestant)
  local steps = {}
  for _, row in ipairs(contestant.profile()) do
    steps[#steps + 1] = { row.name, row.seconds }
  end
  return steps
end

---A win must be repeated with everything at other addresses.
local function contest(request, holder, challenger)
  local samples = load_samples(request)
  local first, second = holder(samples[1]), challenger(samples[1])
  local complaint = agreement.difference(first.results(), second.results())
  if complaint then return { failure = complaint, is_wrong = true } end
  local outcome = duel.fight(first.stopwatch, second.stopwatch) --[[@as tvm.Outcome]]
  if request.wants_steps then outcome.steps = lists.map({ first, second }, seconds_by_name) end
  for position, sample in ipairs(outcome.is_win and load_samples(request) or {}) do
    local late, early = challenger(sample), holder(sample)
    complaint = agreement.difference(early.results(), late.results())
    if complaint then return { failure = complaint, is_wrong = true } end
    local again = duel.fight(early.stopwatch, late.stopwatch)
    if position == 1 then outcome.ratio = math.sqrt(outcome.ratio * again.ratio) end
    outcome.is_win = position == 1 and again.is_win
      or position > 1 and again.ratio >= LEAST_OTHER_RATIO
    if not outcome.is_win then break end
  end
  return outcome
end

---@param request tvm.Request
---@param ring tvm.Ring
---@return tvm.Outcome
local function answer(request, ring)
  local function load(path) return loaded:get(path, contestants[request.kind], path, ring) end
  local holder = load(request.holder)
  if request.challenger then return contest(request, holder, load(request.challenger)) end
  return { steps = { seconds_by_name(holder(load_samples(request)[1])) } }
end

---A candidate may have taken the server down, and what was loaded with it.
local function connect(ring, command)
  if ring.device and ring.device:is_connected() then return end
  ring.device, loaded = require("tvm.remote").connect(command), Cache.new(MOST_LOADED)
end

---The first line describes the ring.
function child.serve()
  local settings = json.decode(io.read("l")) --[[@as table]]
  local ring = { target = ir.load_json(settings.target), threads = settings.threads }
  for line in io.lines() do
    local ok, outcome = pcall(function()
      if settings.remote then connect(ring, settings.remote) end
      return answer(json.decode(line) --[[@as tvm.Request]], ring)
    end)
    io.write("\n", child.PREFIX,
      json.encode(ok and outcome or { failure = errors.message(outcome) }),
      "\n"):flush()
    collectgarbage()
  end
end

---It sets an answer apart from what a kernel or a library prints.
child.PREFIX = "tvm outcome "

return child
