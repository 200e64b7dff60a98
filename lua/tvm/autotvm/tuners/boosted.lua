-- The XGBoost tuner: fit trees to the speeds so far, and try the points that they rate highest.

local Tuner = require("tvm.autotvm.tuners.tuner")
local annealing = require("tvm.autotvm.tuners.annealing")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")

---@class tvm.XGBTuner: tvm.Tuner
---@field private plan? integer[]
local Boosted = {
  ---How many trials one fit proposes.
  plan_size = 4,
}

local RANDOM_TRIALS_FIRST, EXPLORING_SHARE, BEST_STARTS, ROUNDS = 12, 0.08, 8, 60
local SETTINGS = {
  "objective", "reg:squarederror", "max_depth", "4", "eta", "0.2", "lambda", "0.3",
  "min_child_weight", "1", "subsample", "0.85", "colsample_bynode", "0.6", "base_score", "0.3",
  "nthread", "1", "verbosity", "0",
}

local function features_of(self, points)
  return nd.array(lists.map(points, function(point) return self.space:features(point) end))
end

local function point_of(entry) return entry.point end

---@return fun(points: integer[]): number[] score
local function fit(self, measured)
  local labels = lists.map(measured, function(entry) return entry.speed / measured[1].speed end)
  local predict = plugin["contrib.xgboost.fit"](features_of(self, lists.map(measured, point_of)),
    nd.array(labels), ROUNDS,
    lists.join(SETTINGS, { "seed", tostring(self.random:below(1 << 30)) }))
  return function(points)
    local scores = nd.zeros({ #points })
    predict(features_of(self, points), scores)
    return scores:totable()
  end
end

local function make_plan(self)
  local measured = self:ranked()
  return annealing.find_maximums({
    space = self.space,
    score = fit(self, measured),
    visited = self.visited,
    random = self.random,
    starts = lists.map({ table.unpack(measured, 1, BEST_STARTS) }, point_of),
  }, self.plan_size)
end

function Boosted:propose()
  if #self.measured < RANDOM_TRIALS_FIRST or not self.best
    or self.random:fraction() < EXPLORING_SHARE then
    return self:random_point()
  end
  if not (self.plan and self.plan[1]) then self.plan = make_plan(self) end
  local point = table.remove(self.plan, 1)
  return point and not self.visited[point] and point or self:random_point()
end

return Tuner.define(Boosted, "XGBTuner", { plan_size = "integer" })
