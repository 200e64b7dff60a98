-- Our declarations of an API are right if its driver's machine code is the same with the real ones.

local files = require("tvm.runtime.files")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local HEADERS = { cuda = "cuda.h", opencl = "CL/cl.h", vulkan = "vulkan/vulkan.h",
  webgpu = "wgpu.h", hip = "hip/hip_runtime_api.h" }
local COMPILE = "cc -std=c11 -O1 -Werror -fno-strict-aliasing -Icsrc -Icsrc/include "
  .. '-I"${CUDA_HOME:-/usr/local/cuda}/include" -DCL_TARGET_OPENCL_VERSION=120 '
  .. '-I"${WGPU_HEADERS:-/usr/include/webgpu}" -D__HIP_PLATFORM_AMD__ '

describe("the declarations", function()
  for _, api in ipairs({ "cuda", "hip", "opencl", "vulkan", "webgpu" }) do
    it("of " .. api .. " are those of " .. HEADERS[api] .. " #heavy", function()
      local real = ("-include %s -DTVM_DEVICE_%s_API_H "):format(HEADERS[api], api:upper())
      if select(2, shell.try(COMPILE .. real .. "-fsyntax-only -x c /dev/null")) ~= 0 then
        return pending(HEADERS[api] .. " is not installed")
      end
      local folder, count = shell.new_folder(), 0
      finally(function() shell.remove(folder) end)
      for name in lfs.dir("csrc/device/" .. api) do
        if name:find("%.c$") then
          local source = ("csrc/device/%s/%s"):format(api, name)
          shell.run(COMPILE .. "-c %s -o %s", source, folder .. "/ours.o")
          shell.run(COMPILE .. real .. "-c %s -o %s", source, folder .. "/real.o")
          assert(files.read(folder .. "/ours.o") == files.read(folder .. "/real.o"), source)
          count = count + 1
        end
      end
      assert.is_true(count >= 1)
    end)
  end
end)
