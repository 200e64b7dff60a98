local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local knobs = require("tvm.schedule.knobs")
local records = require("tvm.records")
local tvm = require("tvm")

local PLACE = { processor = "x86_64 znver5 512", threads = 0 }

local function weight(rows, columns)
  local values = tvm.nd.random({ rows * columns }, { seed = 1 }):totable()
  values.shape = { rows, columns }
  return values
end

local function line(workload, time, tile, processor)
  return ('{"version":1,"workload":"%s","processor":"%s","threads":0,"time":%d,'
    .. '"choices":{"tile":"%s"}}'):format(workload, processor or PLACE.processor, time, tile)
end

describe("tuning records", function()
  local box
  before_each(function() box = Sandbox.new() end)
  after_each(function() box:remove() end)

  local function choices_in(text)
    box:write("r.jsonl", text)
    return records.choices({ box:path("r.jsonl") }, PLACE)
  end

  it("give the latest choices for this processor", function()
    local text = table.concat({ line("a", 2, "new"), line("a", 1, "old"),
      line("a", 3, "arm", "aarch64"),
      line("b", 1, "b"), '{"version":2,"workload":"b"}' }, "\n")
    assert.same({ a = { tile = "new" }, b = { tile = "b" } }, choices_in(text))
  end)

  it("keep a knob of any name and value", function()
    local choices = { a = { n = 3 }, b = { ["é\n"] = 0.1 + 0.2 } }
    for key, own in pairs(choices) do
      records.append(box:path("r.jsonl"), PLACE, { { workload = key, choices = own } })
    end
    assert.same(choices, records.choices({ box:path("r.jsonl") }, PLACE))
  end)

  it("lose only a torn line, wherever it was cut", function()
    local last = line("b", 1, "b")
    for length = 1, #last - 1 do
      assert.same({ a = { tile = "a" } },
        choices_in(line("a", 1, "a") .. "\n" .. last:sub(1, length)))
      records.append(box:path("r.jsonl"), PLACE, { { workload = "c", choices = {} } })
      assert.same({ a = { tile = "a" }, c = {} }, records.choices({ box:path("r.jsonl") }, PLACE))
    end
  end)

  it("lose only a line whose start is zeros", function()
    local text = line("a", 1, "a") .. "\n\0\0\0" .. line("b", 1, "b"):sub(20) .. "\n"
    assert.same({ a = { tile = "a" } }, choices_in(text))
  end)

  it("read the same with a byte-order mark, CRLF, blank lines and zeros", function()
    local text = "\239\187\191" .. line("a", 1, "a") .. " \r\n\r\n\0\0\0" .. line("b", 1, "b")
      .. "\r\n"
    assert.same({ a = { tile = "a" }, b = { tile = "b" } }, choices_in(text))
  end)

  it("name the line that is something else", function()
    assert.error_matches(function() choices_in(line("a", 1, "a") .. "\n<<<<<<< HEAD\n") end,
      "r.jsonl:2: expected a tuning record")
    assert.error_matches(function() choices_in("\255\254{\0") end, "UTF%-16")
    assert.error_matches(function() tvm.autotvm.merge_records({ "absent" }, "x") end,
      "no file 'absent'")
  end)

  it("merge to one line for each workload, and keep those of later versions", function()
    box:write("a.jsonl", line("a", 1, "old") .. '\n{"version":2}\n'
      .. line("a", 1, "arm", "aarch64"))
    box:write("b.jsonl", line("a", 2, "new") .. "\n")
    local status, out = box:tvm("merge", "a.jsonl", "-o", "b.jsonl")
    assert.same({ 0, "wrote 3 records to b.jsonl\n" }, { status, out })
    assert.equal(line("a", 1, "arm", "aarch64") .. "\n" .. line("a", 2, "new")
      .. '\n{"version":2}\n',
      files.read(box:path("b.jsonl")))
  end)

  describe("in a compile", function()
    local MODEL = { inputs = { { "x", { 12, 32 } } }, outputs = { "y" },
      initializers = { w = weight(32, 48) },
      nodes = { { "MatMul", { "x", "w" }, "y" } } }

    local function record(path, tile)
      local kernel
      local tuning = { choices = {}, observe = function(site) kernel = site end }
      knobs.under(tuning, tvm.compile, box:path("m.onnx"))
      for _, knob in ipairs(kernel.knobs) do
        tile = tile or knob.name == "tile" and knob.alternatives[2]
      end
      records.append(path, records.place(tvm.target.create()),
        { { workload = kernel.key, choices = { tile = tile } } })
    end

    local function code(given) return tvm.compile(box:path("m.onnx"), given):get_source() end

    before_each(function() box:write_model("m.onnx", MODEL) end)

    it("are found beside the model, unless it is told otherwise", function()
      local untuned = code()
      record(box:path("tuning.jsonl"))
      assert.not_equal(untuned, code())
      assert.equal(untuned, code({ records = false }))
      assert.equal(code(), code({ records = box:path("tuning.jsonl") }))
    end)

    it("do no harm when they are nonsense", function()
      local untuned = code()
      record(box:path("tuning.jsonl"), "99x99")
      assert.equal(untuned, code())
    end)

    it("reach an export", function()
      local function exported()
        tvm.compile(box:path("m.onnx")):export(box:path("m.c"), { target = "llvm" })
        return files.read(box:path("m.c"))
      end
      local untuned = exported()
      record(box:path("tuning.jsonl"))
      assert.not_equal(untuned, exported())
    end)

    it("are not hidden by the disk cache", function()
      box:write("show.lua",
        'require("tvm").compile("m.onnx") print(package.loaded["tvm.relay"] and "miss" or "hit")')
      local function look_up()
        return require("spec.support.shell").run("cd %s && TVM_CACHE_MB=9 TVM_CACHE_DIR=cache "
          .. "TVM_RECORDS=own.jsonl lua5.4 show.lua", box.folder)
      end
      assert.same({ "miss\n", "hit\n" }, { look_up(), look_up() })
      record(box:path("own.jsonl"))
      assert.same({ "miss\n", "hit\n" }, { look_up(), look_up() })
    end)
  end)
end)
