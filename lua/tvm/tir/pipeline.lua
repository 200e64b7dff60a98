-- Where a build meets the pass infrastructure: the built-in passes run under the current context,
-- and a user's passes run on the lowered function.

local builtin_passes = require("tvm.tir.builtin_passes")
local context = require("tvm.transform.context")
local errors = require("tvm.runtime.errors")
local pass = require("tvm.transform.pass")
local plugin = require("tvm.plugin")

local pipeline = {}

local function is_enabled(info, is_essential)
  if context.current():pass_enabled(info) then return true end
  if is_essential then errors.raise("the pass '%s' cannot be disabled", info.name) end
  return false
end

local function run_builtin(key, func, target)
  local builtin = builtin_passes[key] or { name = key }
  local info = pass.info({ name = builtin.name, opt_level = builtin.opt_level })
  if not is_enabled(info, builtin.is_essential) then return func end
  return context.observe(info, function() return plugin["tir.transform." .. key](func, target) end,
    func)
end

---Call a function of the compiler. The current context sees each loop pass that it runs.
---@param name string
---@param ... any
---@return any
function pipeline.call(name, ...)
  if context.current() == context.default then return plugin[name](...) end
  return plugin["tir.with_pass_runner"](run_builtin, plugin[name], ...)
end

---The function with each GPU kernel formed, and its barriers placed.
---@param func tvm.Node A PrimFunc.
---@return tvm.Node
function pipeline.synchronized(func)
  return plugin["tir.uses_gpu"](func) and run_builtin("thread_sync", func) or func
end

---Check each access that is not proved. An output may overwrite an input only in the loops for
---which lowering showed that it can.
local function made_safe(func)
  func = run_builtin("instrument_bound_checkers", func:with({ in_place = {} }))
  return run_builtin("simplify", run_builtin("specialize", pipeline.synchronized(func)))
end

---Raise if loops that lowering did not make are ill-formed or may race.
---@param what string Starts the message.
---@param func tvm.Node A PrimFunc.
---@param trusted? tvm.Node One whose loops need no proof.
function pipeline.verify(what, func, trusted)
  local fault = plugin["tir.find_scope_fault"](func)
    or plugin["tir.find_race"](plugin["tir.transform.thread_sync"](func), trusted)
    or plugin["tir.find_unsafe_tile"](func)
  if fault then errors.raise("%s is refused: %s", what, fault) end
end

---A user's pass on a function of loops, whose result is verified.
---@param body fun(func: tvm.Node, context: tvm.PassContext): tvm.Node
---@param given? tvm.PassOptions
---@return tvm.Pass
function pipeline.checked_pass(body, given)
  local info = pass.info_for("prim_func_pass", body, given)
  return pass.new(info, "PrimFunc", function(func, current)
    local result = pass.expect(info, "return", "PrimFunc", body(func, current))
    if rawequal(result, func) then return func end
    pipeline.verify(("pass '%s'"):format(info.name), result, func)
    return result
  end)
end

---A function that was loaded, parsed or made by hand, made safe to compile.
---@param func tvm.Node A PrimFunc.
---@return tvm.Node
function pipeline.admit(func)
  pipeline.verify(("the function '%s'"):format(func.name), func)
  return made_safe(func)
end

---Run the context's "tir.add_lower_pass" and then `passes`, and make the result safe to compile.
---@param func tvm.Node A lowered PrimFunc.
---@param passes? tvm.Pass[]
---@return tvm.Node
function pipeline.add_passes(func, passes)
  local added = context.current().config["tir.add_lower_pass"]
  local result = added and pass.sequential(added, { name = "tir.add_lower_pass" })(func) or func
  if passes then result = pass.sequential(passes, { name = "passes" })(result) end
  if rawequal(result, func) then return func end
  return plugin["tir.differ_in_loop_kinds_only"](result, func) and result or made_safe(result)
end

---The function as a back end or the interpreter takes it: with no custom dtype.
---@param func tvm.Node A PrimFunc.
---@return tvm.Node
function pipeline.with_builtin_dtypes(func)
  if not plugin["tir.has_custom_dtype"](func) then return func end
  local lower = require("tvm.datatype.lower")()
  return is_enabled(lower.info, true) and lower(func) or func
end

return pipeline
