-- Child processes, against ordinary programs of the system.

local fails = require("spec.support.fails")
local process = require("tvm.process")

local function shell(script, options)
  return process.spawn({ "sh", "-c", script }, options)
end

local function is_running(id)
  local file <close> = io.open("/proc/" .. id .. "/stat")
  local stat = file and file:read("a")
  return stat ~= nil and not stat:find("%) Z")
end

describe("a child process", function()
  it("echoes more than the pipes hold without a deadlock", function()
    local child <close> = process.spawn({ "cat" })
    local bytes = ("0123456789\0\255"):rep(300000)
    child:write(bytes .. "one\n\ntwo")
    assert.is_true(child:read(#bytes) == bytes)
    assert.are.same({ "one", "" }, { child:read_line(), child:read_line() })
    assert.are.same({ nil, "timeout" }, { child:read_line(0.01) })
    child:close_input()
    assert.are.same({ nil, "closed" }, { child:read(4) })
    assert.are.equal("two", child:read(3))
    assert.are.equal(0, child:wait())
  end)

  it("gets its words as they are, and changed variables", function()
    local words = { "sh", "-c", 'echo "$0|$A|${HOME-none}|${PATH:+path}"; exit 3', "a 'b' $c" }
    local child <close> = process.spawn(words, { env = { A = "x y", HOME = false } })
    assert.are.equal("a 'b' $c|x y|none|path", child:read_line())
    assert.are.equal(3, child:wait())
  end)

  it("is an error to start if absent, and to write to if dead", function()
    fails("cannot start 'no-such-program': No such file", process.spawn, { "no-such-program" })
    fails("word 2 must be a string", process.spawn, { "cat", 1 })
    local child <close> = shell("exit 0")
    child:wait()
    fails("cannot write to 'sh': it has ended", child.write, child, "x")
  end)

  it("cannot outlast a limit by not reading, or by never ending a line", function()
    local deaf <close> = process.spawn({ "sleep", "100" })
    assert.are.same({ nil, "timeout" }, { deaf:write(("x"):rep(1 << 20), 0.02) })
    assert.are.same({ nil, "timeout" }, { deaf:wait(0.01) })
    assert.are.equal(-9, deaf:kill())
    local endless <close> = process.spawn({ "cat", "/dev/zero" })
    assert.are.same({ nil, "timeout" }, { endless:read_line(0) })
  end)

  it("ends with its group when it is collected", function()
    local ids = { shell("sleep 100 & echo $$ $!; wait"):read_line():match("(%d+) (%d+)") }
    collectgarbage()
    assert.is_false(is_running(ids[1]))
    for _ = 1, 1000 do
      if is_running(ids[2]) then process.sleep(0.01) end
    end
    assert.is_false(is_running(ids[2]))
  end)

  it("has a read interrupted by Ctrl-C under a guard, once", function()
    local guard <close> = process.catch_interrupt()
    assert.is_false(guard:was_interrupted())
    local child <close> = shell("kill -INT $PPID; cat")
    assert.are.same({ nil, "interrupted" }, { child:read_line() })
    assert.is_true(guard:was_interrupted())
    child:write("on\n")
    assert.are.equal("on", child:read_line())
  end)
end)
