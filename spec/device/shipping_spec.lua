-- Exports for a GPU in the runtime alone, an engine's own Vulkan device, and Vulkan's validation.

local Sandbox = require("spec.support.sandbox")
local drivers = require("spec.support.drivers")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")

local sandbox

before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

drivers.each("an export", function(kind)
  it("needs only tvm.gpu_runtime, and says so to tvm.runtime", function()
    shipping.total({ target = kind }):export(sandbox:path("total.so"))
    sandbox:write("game.lua", [[
      local runtime = require(arg[1])
      local model, x = runtime.load("total.so"), runtime.nd.full({ 3, 256 }, 2)
      model(x)
      print(model(x:to(arg[2])):get(2, 255))]])
    local command = "unset LUA_PATH_5_4 LUA_CPATH_5_4; cd %s && LUA_CPATH=%s lua5.4 game.lua %s %s"
    local modules = shipping.build("lua5.4", "LUA=lua5.4") .. "/?.so"
    assert.are.equal("4.0\n", shell.run(command, sandbox.folder, modules, "tvm.gpu_runtime", kind))
    assert.matches("this runtime is for the CPU alone: require tvm.gpu_runtime",
      (shell.try(command, sandbox.folder, modules, "tvm.runtime", kind)), 1, true)
  end)

  it("shares memory and streams with a C host, and leaks nothing", function()
    tvm.compile(function(x) return x * 2 end,
      { inputs = { { name = "x", shape = { "n" } } }, target = kind }):export(sandbox:path("2.so"))
    shell.run("cc -Icsrc/include spec/device/host.c -L%s -ltvm_device -ltvm_runtime -lm -o %s",
      shipping.build("none", "LUA=none"), sandbox:path("host"))
    assert.are.equal("all is well\n",
      shell.run("cd %s && LD_PRELOAD= ./host %s", sandbox.folder, kind))
  end)
end)

describe("Vulkan #heavy", function()
  local function lacks_tools()
    local devices, reason = tvm.devices("vulkan")
    if #devices == 0 then return reason end
    local _, status = shell.try("test -e /usr/share/vulkan/explicit_layer.d/*khronos_validation* "
      .. "&& echo '#include <vulkan/vulkan.h>' | cc -fsyntax-only -x c -")
    return status ~= 0 and "vulkan-validationlayers or libvulkan-dev is not installed"
  end

  it("runs on an engine's own device, queue and buffer, and leaves nothing there", function()
    if lacks_tools() then return pending(lacks_tools()) end
    shipping.build("none", "LUA=none install PREFIX=" .. shell.quote(sandbox.folder))
    assert.are.equal(0, (sandbox:lua("examples/vulkan-engine/compile.lua")))
    shell.run("cc -std=c11 -Wall -Wextra -Werror examples/vulkan-engine/main.c -o %s "
      .. "$(PKG_CONFIG_PATH=%s pkg-config --cflags --libs tvm-device) -lvulkan",
      sandbox:path("engine"), sandbox:path("lib/pkgconfig"))
    assert.are.equal("frame 1: 256\nframe 2: 1024\nframe 3: 2304\n",
      shell.run("cd %s && " .. drivers.VALIDATING .. "./engine model.so", sandbox.folder))
  end)

  it("draws no word from the validation layer", function()
    if lacks_tools() then return pending(lacks_tools()) end
    local output = shell.run("VK_LOADER_DEBUG=layer " .. drivers.VALIDATING
      .. "lua5.4 spec/support/busted.lua --ignore-lua --run=heavy --filter='on #vulkan' "
      .. "spec/device/kernels_spec.lua spec/device/models_spec.lua")
    assert.matches("VK_LAYER_KHRONOS_validation", output, 1, true)
    assert.matches("%d%d successes / 0 failures / 0 errors", output)
    assert.is_nil(output:match("Validation [EWP][^\n]*"))
  end)

  it("runs as the manual writes it", function()
    if lacks_tools() then return pending(lacks_tools()) end
    manual.check(sandbox, "docs/gpu-runtime.md")
    local build = shipping.build("none", "LUA=none")
    sandbox:write("main.c", manual.example("docs/gpu-runtime.md", "c"))
    shell.run("cc -Icsrc/include %s -L%s -ltvm_device -ltvm_runtime -lm -o %s",
      sandbox:path("main.c"), build, sandbox:path("main"))
    assert.are.equal("2 4 6\n", shell.run("cd %s && ./main", sandbox.folder))
  end)
end)
