-- The searches, against judges whose verdicts are formulas, so that no clock decides anything.

local Candidates = require("tvm.autotvm.candidates")
local Random = require("tvm.autotvm.random")
local Sandbox = require("spec.support.sandbox")
local agreement = require("tvm.autotvm.agreement")
local annealing = require("tvm.autotvm.tuners.annealing")
local duel = require("tvm.autotvm.duel")
local template = require("tvm.autotvm.template")
local tvm = require("tvm")
local venue = require("tvm.autotvm.venue")

local autotvm, nd, te = tvm.autotvm, tvm.nd, tvm.te

describe("a duel", function()
  local function stopwatch(seconds, noise, seed)
    local random = Random.new(seed)
    return function() return seconds * (1 + noise * random:fraction()) end
  end

  it("is won by a clear gain under noise", function()
    local verdict = duel.fight(stopwatch(1e-3, 0.05, 1), stopwatch(0.9e-3, 0.05, 2))
    assert.is_true(verdict.is_win)
    assert.near(1.11, verdict.ratio, 0.02)
  end)

  it("is seldom won by noise alone", function()
    local wins = 0
    for seed = 1, 300 do
      wins = wins + (duel.fight(stopwatch(1e-3, 0.3, seed), stopwatch(1e-3, 0.3, -seed)).is_win
        and 1 or 0)
    end
    assert.is_true(wins <= 6)
  end)
end)

describe("the check of a result", function()
  local function differs(a, b, dtype)
    return agreement.difference({ nd.array(a, { dtype = dtype }) },
      { nd.array(b, { dtype = dtype }) })
  end

  it("allows rounding, and the same NaNs and infinities", function()
    assert.is_nil(differs({ 100, 0, 0 / 0, 1 / 0 }, { 100, 0.001, 0 / 0, 1 / 0 }))
  end)

  it("finds all else", function()
    assert.matches("off by 0.1, where the largest is 100",
      differs({ 100, 0, 1 / 0 }, { 100, 0.1, 1 / 0 }))
    assert.truthy(differs({ 1, 2 }, { 1, 0 / 0 }))
    assert.truthy(differs({ 1, 0 / 0 }, { 1, 2 }))
    assert.truthy(differs({ 1 << 60 }, { (1 << 60) + 1 }, "int64"))
    assert.truthy(differs({ 1, 2 }, { 1 }))
  end)
end)

describe("a kernel's time", function()
  it("is that of all its steps", function()
    local a, b = { names = { ["conv: 1"] = 1 } }, { names = { dense = 2 } }
    local steps = { { "conv: 1", 1 }, { "dense: packed", 2 }, { "dense: sum", 4 }, { "other", 8 } }
    local seconds = require("tvm.autotvm.tasks").seconds_in({ a, b }, steps)
    assert.same({ 1, 6 }, { seconds[a], seconds[b] })
  end)
end)

describe("the search among a kernel's knobs", function()
  it("finds two changes that gain only together, and then ends", function()
    local knobs = {
      { name = "a", default = 1, alternatives = { 1, 2, 3 } },
      { name = "b", default = false, alternatives = { false, true } },
    }
    local function seconds(choices)
      return choices.a == 3 and choices.b and 0.5 or next(choices) and 1.1 or 1
    end
    local search, count = Candidates.new({}, knobs, {}), 0
    for choices, changes in search.next, search do
      local ratio = seconds(search.best) / seconds(choices)
      search:report({ holder = search.best, challenger = choices }, changes,
        { ratio = ratio, is_win = ratio > 1 })
      count = count + 1
    end
    assert.same({ { a = 3, b = true }, 2.0, 5 }, { search.best, search.gain, count })
  end)
end)

local function define_bowl(result)
  autotvm.template("bowl", function(count)
    local cfg, values = autotvm.get_config(), {}
    for value = 1, count do values[value] = value end
    for _, name in ipairs({ "x", "y", "z" }) do cfg:define_knob(name, values) end
    local A = te.compute({ 1 }, function() return te.const(result, "float32") end)
    return te.create_schedule(A), { A }
  end)
end
define_bowl(0)

describe("annealing", function()
  local space = autotvm.task.create("bowl", { args = { 2 } }).config_space

  local function maximums(unvisited)
    local visited = {}
    for point = 0, 7 do visited[point] = not unvisited[point] end
    return annealing.find_maximums({ space = space, visited = visited, random = Random.new(1),
      score = function(points) return points end }, 8)
  end

  it("gives only what is unvisited, with no filler", function()
    assert.same({ 6, 4, 1 }, maximums({ [1] = true, [4] = true, [6] = true }))
    assert.same({}, maximums({}))
  end)
end)

describe("a tuner", function()
  local function seconds(c)
    return 1 + ((c.x - 7) ^ 2 + (c.y - 3) ^ 2 + (c.z - c.y - 2) ^ 2) / 10
  end

  local function tune(name, count, given, is_gone)
    local open, waiting, tried = venue.open, {}, {}
    finally(function() venue.open = open end)
    function venue.open()
      return setmetatable({
        width = 3,
        submit = function(_, trial) table.insert(waiting, trial) end,
        collect = function()
          local trial = table.remove(waiting, 1)
          local ratio = seconds(trial.holder) / seconds(trial.challenger)
          tried[#tried + 1] =
            ("%d %d %d"):format(trial.challenger.x, trial.challenger.y, trial.challenger.z)
          if is_gone then return trial, { failure = "the device has gone", is_mishap = true } end
          if trial.challenger.x == 1 then return trial, { failure = "it crashed" } end
          return trial, { ratio = ratio, is_win = ratio > 1, seconds = seconds(trial.challenger) }
        end,
      }, { __close = function() end })
    end
    given.records = given.records or false
    local best = autotvm.tuner[name](autotvm.task.create("bowl", { args = { count } })):tune(given)
    return best, tried
  end

  for _, name in ipairs({ "GridSearchTuner", "RandomTuner", "GATuner", "XGBTuner" }) do
    it(name .. " tries every point once, past failures", function()
      local best, tried = tune(name, 3, {})
      table.sort(tried)
      for position = 2, #tried do assert.not_equal(tried[position - 1], tried[position]) end
      assert.same({ 27, 3, 3 }, { #tried, best.x, best.z })
    end)
  end

  for _, name in ipairs({ "GATuner", "XGBTuner" }) do
    it(name .. " gets near the best in a small part of the space", function()
      assert.is_true(seconds((tune(name, 12, { n_trial = 120 }))) <= 1.1)
    end)
  end

  it("goes on from an earlier run", function()
    local path = os.tmpname()
    local _, first = tune("GridSearchTuner", 3, { n_trial = 10, records = path })
    local best, second = tune("GridSearchTuner", 3, { records = path })
    os.remove(path)
    os.remove(path .. ".trials")
    assert.same({ 10, 17, 3 }, { #first, #second, best.x })
  end)

  describe("in a later run", function()
    local box, path
    before_each(function()
      box = Sandbox.new()
      path = box:path("r.jsonl")
    end)
    after_each(function() box:remove() end)

    local function count_trials()
      return #select(2, tune("GridSearchTuner", 3, { records = path }))
    end

    it("repeats the trials that found no device", function()
      assert.error_matches(function() tune("GridSearchTuner", 3, { records = path }, true) end,
        "the device has gone")
      assert.equal(27, count_trials())
    end)

    it("records again a best that the file has lost", function()
      local best = tune("GridSearchTuner", 3, { records = path })
      box:write("r.jsonl", "")
      assert.equal(0, count_trials())
      assert.same(best, template.recorded("bowl", { 3 }, { records = path }))
    end)

    it("starts afresh once the template is edited", function()
      assert.equal(27, count_trials())
      define_bowl(1)
      local count = count_trials()
      define_bowl(0)
      assert.equal(26, count) -- all but the recorded one, which each must beat
    end)
  end)

  it("stops early when nothing improves", function()
    assert.is_true(#select(2, tune("RandomTuner", 12, { early_stopping = 20 })) < 200)
  end)
end)
