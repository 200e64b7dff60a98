-- The judge's process. It reads a request from each line of its input, and answers with a line.
-- Whatever a candidate does to it, the tuner only starts another.

local Memo = require("tvm.memo")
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

local child = {
  ---It sets an answer apart from what a kernel or a library prints.
  PREFIX = "tvm outcome ",
}

---@class tvm.Request
---@field kind "kernel"|"model"
---@field holder string The path of its code.
---@field challenger? string Without one, the holder is only profiled.
---@field samples tvm.Argument[][]|string For models, the path of their inputs, as saved IR.
---@field wants_steps? boolean

---@class tvm.Outcome
---@field failure? string
---@field is_mishap? boolean The failure is not the candidate's, as when a device has gone.
---@field is_win? boolean
---@field ratio? number
---@field seconds? number
---@field steps? table<string, number>[] For the holder and the challenger, seconds by step's name.

local loaded = Memo.new(MOST_LOADED)

local function load_samples(request)
  if request.kind == "kernel" then return lists.map(request.samples, contestants.arguments) end
  return require("tvm.autotvm.samples").load(files.read(request.samples))
end

local function seconds_by_name(contestant)
  local steps = {}
  for _, row in ipairs(contestant.profile()) do
    steps[#steps + 1] = { row.name, row.seconds }
  end
  return steps
end

---@return tvm.Verdict? verdict Nil if the holder itself cannot take the sample.
---@return string? complaint
local function rematch(sample, holder, challenger)
  local is_taken, first, expected = pcall(function()
    local contestant = holder(sample)
    return contestant, contestant.results()
  end)
  if not is_taken then return nil end
  local second = challenger(sample)
  local complaint = agreement.difference(expected, second.results())
  if complaint then return nil, complaint end
  return duel.fight(first.stopwatch, second.stopwatch)
end

---A win must be repeated with everything at other addresses, and must hold at the other samples.
local function contest(request, holder, challenger)
  local samples = load_samples(request)
  local first, second = holder(samples[1]), challenger(samples[1])
  local complaint = agreement.difference(first.results(), second.results())
  if complaint then return { failure = complaint } end
  local outcome = duel.fight(first.stopwatch, second.stopwatch) --[[@as tvm.Outcome]]
  if request.wants_steps then outcome.steps = lists.map({ first, second }, seconds_by_name) end
  for position, sample in ipairs(outcome.is_win and load_samples(request) or {}) do
    local again, failure = rematch(sample, holder, challenger)
    if failure then return { failure = failure } end
    if position == 1 then
      outcome.is_win = again and again.is_win or false
      outcome.ratio = math.sqrt(outcome.ratio * (again and again.ratio or 1))
    elseif again then
      outcome.is_win = again.ratio >= LEAST_OTHER_RATIO
    end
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
  ring.device, loaded = require("tvm.remote").connect(command), Memo.new(MOST_LOADED)
end

---@return tvm.Outcome
local function outcome_of(line, ring, remote)
  local is_there, reason = true, nil
  if remote then is_there, reason = pcall(connect, ring, remote) end
  if not is_there then return { failure = errors.message(reason), is_mishap = true } end
  local ok, outcome = pcall(answer, json.decode(line) --[[@as tvm.Request]], ring)
  return ok and outcome or { failure = errors.message(outcome) }
end

---The first line describes the ring.
function child.serve()
  local settings = json.decode(io.read("l")) --[[@as table]]
  local ring = { target = ir.load_json(settings.target), threads = settings.threads }
  for line in io.lines() do
    local outcome = outcome_of(line, ring, settings.remote)
    io.write("\n", child.PREFIX, json.encode(outcome), "\n"):flush()
    collectgarbage()
  end
end

return child
