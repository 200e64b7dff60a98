-- No public function crashes or hangs, whatever it is given.

local fails = require("spec.support.fails")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local ROOT = lfs.currentdir()

local function check(seed, calls_each)
  local folder = shell.new_folder()
  finally(function() shell.remove(folder) end)
  local output, status = shell.try("cd %s && ulimit -t 800 && ulimit -v 4000000 && "
    .. 'LUA_PATH_5_4=%s";$LUA_PATH_5_4" lua5.4 %s %s %s || { head -1 last_call; false; }',
    folder, ROOT .. "/?.lua", ROOT .. "/spec/support/wrong_calls.lua", tostring(seed),
    tostring(calls_each))
  assert.are.equal(0, status, output)
  local function_count = output:match("^(%d+) functions, %d+ calls, 0 late\n$")
  assert.is_true((tonumber(function_count) or 0) > 1000, output)
end

describe("every public function survives", function()
  it("10 wrong calls #heavy", function() check(1, 10) end)
  it("200 wrong calls #heavy", function() check(2, 200) end)
  it("3,000 wrong calls #stress", function() check(3, 3000) end)
end)

it("lets only a PassContext become the current one", function()
  local context = tvm.transform.PassContext()
  fails("methods of a PassContext", context.enter, {})
  fails("methods of a PassContext", context.run, { enter = context.enter }, print)
end)
