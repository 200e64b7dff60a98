-- From tensor expressions, or a whole Program, to something that can be called.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local kernel = require("tvm.runtime.kernel")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local recipes = require("tvm.recipes")
local target = require("tvm.target")

local build = {}

---@class tvm.BuildOptions
---@field target? tvm.TargetLike This machine by default.
---@field name? string For messages; "kernel" by default.
---@field passes? tvm.Pass[] Run on the lowered loops.
---@field check_bounds? boolean Check each access that is not proved, naming its buffer.
---@field threads? integer By default the runtime's setting at the time of each call.

---An executable that has all but machine code.
---@param program tvm.Node
---@param machine tvm.Target
---@param threads? integer
---@param lender? tvm.Executable It shares its blob, if the program's weights are views of that.
---@return tvm.Executable
function build.plan(program, machine, threads, lender)
  return pipeline.call("codegen.plan", program, machine, threads, lender)
end

---Compile a Program node.
---@param program tvm.Node
---@param given? tvm.BuildOptions The target and the threads.
---@return tvm.Executable
function build.executable(program, given)
  local settings = options.check("executable", given, { target = "any", threads = "integer" })
  local planned = build.plan(program, target.create(settings.target), settings.threads)
  plugin["codegen.load"]({ planned })
  return planned
end

---The Program that calls one function with its own arguments.
local function program_of(func, is_on_host)
  local invoke =
    ir.make("Invoke", { name = "", func = func, args = func.params, is_on_host = is_on_host })
  return ir.make("Program", { name = func.name, params = func.params, invokes = { invoke } })
end

---The buffers that a pass has flattened, so that their strides are in the offsets already.
local function flattened_buffers(func)
  local flattened = {}
  local function note(access)
    if #access.indices ~= #access.buffer.shape then flattened[access.buffer] = true end
  end
  require("tvm.tir").post_order_visit(func, { Load = note, Store = note, AtomicAdd = note })
  return flattened
end

---The same function, for tensors with any outer strides.
local function with_open_strides(func)
  local params, replacements, flattened = func.params, {}, flattened_buffers(func)
  for i, param in ipairs(params) do
    local rank = ir.kind(param) == "Buffer" and #param.shape or 0
    if rank > 0 and #param.strides == 0 and not flattened[param] then
      local strides = { [rank] = 1 }
      for axis = 1, rank - 1 do
        local name = param.name .. "_stride" .. axis - 1
        strides[axis] = ir.make("Var", { name = name, role = "scalar", dtype = "int64" })
      end
      params[i] = param:with({ strides = strides })
      replacements[param] = params[i]
    end
  end
  return ir.substitute(func, replacements):with({ params = params })
end

---Compile a lowered function. Nothing checks its accesses.
---@param func tvm.Node A PrimFunc.
---@param settings tvm.BuildOptions The target and the threads.
---@param lower_for? fun(machine: tvm.Target): tvm.Node Gives the function for another target.
---@param is_on_host? boolean It runs on the processor, though the target has a GPU.
---@return tvm.Kernel
function build.kernel(func, settings, lower_for, is_on_host)
  local function compile(variant)
    return build.executable(program_of(variant, is_on_host), settings)
  end
  local compiled = compile(func)
  recipes.keep(compiled, {
    kind = "kernel",
    target = settings.target,
    plan = function(machine)
      local own = lower_for and lower_for(machine) or func
      return {
        build.plan(program_of(own, is_on_host), machine, settings.threads),
        build.plan(program_of(with_open_strides(own), is_on_host), machine, settings.threads),
      }
    end,
  })
  return kernel.new(compiled, function() return compile(with_open_strides(func)) end)
end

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
  return build.kernel(func, { target = settings.target, threads = settings.threads },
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
  return function(...) plugin["tir.interpret"](func, ...) end
end

return build
