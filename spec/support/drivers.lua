-- Specs that run once for each GPU driver that this machine has.

local busted = require("busted")
local tvm = require("tvm")

local drivers = { KINDS = { "opencl", "vulkan", "cuda", "rocm", "webgpu" } }

-- What turns on Vulkan's validation layer in a child process. It reports on standard output.
drivers.VALIDATING = "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation "
  .. "VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT "

-- Describes `body(kind)`, tagged with the kind and as heavy. No driver loads until it runs.
function drivers.on(kind, subject, body)
  busted.describe(("%s on #%s #heavy"):format(subject, kind), function()
    local devices, reason = tvm.devices(kind)
    if #devices == 0 then return busted.pending(reason) end
    body(kind)
  end)
end

function drivers.each(subject, body)
  for _, kind in ipairs(drivers.KINDS) do drivers.on(kind, subject, body) end
end

return drivers
