local tvm = require("tvm")
local p = require("spec.support.programs")

local nd, runtime = tvm.nd, tvm.runtime

local function output_of(command)
  local pipe = assert(io.popen(command .. " 2>&1"))
  local text = pipe:read("a")
  pipe:close()
  return text
end

describe("the thread pool", function()
  local checker

  setup(function()
    checker = os.tmpname()
    -- A preloaded sanitizer would fail the C compiler for its own leaks.
    assert(os.execute("LD_PRELOAD= cc -std=c11 -D_GNU_SOURCE -pthread -Icsrc -Icsrc/include"
      .. " spec/support/threads_check.c csrc/runtime/threads.c csrc/runtime/platform.c"
      .. " csrc/runtime/error.c -o " .. checker))
  end)

  teardown(function() os.remove(checker) end)

  it("runs each task once, while two callers compete for it", function()
    assert.is_true(os.execute(checker .. " rivals"))
  end)

  it("wakes its workers, whenever they fell asleep", function()
    assert.is_true(os.execute(checker .. " waking"))
  end)

  it("uses no processor while it is idle", function()
    assert.is_true(os.execute(checker .. " idle"))
  end)

  it("works on both sides of a fork", function()
    assert.is_true(os.execute(checker .. " fork"))
  end)
end)

describe("the number of threads", function()
  local before

  before_each(function() before = runtime.get_threads() end)
  after_each(function() runtime.set_threads(before) end)

  it("is set and read back", function()
    runtime.set_threads(6 / 2)
    assert.are.equal(3, runtime.get_threads())
  end)

  it("must be a sensible integer", function()
    assert.error_matches(function() runtime.set_threads(0) end, "from 1 to 256, got 0")
    assert.error_matches(function() runtime.set_threads(1e6) end, "from 1 to 256")
    assert.error_matches(function() runtime.set_threads("2") end, "must be an integer")
    assert.are.equal(before, runtime.get_threads())
  end)

  it("starts from TVM_NUM_THREADS", function()
    local script = [[ lua5.4 -e 'print(require("tvm.runtime").get_threads())']]
    assert.are.equal("7\n", output_of("TVM_NUM_THREADS=7" .. script))
    assert.matches("TVM_NUM_THREADS must be a whole", output_of("TVM_NUM_THREADS=two" .. script))
    assert.matches("TVM_NUM_THREADS must be from 1", output_of("TVM_NUM_THREADS=0" .. script))
  end)

  -- Each task reverses its row through a buffer of its own, which is too large for the stack.
  local function reversal(wrap, options)
    local rows, columns = p.size("rows"), p.size("columns")
    local X, Y = p.buffer("x", { rows, columns }), p.buffer("y", { rows, columns })
    local row = p.buffer("row", { columns })
    local loop = p.loop("parallel", rows, function(i)
      return p.allocate(row, p.seq({
        p.loop("serial", columns, function(j) return p.store(row, { j }, p.load(X, i, j)) end),
        p.loop("serial", columns, function(j)
          return p.store(Y, { i, j }, p.load(row, columns - 1 - j))
        end),
      }))
    end)
    return p.model_of({ X, Y }, wrap(loop), options)
  end

  local function check_reversal(model, rows, columns)
    local x = nd.random({ rows, columns }, { seed = rows })
    local expected = {}
    for i, row in ipairs(x:totable()) do
      expected[i] = {}
      for j = 1, columns do expected[i][j] = row[columns + 1 - j] end
    end
    assert.is_true(nd.array(expected):tobytes() == model(x):tobytes())
  end

  for name, wrap in pairs({
    ["an outermost parallel loop"] = function(loop) return loop end,
    ["an inner one"] = function(loop) return p.loop("serial", 2, function() return loop end) end,
  }) do
    it("does not change the results of " .. name, function()
      local model = reversal(wrap)
      for _, threads in ipairs({ 1, 2, 5, 3 }) do
        runtime.set_threads(threads)
        check_reversal(model, 101, 500 * threads)
        check_reversal(model, 3, 7)
      end
      check_reversal(reversal(wrap, { threads = 4 }), 64, 2000)
    end)
  end
end)
