local Config = require("tvm.autotvm.config")
local Sandbox = require("spec.support.sandbox")
local lists = require("tvm.runtime.lists")
local manual = require("spec.support.manual")
local tvm = require("tvm")

local autotvm, nd, te = tvm.autotvm, tvm.nd, tvm.te

local matmul = dofile("examples/tuning/matmul.lua").matmul

local function names(define)
  local cfg = Config.new({})
  define(cfg)
  return table.concat(lists.map(cfg:knobs()[1].entities, function(entity) return entity.name end),
    ", ")
end

local function assert_multiplies(kernel, rows, terms, columns)
  local a, b = nd.random({ rows, terms }, { seed = 1 }), nd.random({ terms, columns }, { seed = 2 })
  local c = nd.empty({ rows, columns })
  kernel(a, b, c)
  for i = 0, rows - 1 do
    for j = 0, columns - 1 do
      local sum = 0
      for k = 0, terms - 1 do sum = sum + a:get(i, k) * b:get(k, j) end
      assert.near(sum, c:get(i, j), 1e-4)
    end
  end
end

describe("a template's knobs", function()
  local i, j, k = te.reduce_axis({ 0, 6 }), te.reduce_axis({ 0, 2 }), te.reduce_axis({ 0, 2 })

  it("split by each policy", function()
    local function splits(given) return names(function(cfg) cfg:define_split("s", i, given) end) end
    assert.equal("6x1, 3x2, 2x3, 1x6", splits())
    assert.equal("6x1, 3x2, 2x4", splits({ policy = "power2" }))
    assert.equal("6x1, 3x2", splits({ policy = "power2", no_tail = true }))
    assert.equal("6x1, 3x2, 2x3, 2x4", splits({ policy = "verbose", max_factor = 4 }))
    assert.equal("2x5", splits({ policy = "candidate", candidate = { { -1, 5 } } }))
    assert.equal("2x1x3, 1x2x3",
      splits({ num_outputs = 3, filter = function(e) return e.size[3] == 3 end }))
  end)

  it("order and annotate", function()
    assert.equal("1 2 3, 1 3 2, 2 1 3, 2 3 1, 3 1 2, 3 2 1",
      names(function(cfg) cfg:define_reorder("o", { i, j, k }) end))
    assert.equal("3 1 2", names(function(cfg)
      cfg:define_reorder("o", { i, j, k }, { policy = "candidate", candidate = { { k, i, j } } })
    end))
    assert.equal("none none, none vec, vec none",
      names(function(cfg) cfg:define_annotate("a", { i, j }, { policy = "try_vec" }) end))
  end)

  it("refuse mistakes by name", function()
    local cfg = Config.new({})
    cfg:define_knob("unroll", { 1, 2 })
    for pattern, mistake in pairs({
      ["no knob 'unrol'; did you mean 'unroll'"] = function() return cfg.unrol end,
      ['"unroll" cannot name a new knob'] = function() cfg:define_knob("unroll", { 1 }) end,
      ["value 1 must be a string"] = function() cfg:define_knob("k", { {} }) end,
      ["an axis of a fixed extent"] = function()
        cfg:define_split("s", te.reduce_axis({ 0, te.var("n") }))
      end,
      ["no value is left"] = function() cfg:define_split("s", 4, { filter = function() end }) end,
      ["the policy must be one of"] = function() cfg:define_split("s", 4, { policy = "all" }) end,
      ["belongs in a template"] = autotvm.get_config,
      ["no template 'absent'"] = function() autotvm.task.create("absent") end,
      ["arguments are numbers"] = function() autotvm.task.create(matmul, { args = { print } }) end,
    }) do
      assert.error_matches(mistake, pattern)
    end
  end)
end)

describe("a template", function()
  local box
  before_each(function() box = Sandbox.new() end)
  after_each(function() box:remove() end)

  it("is right at points all over its space", function()
    local task = autotvm.task.create(matmul, { args = { 6, 7, 20 } })
    for point = 0, #task.config_space - 1, 23 do
      assert_multiplies(task:build(task.config_space:choices(point)), 6, 7, 20)
    end
  end)

  it("is tuned in a child process, and then built as recorded", function()
    local task, path = autotvm.task.create(matmul, { args = { 8, 16, 32 } }), box:path("r.jsonl")
    local best, report = autotvm.tuner.RandomTuner(task):tune({ n_trial = 5, records = path })
    assert.same({ 5, {} }, { report.trials, report.failures })
    local kernel = matmul:build({ 8, 16, 32 }, { records = path })
    assert.equal(task:build(best):get_source(), kernel:get_source())
    assert_multiplies(kernel, 8, 16, 32)
  end)

  it("loses only the trials that crash, raise or are wrong", function()
    autotvm.template("faulty", function()
      local fault = autotvm.get_config():define_knob("fault",
        { "none", "crash", "raise", "wrong", "too" }).val
      assert(fault ~= "raise", "the template raised")
      local A = te.placeholder({ 4 }, { dtype = "int32" })
      local B = te.compute({ 4 }, function(i)
        if fault == "crash" then
          return A(i) + te.call_extern("int32", "raise", te.const(9, "int32"))
        end
        return A(i) + (fault == "wrong" and 1 or 0)
      end)
      return te.create_schedule(B), { A, B }
    end)
    local _, report =
      autotvm.tuner.GridSearchTuner(autotvm.task.create("faulty")):tune({ records = false })
    assert.equal(5, report.trials)
    assert.matches("^it crashed; the template raised; a result is off by 1[^;]*$",
      table.concat(report.failures, "; "))
  end)

  it("works as the manual shows #heavy", function() manual.check(box, "docs/autotvm.md") end)
end)
