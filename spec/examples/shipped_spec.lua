-- The examples that ship with the runtime alone, by the commands of their READMEs.

local files = require("tvm.runtime.files")
local lfs = require("lfs")
local nd = require("tvm.runtime.nd")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")

describe("the example #heavy", function()
  local checkout

  -- In a copy of the tree, so that its build folder is the example's own.
  local function follow(readme)
    local commands = { "set -e; unset LD_PRELOAD" }
    for block in files.read(readme):gmatch("```sh\n(.-)```") do commands[#commands + 1] = block end
    return shell.run("cd %s && timeout 600 sh -c %s", checkout, table.concat(commands, "\n"))
  end

  lazy_setup(function()
    checkout = shell.new_folder()
    shell.copy_checkout(checkout)
  end)

  lazy_teardown(function() shell.remove(checkout) end)

  it("that embeds Lua follows the ball, on its own threads", function()
    local output, frames = follow("examples/embedded/README.md"), 0
    for filmed, aimed in output:gmatch("the ball is at (.-); aiming at (.-)\n") do
      assert.are.equal(filmed, aimed)
      frames = frames + 1
    end
    assert.are.equal(5, frames)
    assert.matches("\n0 allocations after the first frame\n[1-9]%d* loops ran", output)
  end)

  it("for LÖVE feeds its fish, and keeps them from the shark", function()
    if not (shipping.has("love") and shipping.has("xvfb-run")) then
      return pending("LÖVE or Xvfb is not installed")
    end
    local output = follow("examples/love/README.md")
    local meals, danger = output:match("200 fish, (%d+) meals, ([%d.]+)%% of the time")
    -- The shark's reach covers 4.4% of the pond, and a meal is about 2.6 seconds away.
    assert.is_true(tonumber(meals) > 400 and tonumber(danger) < 1.5, output)
    assert.is_true(lfs.attributes(checkout .. "/build/shoal.png", "size") > 5000)
    assert.are.equal(960, nd.load(checkout .. "/build/shoal.png"):dim(1))
  end)
end)
