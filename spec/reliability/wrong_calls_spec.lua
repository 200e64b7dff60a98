-- No public function crashes or hangs, whatever it is given.

local fails = require("spec.support.fails")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local ROOT = lfs.currentdir()

-- Gives the number of functions that were called.
local function check(seed, calls_each, pattern)
  local folder = shell.new_folder()
  finally(function() shell.remove(folder) end)
  local output, status = shell.try("cd %s && ulimit -t 800 && ulimit -v 4000000 && "
    .. "TVM_RECORDS= TVM_CACHE_MB=0 "
    .. 'LUA_PATH_5_4=%s";$LUA_PATH_5_4" lua5.4 %s %s %s %s || { head -1 last_call; false; }',
    folder, ROOT .. "/?.lua", ROOT .. "/spec/support/wrong_calls.lua", tostring(seed),
    tostring(calls_each), pattern or "")
  assert.are.equal(0, status, output)
  return tonumber((assert(output:match("^(%d+) functions, %d+ calls, 0 late\n$"), output)))
end

it("each function of nd survives 300 wrong calls", function()
  assert.is_true(check(1, 300, "^tvm%.nd%.") >= 10)
end)

describe("every public function survives", function()
  it("10 wrong calls #heavy", function() assert.is_true(check(2, 10) > 1000) end)
  it("200 wrong calls #stress", function() assert.is_true(check(3, 200) > 1000) end)
end)

it("leaves a table as it was, when an attribute is made of it", function()
  local context = tvm.transform.PassContext()
  local class = getmetatable(context)
  tvm.topi.operator.attribute(context)
  assert.is_true(rawequal(class, getmetatable(context)))
end)

it("lets only a PassContext become the current one", function()
  local context = tvm.transform.PassContext()
  fails("is a method of a PassContext", context.enter, {})
  fails("is a method of a PassContext", context.run, { enter = context.enter }, print)
end)

describe("the message names the cause", function()
  local relay, x = tvm.relay, tvm.relay.var("x", { shape = { 2 } })

  it("of a method that is called with a dot", function()
    fails("simplify is a method of an Analyzer, not of 1", tvm.arith.Analyzer().simplify, 1)
    fails("is_nothing is a method of an IntSet", tvm.arith.IntSet.nothing().is_nothing)
    fails("lower is a method of a script", tvm.script("function() end").lower)
    fails("dim is a method of a graph value, not of 0: call it with a colon", x.dim, 0)
  end)

  it("of attributes that are no plain values", function()
    local cycle = {}
    cycle.axis = cycle
    fails("an attribute cannot be a function", relay.sum, x, { axis = print })
    fails("sum: the attributes hold themselves", relay.sum, x, cycle)
    fails("concatenate: the attributes must be a table, not 0", relay.concatenate, { x }, 0)
    fails("stack: the attributes must be a table, not 0", tvm.topi.stack,
      { tvm.te.placeholder({ 2 }) }, 0)
  end)

  it("of an argument that is missing", function()
    fails("relay.dims: the sizes must be a table, not nil", relay.dims)
    fails("the path to read must be a string, not nil", relay.parse_file)
  end)
end)
