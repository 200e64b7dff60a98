-- The second chance of a layer's losing implementations, against a run that only takes notes.

local Journal = require("tvm.autotvm.journal")
local revisit = require("tvm.autotvm.revisit")
local tvm = require("tvm")

local relay = tvm.relay

local TILE = { name = "tile", default = 4, value = 4, alternatives = { 4, 8 } }

local function kernel_site(key)
  local x = relay.var("x", { shape = { 4 } })
  local subject = { name = key, group = relay.func({ x }, relay.exp(x)) }
  return { key = key, kind = "kernel", knobs = { TILE }, subject = subject }
end

---Each implementation has a kernel of its own name. A trial wins if `wins` has that name.
local function new_run(wins, compiles_left)
  local run = { seconds = 1, deadline = 0, journal = Journal.open(nil, {}), compiled = {},
    tried = {}, challenges = {}, judge = { width = 1, ring = { target = tvm.target.create() } } }
  run.version = { choices = {}, sites = { kernel_site("shared") } }
  function run.has_time_for() return #run.compiled < (compiles_left or math.huge) end
  function run.before_challenges() return math.huge end
  function run.is_interrupted() return false end
  function run.note_trial() end
  function run.compile(_, choices)
    local name = select(2, next(choices)).implementation
    table.insert(run.compiled, name)
    return { choices = choices, sites = { kernel_site("shared"), kernel_site(name) } }
  end
  function run.challenge(_, choices) table.insert(run.challenges, choices) end
  function run.judge.submit(judge, trial) judge.trial = trial end
  function run.judge.collect(judge)
    local key = judge.trial.workload.key
    table.insert(run.tried, key)
    return judge.trial, { is_win = wins[key], ratio = wins[key] and 2 or 0.5 }
  end
  return run
end

local function layer_of(run, key, seconds, gains)
  for name, gain in pairs(gains) do
    run.journal:add(key,
      { choices = { implementation = name }, gain = gain, is_refuted = name == "refuted" })
  end
  return { key = key, seconds = seconds, candidates = {} }
end

describe("a second chance", function()
  it("goes to those that came near in layers that matter, the most promising first", function()
    local run = new_run({})
    revisit(run, {
      layer_of(run, "large", 0.5, { near = 0.9, further = 0.5, far = 0.3, refuted = 1 }),
      layer_of(run, "medium", 0.3, { equal = 1 }),
      layer_of(run, "small", 0.01, { slight = 1 }),
    }, { {} })
    assert.same({ "near", "equal", "further" }, run.compiled)
    assert.same(run.compiled, run.tried)
    assert.same({}, run.challenges)
  end)

  it("tries an implementation in the model together with its tuned kernels", function()
    local run = new_run({ near = true })
    revisit(run, { layer_of(run, "large", 0.5, { near = 0.9 }) }, { {} })
    assert.equal(1, #run.challenges)
    assert.same({ implementation = "near" }, run.challenges[1].large)
    assert.equal(8, run.challenges[1].near.tile)
  end)

  it("passes over the one in use, and ends with the time", function()
    local run = new_run({}, 1)
    run.version.choices.large = { implementation = "used" }
    revisit(run, { layer_of(run, "large", 0.5, { used = 1, near = 0.9, further = 0.5 }) }, { {} })
    assert.same({ "near" }, run.compiled)
  end)
end)
