-- GPU kernels on the OpenCL and Vulkan devices that are installed, and CUDA's under ptxas.

local fuzzer = require("spec.support.schedule_fuzzer")
local gpu_kernels = require("spec.support.gpu_kernels")
local gpu_layers = require("spec.support.gpu_layers")
local kinds = require("spec.support.formula_kinds")
local tvm = require("tvm")

local te = tvm.te

local function built(func, target) return tvm.build(func, { target = target }) end

for _, target in ipairs({ "opencl", "vulkan" }) do
  describe(("on %s #heavy"):format(target), function()
    for name, define in pairs(gpu_kernels.all) do
      it("a schedule computes " .. name, function()
        gpu_kernels.check(define, function(func) return built(func, target) end)
      end)
    end

    for name, case in pairs(gpu_kernels.scripts) do
      it("a script runs " .. name, function()
        gpu_kernels.check_script(case, function(text)
          return tvm.script(text, { target = target })
        end)
      end)
    end

    for _, layer in ipairs(gpu_layers.all) do
      it("the automatic schedule computes " .. layer.name, function()
        local args = gpu_layers.arguments(layer)
        gpu_layers.check(layer, args, built(args, target))
      end)
    end

    for name, kind in pairs(kinds.all) do
      it(("the automatic schedule computes a %s of any size"):format(name), function()
        math.randomseed(1)
        local open = kinds.arguments(kind, { te.var("m"), te.var("n"), te.var("k") })
        local kernel = built(open, target)
        for _, sizes in ipairs(kind.sizes) do kinds.check(kind, sizes, kernel) end
      end)
    end
  end)
end
