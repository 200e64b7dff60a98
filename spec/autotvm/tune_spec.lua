-- The judge's child really checks each candidate here, but a formula replaces its verdict on speed.

local Judge = require("tvm.autotvm.judge")
local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local graphs = require("spec.support.graphs")
local lfs = require("lfs")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local ENOUGH_SECONDS = 600
local collect = Judge.collect

local function has(choices, name)
  for key, value in pairs(choices) do
    if key == name or type(value) == "table" and value[name] ~= nil then return true end
  end
  return false
end

---A change of the knob wins alone. After so many trials, Ctrl-C is pressed.
local function rig(name, wins_in_model, patience)
  local trials = {}
  finally(function() Judge.collect = collect end)
  function Judge.collect(...)
    local trial, outcome = collect(...)
    if not (trial and trial.challenger) then return trial, outcome end
    assert(not outcome.failure, outcome.failure)
    outcome.is_win = has(trial.challenger, name) and not has(trial.holder, name)
      and (wins_in_model or trial.workload.kind ~= "graph")
    outcome.ratio, trials[#trials + 1] = outcome.is_win and 2 or 0.5, trial
    if #trials == patience then io.popen("kill -INT $PPID"):close() end
    return trial, outcome
  end
  return trials
end

describe("tvm.tune", function()
  local box, path, records
  local filters = nd.random({ 16 * 16 * 9 }, { seed = 1, low = -1 }):totable()
  filters.shape = { 16, 16, 3, 3 }
  local CONVOLUTION = { inputs = { { "x", { 1, 16, 12, 12 } } }, outputs = { "y" },
    initializers = { w = filters },
    nodes = { { "Conv", { "x", "w" }, "y" } } }
  local image = nd.random({ 1, 16, 12, 12 }, { seed = 2 })

  before_each(function()
    box = Sandbox.new()
    path, records = box:path("m.onnx"), box:path("tuning.jsonl")
    box:write_model("m.onnx", CONVOLUTION)
  end)
  after_each(function() box:remove() end)

  local function tune(model)
    return tvm.tune(model, { seconds = ENOUGH_SECONDS, records = records })
  end

  it("keeps what it found at Ctrl-C, for later compiles", function()
    rig("implementation", true, 2)
    local model = tvm.compile(path)
    local tuned, report = tune(model)
    assert.same({ true, 2, 1 }, { report.was_interrupted, report.gain, #report.changes })
    assert.not_equal(model:get_source(), tuned:get_source())
    assert.equal(tuned:get_source(), tvm.compile(path):get_source())
    graphs.assert_same_tensors({ model(image) }, { tuned(image) }, "tuned", 1e-5)
  end)

  it("gives the same model if a winner loses within it", function()
    rig("implementation", false, 2)
    local model = tvm.compile(path)
    assert.equal(model, (tune(model)))
    assert.equal("", files.read(records))
  end)

  it("repeats no trial in a later run", function()
    local function run()
      local trials = rig("none", true, 2)
      tune(tvm.compile(path))
      return trials
    end
    local first, second = run(), run()
    assert.same({ 2, 2 }, { #first, #second })
    for _, trial in ipairs(second) do
      assert.not_same(first[1].challenger, trial.challenger)
      assert.not_same(first[2].challenger, trial.challenger)
    end
  end)

  it("tries a record of its file first, if the model was compiled without that", function()
    rig("implementation", true, 2)
    local choices = select(2, tune(tvm.compile(path))).changes[1].choices
    os.remove(records .. ".trials")
    local trials = rig("none", true, 1)
    tune(tvm.compile(path, { records = false }))
    assert.same(choices, trials[1].holder)
  end)

  it("keeps few files, however many trials there are #heavy", function()
    local trials, most = rig("none", true, 6), 0
    local rigged = Judge.collect
    function Judge.collect(judge, ...)
      local trial, outcome = rigged(judge, ...)
      local count = 0
      for name in lfs.dir(judge.workshop.folder) do
        if name:find("%.so$") then count = count + 1 end
      end
      most = math.max(most, count)
      return trial, outcome
    end
    tune(tvm.compile(path))
    assert.same({ 6, true }, { #trials, most <= 4 })
  end)

  it("takes a program's own data as inputs #heavy", function()
    box:write("sum.rly", [[
      type Rows { Last, Row(Tensor[(24), float32], Rows) }
      def @total(%rows: Rows, %sum: Tensor[(24), float32]) -> Tensor[(24), float32] {
        match (%rows) { Last => %sum, Row(%row, %rest) => @total(%rest, tanh(%sum + %row)) }
      }
      def @main(%rows: Rows, %start: Tensor[(24), float32]) { @total(%rows, %start) }]])
    local row = nd.random({ 24 }, { seed = 1 })
    rig("none", true, 2)
    local _, report = tvm.tune(tvm.compile(box:path("sum.rly")), { seconds = ENOUGH_SECONDS,
      records = false, inputs = { rows = { tag = "Row", row, { tag = "Last" } }, start = row } })
    assert.same({ {}, true }, { report.failures, report.seconds > 0 })
  end)

  it("refuses a model whose file has changed", function()
    local model = tvm.compile(path)
    box:write_model("m.onnx", Perceptron.new(1, 8):model())
    assert.error_matches(function() tune(model) end, "has changed since it was compiled")
  end)

  it("tunes the kernels of a function with an open batch #heavy", function()
    rig("tile", true)
    local weight = nd.random({ 48, 20 }, { seed = 1 })
    local model = tvm.compile(function(x) return relay.nn.dense(x, weight) end,
      { inputs = { { name = "x", shape = { "batch", 4, 20 } } } })
    local tuned, report = tune(model)
    assert.truthy(report.changes[1].choices.tile)
    local x = nd.random({ 3, 4, 20 }, { seed = 3 })
    graphs.assert_same_tensors({ model(x) }, { tuned(x) }, "tuned", 1e-5)
  end)

  it("gives the same model if there is no time to compile", function()
    local model = tvm.compile(path)
    assert.equal(model, (tvm.tune(model, { seconds = 1e-9, records = false })))
  end)

  it("refuses mistakes by name", function()
    local model = tvm.compile(path)
    model:export(box:path("m.so"), { target = "llvm" })
    for pattern, arguments in pairs({
      ["expected a model from tvm.compile"] = { path },
      ["tune it before it is exported"] = { tvm.runtime.load(box:path("m.so")) },
      ["`seconds` must be positive"] = { model, { seconds = 0 } },
      ["did you mean 'seconds'"] = { model, { second = 1 } },
      ["cannot write '" .. path:gsub("%p", "%%%0")] = { model, { records = path .. "/r" } },
      ["cannot run m: .*'x' is missing"] = { model, { inputs = {}, records = false } },
      ["expected a tuning record"] = { model, { records = path } },
      ["needs `redis`"] = { model, { device = "pi" } },
    }) do
      assert.error_matches(function() tvm.tune(table.unpack(arguments)) end, pattern)
    end
  end)

  it("works from the command line #heavy", function()
    box:write_model("p.onnx", Perceptron.new(1, 64):model())
    local status, out, remarks = box:tvm("tune", "p.onnx", "--seconds", "20", "-o", "out/r.jsonl")
    assert.equal(0, status, remarks)
    assert.matches("\ngain +%S", out)
    assert.matches('"workload"', files.read(box:path("out/r.jsonl.trials")))
  end)
end)
