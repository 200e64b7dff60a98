-- tvm.tir.analysis: questions about expressions and functions of loops.

local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")

local analysis = {}

local function verdict(fault) return fault == nil, fault end

---Whether each variable and buffer is used only inside its binding, and never bound again there.
---@param func tvm.Node A PrimFunc.
---@return boolean
---@return string? reason
function analysis.verify_ssa(func) return verdict(plugin["tir.find_scope_fault"](func)) end

---Whether `verify_ssa` holds, each access is proved in range or checked, and no loop can race.
---@param func tvm.Node A PrimFunc.
---@return boolean
---@return string? reason
function analysis.verify_memory(func)
  return verdict(plugin["tir.find_scope_fault"](func) or plugin["tir.find_unproved_access"](func)
    or plugin["tir.find_unsafe_tile"](func)
    or plugin["tir.find_race"](plugin["tir.transform.thread_sync"](func)))
end

---In the order that tir.find_gpu_fault takes them.
local GPU_LIMITS = {
  "max_threads_per_block", "max_shared_memory_per_block", "max_local_memory_per_block",
  "max_vector_bytes", "max_thread_x", "max_thread_y", "max_thread_z",
}

---Whether each GPU kernel keeps within the limits of `target`, or those given in their place.
---@param func tvm.Node A PrimFunc.
---@param given? table<string, integer|tvm.TargetLike> `target`, and limits by their names.
---@return boolean
---@return string? reason
function analysis.verify_gpu_code(func, given)
  local types, limits = { target = "any" }, {}
  for _, name in ipairs(GPU_LIMITS) do types[name] = "integer" end
  local settings = options.check("verify_gpu_code", given, types)
  for position, name in ipairs(GPU_LIMITS) do limits[position] = settings[name] end
  local target = require("tvm.target").create(settings.target)
  return verdict(plugin["tir.find_scope_fault"](func)
    or plugin["tir.find_gpu_fault"](func, target, table.unpack(limits, 1, #GPU_LIMITS)))
end

local function bound_variables(expression)
  local variables, seen = {}, {}
  for _, binding in ipairs(ir.collect(expression, "Bind")) do
    if not seen[binding.var] then table.insert(variables, binding.var) end
    seen[binding.var] = true
  end
  return variables
end

---Whether two expressions are structurally equal, and bind the very same variables.
---@param a tvm.Expr|number
---@param b tvm.Expr|number
---@return boolean
function analysis.expr_deep_equal(a, b)
  if not ir.structural_equal(a, b) then return false end
  local own, other = bound_variables(a), bound_variables(b)
  for position = 1, math.max(#own, #other) do
    if not rawequal(own[position], other[position]) then return false end
  end
  return true
end

return analysis
