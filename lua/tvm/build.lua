-- tvm.build and tvm.interpret: from tensor expressions, or loops, to something that can be called.

local codegen = require("tvm.codegen")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local target = require("tvm.target")

local build = {}

---@class tvm.BuildOptions
---@field target? tvm.TargetLike This machine by default.
---@field name? string For messages; "kernel" by default.
---@field passes? tvm.Pass[] Run on the lowered loops.
---@field check_bounds? boolean Check each access that is not proved, naming its buffer.
---@field threads? integer By default the runtime's setting at the time of each call.

---Sort out `([schedule,] args, options)`.
---@return tvm.Schedule? schedule
---@return (tvm.TeTensor|tvm.Expr)[] args
---@return tvm.BuildOptions? given
local function read_arguments(caller, schedule, args, given)
  if native.type_of(schedule) ~= "Schedule" then schedule, args, given = nil, schedule, args end
  if type(args) ~= "table" and (schedule or ir.kind(args) ~= "PrimFunc") then
    errors.raise("%s: expected a list of tensors and scalars, like { A, B, C }, got %s", caller,
      errors.describe(args))
  end
  return schedule, args, given
end

---The tensors among the arguments that are computed.
local function outputs_of(caller, args)
  local outputs = {}
  for i, arg in ipairs(args) do
    local kind = ir.kind(arg)
    if kind ~= "TeTensor" and kind ~= "Var" then
      errors.raise("%s: item %d of the arguments must be a te tensor or a variable, not %s", caller,
        i, errors.describe(arg))
    end
    if kind == "TeTensor" and ir.kind(arg.op) ~= "PlaceholderOp" then
      outputs[#outputs + 1] = arg
    end
  end
  if #outputs == 0 then
    errors.raise("%s: no argument is computed; list the outputs too, as in { A, B, C }", caller)
  end
  return outputs
end

---@return tvm.Schedule
---@return boolean is_on_host The target has a GPU, but there is no schedule for it.
local function find_schedule(outputs, machine)
  local on_gpu = machine.gpu and require("tvm.schedule.gpu").automatic(outputs, machine, true)
  if on_gpu then return on_gpu, false end
  return require("tvm.schedule").automatic(outputs, target.host(machine)), machine.gpu ~= nil
end

---@return tvm.Node func
---@return boolean? is_on_host
local function lower(schedule, args, settings, machine)
  if ir.kind(args) == "PrimFunc" then
    local func = pipeline.admit(args:with({ name = settings.name or args.name }))
    return pipeline.add_passes(func, settings.passes)
  end
  local is_on_host
  if not schedule then schedule, is_on_host = find_schedule(outputs_of("build", args), machine) end
  return require("tvm.te").lower(schedule, args,
    { name = settings.name or "kernel", passes = settings.passes }), is_on_host
end

---Compile a kernel, from tensors or from a PrimFunc. Without a schedule, a fast one is found.
---@param schedule tvm.Schedule?
---@param args (tvm.TeTensor|tvm.Expr)[] The inputs, outputs and scalars, in the order of a call.
---@param given? tvm.BuildOptions
---@return tvm.Kernel
---@overload fun(args: (tvm.TeTensor|tvm.Expr)[]|tvm.Node, given?: tvm.BuildOptions): tvm.Kernel
function build.build(schedule, args, given)
  schedule, args, given = read_arguments("build", schedule, args, given)
  local settings = options.check("build", given, {
    target = "any", name = "string", threads = "integer", passes = "table",
    check_bounds = "boolean",
  })
  local function lower_for(machine)
    local func, is_on_host = lower(schedule, args, settings, machine)
    if not settings.check_bounds then return func, is_on_host end
    return require("tvm.tir.transform").InstrumentBoundCheckers()(func), is_on_host
  end
  local is_automatic = not schedule and type(args) == "table"
  if is_automatic then args = table.move(args, 1, #args, 1, {}) end
  local func, is_on_host = lower_for(target.create(settings.target))
  return codegen.kernel(func, { target = settings.target, threads = settings.threads },
    is_automatic and lower_for or nil, is_on_host)
end

---A function that is called like a kernel, but runs in the reference interpreter.
---@param schedule tvm.Schedule? By default the plain one of `te.create_schedule`.
---@param args (tvm.TeTensor|tvm.Expr)[]
---@return fun(...: tvm.NDArray|number|boolean)
---@overload fun(args: (tvm.TeTensor|tvm.Expr)[]|tvm.Node): fun(...: tvm.NDArray|number|boolean)
function build.interpret(schedule, args)
  local te = require("tvm.te")
  schedule, args = read_arguments("interpret", schedule, args)
  local func = ir.kind(args) == "PrimFunc" and pipeline.synchronized(args)
    or te.lower(schedule or te.create_schedule(outputs_of("interpret", args)), args)
  func = pipeline.with_builtin_dtypes(func)
  return function(...) plugin["tir.interpret"](func, ...) end
end

return build
