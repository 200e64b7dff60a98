-- Many threads, small stacks, hosts that close or fork at a bad time, and long runs.

local Host = require("spec.support.hosts")
local fails = require("spec.support.fails")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local RUNNING = { "table", "vm", "program", "sequence", "sized", "kernel", "weights" }
local COMPILING = { "compile_kernel", "compile_script", "compile_model", "compile_file", "export" }
local IMPORTING = lists.sorted_keys(require("spec.reliability.hosted.models"))

local function with(how, uses) return table.move(uses, 1, #uses, #how + 1, how) end

local host

lazy_setup(function() host = Host.new():export():write_models() end)
lazy_teardown(function() host:remove() end)

describe("eight Lua states on eight threads", function()
  it("load and run with 256 KB of stack each", function()
    host:run("together", with({ states = 8, stack = 256, "3" }, RUNNING))
  end)

  it("compile and export #heavy", function()
    host:run("together", with({ states = 8, "1" }, COMPILING))
  end)

  it("import each format #heavy", function()
    host:run("together", with({ states = 8, "1" }, IMPORTING))
  end)

  it("have no data race #stress", function()
    local build = lfs.currentdir() .. "/build/spec-threads"
    shell.run("make -s -j2 -f csrc/build.mk BUILD=build/spec-threads SANITIZE=thread CFLAGS=%s",
      "-O1 -g")
    local watched = Host.new("-fsanitize=thread"):export():write_models()
    finally(function() watched:remove() end)
    -- LLVM is not built for the sanitizer, which so cannot see its atomics. Nor can the sanitizer
    -- work with every layout of addresses that the system may choose.
    local prefix = "TVM_NUM_THREADS=3 TSAN_OPTIONS=ignore_noninstrumented_modules=1 LUA_CPATH_5_4="
      .. shell.quote(build .. "/lib/?.so;;"):gsub("%%", "%%%%") .. " setarch -R"
    watched:run("together", with(with({ states = 8, prefix = prefix, "1" }, RUNNING), COMPILING))
    -- HDF5 is read in a forked child, which would spin on a lock of the sanitizer's own allocator.
    watched:run("together", { states = 8, prefix = prefix, "1", "coreml", "darknet", "mxnet",
      "pytorch", "saved_model", "torchscript" })
    watched:run("leave_jobs", { states = 8, prefix = prefix, "close" })
  end)
end)

it("a formula is checked under a debugger", function() host:run("debugged", {}) end)

describe("with jobs running", function()
  it("a state can be closed", function() host:run("leave_jobs", { states = 4, "close" }) end)

  it("a process can fork", function() host:run("leave_jobs", { "fork", "8" }) end)

  it("a process can fork at any moment #stress", function()
    host:run("leave_jobs", { "fork", "200" })
  end)
end)

describe("a Lua function that a kernel calls", function()
  local behaviour
  tvm.register_func("spec.behaving", function(x) return behaviour(x) end, { override = true })
  local A = te.placeholder({ 3 })
  local kernel = tvm.build({ A, te.compute({ 3 }, function(i)
    return te.call_packed_as("float32", "spec.behaving", A(i))
  end) })

  local function run(action)
    behaviour = action
    local results = nd.empty({ 3 })
    kernel(nd.array({ 1, 2, 3 }), results)
    return results:totable()
  end

  after_each(function() assert.are.same({ -1, -2, -3 }, run(function(x) return -x end)) end)

  it("may raise any value, which comes back as it was", function()
    local raised = {}
    assert.are.equal(raised, select(2, pcall(run, function() error(raised) end)))
  end)

  it("may resume a coroutine, which may compile and run", function()
    local triple = coroutine.wrap(function(x)
      local script = tvm.script("function(x) return 3 * x end")
      while true do x = coroutine.yield(script(x)) end
    end)
    assert.are.same({ 3, 6, 9 }, run(triple))
  end)

  it("may not yield, or call that kernel again", function()
    fails("attempt to yield", coroutine.wrap(run), coroutine.yield)
    fails("running", run, function() return run(math.abs) end)
  end)

  it("may overflow Lua's stack", function()
    local function endless(x) return endless(x) + 1 end
    fails("stack overflow", run, endless)
  end)
end)

describe("memory is flat over", function()
  local MOST_HEAP, MOST_PEAK = 256 << 10, 16 << 20
  -- What is remembered about open sizes fills up, is forgotten, and fills up again.
  local CACHES_OF_SIZES = 10 << 20

  local function check(loop, rounds, most_heap)
    local heap, peak = host:run("endure", { loop, tostring(rounds) }):match("(%S+)\t(%S+)")
    assert.is_true(tonumber(heap) < (most_heap or MOST_HEAP), heap .. " bytes of heap")
    assert.is_true(tonumber(peak) < MOST_PEAK + (most_heap or 0), peak .. " bytes at the peak")
  end

  it("a loop that drops 2 GB of tensors", function() check("large", 128) end)
  it("20,000 runs", function() check("vm", 20000) end)
  it("100 scripts #heavy", function() check("scripts", 100) end)

  for _, loop in ipairs({ "table", "vm", "program" }) do
    it(("a million runs of '%s' #stress"):format(loop), function() check(loop, 1000000) end)
  end
  it("100,000 jobs #stress", function() check("jobs", 100000) end)
  it("100 imports of each format #stress", function() check("imports", 100 * #IMPORTING) end)
  it("10,000 loads #stress", function() check("loads", 10000) end)
  for _, loop in ipairs({ "kernels", "scripts", "models", "files" }) do
    it(("2,000 %s that are compiled and dropped #stress"):format(loop), function()
      check(loop, 2000, loop == "files" and CACHES_OF_SIZES or nil)
    end)
  end
end)
