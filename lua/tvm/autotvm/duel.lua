-- Time two things side by side, in turns, so that whatever else slows the machine slows both.

local timer = require("tvm.runtime.timer")

local duel = {}

---Long beside the clock's cost, and short beside the time for which the machine's speed holds.
local SAMPLE_SECONDS = 0.0004
---A brief run tries both one thread and several before it settles; see csrc/runtime/trials.h.
local WARMING_RUNS, WARMING_SECONDS = 70, 0.005
---A challenger must gain this much, in this share of the turns.
local LEAST_GAIN, LEAST_SHARE_WON = 1.015, 0.7
---After so many turns, a challenger whose ratio is below this has lost.
local HURDLES = { [1] = 0.4, [3] = 0.85, [7] = 0.99, [15] = 1.005 }
local MOST_TURNS, FEWEST_TURNS, LONGEST_SECONDS = 41, 7, 0.6

---Gives the seconds that each of so many runs took.
---@alias tvm.Stopwatch fun(repeats: integer): number

---@class tvm.Verdict
---@field seconds number Of the challenger.
---@field ratio number The holder's time over the challenger's.
---@field is_win boolean

local function warm_up(stopwatch)
  local seconds = stopwatch(1)
  local runs = math.min(WARMING_RUNS, math.floor(WARMING_SECONDS / seconds))
  return runs > 0 and math.min(stopwatch(runs), stopwatch(1)) or seconds
end

local function median(samples)
  return timer.summarize(table.move(samples, 1, #samples, 1, {})).median
end

---@param holder tvm.Stopwatch
---@param challenger tvm.Stopwatch
---@return tvm.Verdict
function duel.fight(holder, challenger)
  local sides, repeats, ratios, times, wins, spent = { holder, challenger }, {}, {}, {}, 0, 0
  for side = 1, 2 do repeats[side] = math.ceil(SAMPLE_SECONDS / warm_up(sides[side])) end
  for turn = 1, MOST_TURNS do
    local seconds = {}
    for _, side in ipairs(turn % 2 == 0 and { 1, 2 } or { 2, 1 }) do
      seconds[side] = sides[side](repeats[side])
      spent = spent + seconds[side] * repeats[side]
    end
    ratios[turn], times[turn] = seconds[1] / seconds[2], seconds[2]
    wins = wins + (ratios[turn] > 1 and 1 or 0)
    local has_lost = HURDLES[turn] and median(ratios) < HURDLES[turn]
    if has_lost or turn >= FEWEST_TURNS and spent > LONGEST_SECONDS then break end
  end
  local ratio = median(ratios)
  local is_win = ratio >= LEAST_GAIN and wins >= LEAST_SHARE_WON * #ratios
  return { seconds = median(times), ratio = ratio, is_win = is_win }
end

return duel
