-- The tuners of templates. The two that learn nothing are here.

local Tuner = require("tvm.autotvm.tuners.tuner")

---@class tvm.GridSearchTuner: tvm.Tuner
---@field private cursor? integer
local Grid = {}

function Grid:propose()
  self.cursor = self.cursor or 0
  while self.visited[self.cursor] do self.cursor = self.cursor + 1 end
  return self.cursor
end

---@alias tvm.TunerMaker fun(task: tvm.TemplateTask, given?: table): tvm.Tuner

---@class tvm.autotvm.tuner
---@field GridSearchTuner tvm.TunerMaker A tuner that tries every point in order.
---@field RandomTuner tvm.TunerMaker A tuner that tries points at random.
---@field GATuner tvm.TunerMaker A tuner that tries children of the fastest points so far.
---@field XGBTuner tvm.TunerMaker A tuner that tries the points that boosted trees rate highest.

---@type tvm.autotvm.tuner
return {
  GridSearchTuner = Tuner.define(Grid, "GridSearchTuner", {}),
  RandomTuner = Tuner.define({ propose = Tuner.random_point }, "RandomTuner", {}),
  GATuner = require("tvm.autotvm.tuners.genetic"),
  XGBTuner = require("tvm.autotvm.tuners.boosted"),
}
