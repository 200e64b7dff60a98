-- Time our side and a peer's in alternating turns, so that both meet the same machine.

local native = require("tvm.native")
local peers = require("bench.peers")
local timer = require("tvm.runtime.timer")

local SAMPLE_SECONDS = 0.01
local SAMPLES_PER_TURN = 3
local BRIEF_SAMPLES, BRIEF_SAMPLE_SECONDS = 7, 0.001
-- Beside a call this long, waking threads and filling caches cost nothing.
local LONG_CALL_SECONDS = 0.25

local turns = {}

---@alias bench.Side fun(repeats: integer) Makes that many calls.
---@alias bench.Turn fun(samples: number[]) Appends the seconds of one or more calls.

local function time(side, repeats)
  local start = native.seconds()
  side(repeats)
  return native.seconds() - start
end

---Warm a side up, and find how many of its calls make a sample.
---@param side bench.Side
---@return bench.Turn
function turns.of(side)
  local wait_for_quiet = peers.module("probes").wait_for_quiet
  wait_for_quiet()
  local repeats, elapsed = 1, time(side, 1)
  if elapsed > LONG_CALL_SECONDS then
    return function(samples)
      wait_for_quiet()
      samples[#samples + 1] = time(side, 1)
    end
  end
  while time(side, repeats) < SAMPLE_SECONDS do repeats = repeats * 2 end
  return function(samples)
    -- The other side's threads stop spinning, and then this side's start.
    wait_for_quiet()
    side(repeats)
    for _ = 1, SAMPLES_PER_TURN do samples[#samples + 1] = time(side, repeats) / repeats end
  end
end

---One short turn, for a suite of hundreds of cases.
---@param side bench.Side
---@return tvm.Timing
function turns.brief(side)
  peers.module("probes").wait_for_quiet()
  side(1)
  local repeats, samples = 1, {}
  while time(side, repeats) < BRIEF_SAMPLE_SECONDS do repeats = repeats * 2 end
  for position = 1, BRIEF_SAMPLES do samples[position] = time(side, repeats) / repeats end
  return timer.summarize(samples)
end

---A side's best seconds for a call in one turn: enough to choose among a peer's variants.
---@param side bench.Side
---@return number
function turns.least(side)
  local samples = {}
  turns.of(side)(samples)
  return math.min(table.unpack(samples))
end

---@param rounds integer
---@param ours bench.Turn
---@param peer? bench.Turn
---@param second_peer? bench.Turn
---@return bench.Result
function turns.alternate(rounds, ours, peer, second_peer)
  local our_samples, peer_samples, second_samples = {}, {}, {}
  for _ = 1, rounds do
    ours(our_samples)
    if peer then peer(peer_samples) end
    if second_peer then second_peer(second_samples) end
  end
  return {
    ours = timer.summarize(our_samples),
    peer = peer and timer.summarize(peer_samples),
    second_peer = second_peer and timer.summarize(second_samples),
  }
end

---@param settings bench.Settings
---@return integer
function turns.rounds(settings) return settings.quick and 2 or 7 end

---@param settings bench.Settings
---@param ours bench.Side
---@param peer? bench.Side
---@param second_peer? bench.Side
---@return bench.Result
function turns.measure(settings, ours, peer, second_peer)
  collectgarbage()
  return turns.alternate(turns.rounds(settings), turns.of(ours), peer and turns.of(peer),
    second_peer and turns.of(second_peer))
end

---The side that runs a model into outputs that it keeps.
---@param model tvm.Model
---@param inputs tvm.Tensors
---@return fun(repeats: integer)
function turns.runs_of(model, inputs)
  local out = model:new_outputs(inputs)
  return function(repeats)
    for _ = 1, repeats do model:run(inputs, out) end
  end
end

return turns
