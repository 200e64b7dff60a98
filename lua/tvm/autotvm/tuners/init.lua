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

return {
  GridSearchTuner = Tuner.define(Grid, "GridSearchTuner", {}),
  RandomTuner = Tuner.define({ propose = Tuner.random_point }, "RandomTuner", {}),
  GATuner = require("tvm.autotvm.tuners.genetic"),
  XGBTuner = require("tvm.autotvm.tuners.boosted"),
}
