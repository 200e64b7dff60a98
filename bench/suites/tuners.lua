-- Each tuner's best for a matmul template in a fifth of the grid's trials, beside the grid's best.

local turns = require("bench.turns")
local tvm = require("tvm")

local autotvm, nd = tvm.autotvm, tvm.nd

local ROWS, TERMS, COLUMNS, SEEDS = 192, 256, 256, 3

local suite = { title = "Tuners of a template", peer = "The grid's best", choice = "Trials" }

local function side_of(kernel)
  local a, b = nd.random({ ROWS, TERMS }, { seed = 1 }), nd.random({ TERMS, COLUMNS }, { seed = 2 })
  local c = nd.empty({ ROWS, COLUMNS })
  return function(repeats)
    for _ = 1, repeats do kernel(a, b, c) end
  end
end

---The template has no parallel loop, so each search serves every number of threads.
---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local matmul = dofile("examples/tuning/matmul.lua").matmul
  local task, cases, grid =
    autotvm.task.create(matmul, { args = { ROWS, TERMS, COLUMNS } }), {}, nil
  local function prepare(name, seed)
    grid = grid or task:build((autotvm.tuner.GridSearchTuner(task):tune({ records = false })))
    local best, report = autotvm.tuner[name](task, { seed = seed })
      :tune({ n_trial = #task.config_space // 5, records = false })
    local ours, peer = side_of(task:build(best)), side_of(grid)
    return function()
      local result = turns.measure(settings, ours, peer)
      result.choice = ("%d of %d"):format(report.trials, #task.config_space)
      return result
    end
  end
  for _, name in ipairs({ "XGBTuner", "GATuner", "RandomTuner" }) do
    for seed = 1, name == "XGBTuner" and SEEDS or 1 do
      cases[#cases + 1] = { name = ("%s, seed %d"):format(name, seed),
        prepare = function() return prepare(name, seed) end }
    end
  end
  return cases
end

return suite
