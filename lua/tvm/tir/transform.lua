-- tvm.tir.transform: the built-in loop passes. Each entry makes a pass on a PrimFunc.

local builtin_passes = require("tvm.tir.builtin_passes")
local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local pass = require("tvm.transform.pass")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")

---@type table<string, fun(...): tvm.Pass>
local transform = { prim_func_pass = pipeline.checked_pass }

local function refuse(name, fault)
  if fault then errors.raise("%s: %s", name, fault) end
end

for key, builtin in pairs(builtin_passes) do
  local name = builtin.name
  transform[name] = function(given)
    local wanted = options.check(name, given, { target = "any" }).target
    local target = require("tvm.target").create(wanted)
    return pass.new(pass.info({ name = name, opt_level = builtin.opt_level }), "PrimFunc",
      function(func)
        refuse(name, plugin["tir.find_scope_fault"](func))
        return plugin["tir.transform." .. key](func, target)
      end)
  end
end

---A pass that calls a function.
---@param body fun(func: tvm.Node): tvm.Node
---@return tvm.Pass
function transform.Apply(body) return transform.prim_func_pass(body, { name = "Apply" }) end

local VERIFIERS =
  { VerifySSA = "verify_ssa", VerifyMemory = "verify_memory", VerifyGPUCode = "verify_gpu_code" }

for name, verify in pairs(VERIFIERS) do
  transform[name] = function(given)
    return pass.new(pass.info({ name = name }), "PrimFunc", function(func)
      refuse(name, select(2, require("tvm.tir.analysis")[verify](func, given)))
      return func
    end)
  end
end

return transform
