-- The examples of standalone exports, each by the commands of its README.

local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")

local ROOT = require("lfs").currentdir()

local sandbox
before_each(function()
  sandbox = Sandbox.new()
  shell.run("cd %s && mkdir build && ln -s %s %s .", sandbox.folder, ROOT .. "/examples",
    ROOT .. "/csrc")
end)
after_each(function() sandbox:remove() end)

local function follow(example)
  return manual.follow(sandbox, ("examples/%s/README.md"):format(example))
end

describe("the example", function()
  it("of a plain C program reads a digit, from an object and from source", function()
    assert.matches("That is a 3 .*That is a 3 ", follow("plain-c"))
  end)

  it("#heavy of a microcontroller reads two, has no heap, and is served", function()
    local missing = devices.missing_tool("cortex-m4")
    if missing then return pending(missing .. " is not installed") end
    assert.matches("I see: 7 0\n.*probabilities: float32 { 1, 10 }.*a run takes",
      follow("microcontroller"))
    local symbols = shell.run("arm-none-eabi-nm %s", sandbox:path("build/digits.elf"))
    assert.not_matches("alloc", symbols)
    assert.matches("\n000%x+ [rt] tvm_weights", symbols)
  end)

  it("#heavy of a web page reads what the mouse draws in Chromium", function()
    local missing = devices.missing_command("chromium", "node")
    if missing then return pending(missing .. " is not installed") end
    follow("web")
    assert.are.equal("That is a 7.\nThat is a 0.\nThat is a 2.\n",
      shell.run("timeout 300 node spec/support/draw_in_chromium.mjs %s %s",
        sandbox:path("build/web"), sandbox:path("page.png")))
  end)

  it("#heavy of a browser's GPU reads a digit in Chromium", function()
    local missing = devices.missing_command("chromium", "node")
    if missing then return pending(missing .. " is not installed") end
    follow("webgpu")
    assert.are.equal("That is a 7.\n", shell.run(
      "timeout 300 node spec/support/read_in_chromium.mjs %s", sandbox:path("build/webgpu")))
  end)
end)
