-- From loops to machine code: a Program becomes an executable, and a PrimFunc a kernel.

local ir = require("tvm.ir")
local kernel = require("tvm.runtime.kernel")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")
local recipes = require("tvm.recipes")
local target = require("tvm.target")

local codegen = {}

---@class tvm.CodeOptions
---@field target? tvm.TargetLike This machine by default.
---@field threads? integer By default the runtime's setting at the time of each call.

---An executable that has all but machine code.
---@param program tvm.Node
---@param machine tvm.Target
---@param threads? integer
---@param lender? tvm.Executable It shares its blob, if the program's weights are views of that.
---@return tvm.Executable
function codegen.plan(program, machine, threads, lender)
  return pipeline.call("codegen.plan", program, machine, threads, lender)
end

---Compile a Program node.
---@param program tvm.Node
---@param given? tvm.CodeOptions
---@return tvm.Executable
function codegen.executable(program, given)
  local settings = options.check("executable", given, { target = "any", threads = "integer" })
  local planned = codegen.plan(program, target.create(settings.target), settings.threads)
  plugin["codegen.load"]({ planned })
  return planned
end

---The Program that calls one function with its own arguments.
local function program_of(func, is_on_host)
  func = pipeline.with_builtin_dtypes(func)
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
---@param settings tvm.CodeOptions
---@param lower_for? fun(machine: tvm.Target): tvm.Node Gives the function for another target.
---@param is_on_host? boolean It runs on the processor, though the target has a GPU.
---@return tvm.Kernel
function codegen.kernel(func, settings, lower_for, is_on_host)
  local function compile(variant)
    return codegen.executable(program_of(variant, is_on_host), settings)
  end
  local compiled = compile(func)
  recipes.keep(compiled, {
    kind = "kernel",
    target = settings.target,
    plan = function(machine)
      local own = lower_for and lower_for(machine) or func
      return {
        codegen.plan(program_of(own, is_on_host), machine, settings.threads),
        codegen.plan(program_of(with_open_strides(own), is_on_host), machine, settings.threads),
      }
    end,
  })
  return kernel.new(compiled, function() return compile(with_open_strides(func)) end)
end

return codegen
