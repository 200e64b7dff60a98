-- The runtime alone, built once for all specs, and models for its hosts to load.

local lfs = require("lfs")
local shell = require("spec.support.shell")
local tvm = require("tvm")
local relay = tvm.relay

local shipping = {}

function shipping.has(command) return select(2, shell.try("command -v %s", command)) == 0 end

-- The folder of a build that can find no LLVM. Specs that run at once take turns.
function shipping.build(name, variables)
  local folder = "build/spec-runtime-" .. name
  shell.run("mkdir -p build && LD_PRELOAD= LLVM_CONFIG=/bin/false flock %s make -s -j2 -f "
    .. "rocks/runtime/build.mk OUT=%s " .. variables, folder .. ".lock", folder)
  return lfs.currentdir() .. "/" .. folder
end

-- Gives the sum of its inputs so far, by way of some work that is worth sharing between threads.
function shipping.total(options, is_on_vm, factor)
  options.inputs = { { name = "x", shape = { "n", 256 } }, { name = "sum", shape = { "n", 256 } } }
  options.state = { sum = "next" }
  local identity = tvm.nd.zeros({ 256, 256 })
  for i = 0, 255 do identity:set(i, i, factor or 1) end
  return tvm.compile(function(x, sum)
    local same = relay.nn.dense(x, relay.const(identity))
    if is_on_vm then
      same = relay.branch(relay.greater(relay.sum(x), 0), function() return same end,
        function() return -same end)
    end
    return { y = same + sum, next = sum + same }
  end, options)
end

return shipping
