-- The check against overflowing the stack, in hosts that are less plain than the interpreter.

local probe = require("spec.support.probe")
local shell = require("spec.support.shell")
local tvm = require("tvm")

describe("the check of depth", function()
  it("lets the compiler work on a fiber", function()
    local n = tvm.te.var("n")
    assert.are.equal(1, probe.call_on_fiber(tvm.arith.simplify, (n + 1) - n))
  end)

  -- The sanitizers, which run the quick specs, need /proc themselves.
  it("needs no /proc #heavy", function()
    local WITHOUT_PROC = "unshare --map-root-user --mount sh -c "
      .. [['mount -t tmpfs none /proc && exec "$@"' sh ]]
    if select(2, shell.try(WITHOUT_PROC .. "lua5.4 -e 'require(\"tvm\")'")) ~= 0 then
      return pending("Lua cannot be run in a mount namespace here")
    end
    local output = shell.run(WITHOUT_PROC .. "lua5.4 -e %s", [[
      local tvm = require("tvm")
      local x = tvm.te.var("x", { dtype = "float32" })
      print(tvm.te.compute({ 4 }, function() return x + x end, { name = "twice" }))
      for _ = 1, 300000 do x = x + 1 end
      print(pcall(tvm.arith.simplify, x))
    ]])
    assert.matches("^twice: float32%[4%]\nfalse\t.*nested too deeply", output)
  end)
end)
