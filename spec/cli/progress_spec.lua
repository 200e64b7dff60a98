local native = require("tvm.native")
local progress = require("tvm.cli.progress")
local term = require("term")

-- What a meter writes, when it is told of each { seconds, stage, fraction } at that time.
local function transcript(is_terminal, events)
  local now, written = 0, {}
  local seconds, isatty, stderr = native.seconds, term.isatty, io.stderr
  native.seconds = function() return now end
  term.isatty = function() return is_terminal end
  local function write(_, ...) table.insert(written, table.concat({ ... })) end
  rawset(io, "stderr", { write = write })
  local ok, failure = pcall(function()
    local meter <close> = progress.start("big.onnx")
    for _, event in ipairs(events) do
      now = event[1]
      meter(event[2], event[3])
    end
  end)
  native.seconds, term.isatty = seconds, isatty
  rawset(io, "stderr", stderr)
  assert(ok, failure)
  return table.concat(written)
end

describe("progress", function()
  it("leaves a log empty when the work is quick", function()
    assert.are.equal("", transcript(false, { { 0, "importing", 0 }, { 1, "scheduling", 0.5 } }))
  end)

  it("logs each stage once when the work is slow", function()
    assert.are.equal(
      "tvm: big.onnx: scheduling (3 s so far)\ntvm: big.onnx: linking (9 s so far)\n",
      transcript(false, {
        { 0, "importing", 0 }, { 3, "scheduling", 0.1 }, { 6, "scheduling", 0.9 }, { 9, "linking" },
      }))
  end)

  it("redraws one line on a terminal, not too often, and erases it", function()
    assert.are.equal("\r\27[Kscheduling...\r\27[Kscheduling... 50%\r\27[K", transcript(true, {
      { 0, "scheduling", 0 }, { 0.01, "scheduling", 0.1 }, { 1, "scheduling", 0.5 },
    }))
  end)
end)
