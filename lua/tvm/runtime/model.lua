-- A compiled model: inputs and outputs by position or by name.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")

local model = {}

---@alias tvm.Tensors table<string, tvm.NDArray>

---The arena and the state of one model; see csrc/lua/model.c. `args` are its inputs and then its
---outputs, and get the outputs that a call makes.
---@class tvm.ModelInstance
---@field ports { inputs: integer[], outputs: integer[], state: integer[] } Among the params.
---@field scales table<string, tvm.Scale>
---@field arena_bytes? integer
---@field call fun(self: tvm.ModelInstance, args: any[])
---@field allocate fun(self: tvm.ModelInstance, args: any[], has_inputs: boolean)
---@field time_steps fun(self: tvm.ModelInstance, args: any[]): (number|false)[]
---@field new_job fun(self: tvm.ModelInstance, args: any[], has_thread: boolean): tvm.NativeJob
---@field caller fun(self: tvm.ModelInstance, general: function): function
---@field runner fun(self: tvm.ModelInstance, general: function): function
---@field seed fun(self: tvm.ModelInstance, seed: integer)
---@field get_seed fun(self: tvm.ModelInstance): integer
---@field reset fun(self: tvm.ModelInstance)
---@field hold_state fun(self: tvm.ModelInstance, is_held: boolean)
---@field copy_state fun(self: tvm.ModelInstance, position: integer): tvm.NDArray?
---@field state_extent fun(self: tvm.ModelInstance, position: integer, axis: integer): integer?
---@field replace_state fun(self: tvm.ModelInstance, tensors: tvm.NDArray[], seed: integer)
---@field save_state fun(self: tvm.ModelInstance): string
---@field restore_state fun(self: tvm.ModelInstance, bytes: string)

---@class tvm.Model
---@field name string
---@field inputs tvm.Param[]
---@field outputs tvm.Param[]
---@field state tvm.Param[] The inputs that it feeds itself.
---@field kernel_count integer Of distinct kernels.
---@field step_count integer
---@field memory { weights: integer, arena: integer? } Bytes; the arena is for the latest shapes.
---@field run fun(self: tvm.Model, inputs: tvm.Tensors, out?: tvm.Tensors): tvm.Tensors
---Run it on inputs by name. Gives new outputs, or `out` filled with no allocation.
---@field on_clone? fun(clone: tvm.Model) Gives a clone what was added to this model.
---@field quantization? tvm.QuantizeReport If it was compiled with `quantize`.
---@field variant? string Which of an export's it runs, as in "avx2".
---@field module? tvm.LoadedModule That export.
---@field executable tvm.Executable
---@field instance tvm.ModelInstance
---@field package is_on_vm boolean
---@field package args any[] Used again, so that a call makes no garbage.
---@field package job? tvm.Job The latest from `start`, which runs on if its caller drops it.
---@overload fun(...: tvm.NDArray): tvm.NDArray, ...
local Model = {}

local NO_INPUTS = {}

local function check_method(self, name) executable.check_method(self, Model, name) end

local function from_lua(self, input, value)
  return input.data and require("tvm.runtime.data").from_lua(self.name, input, value) or value
end

local function to_lua(output, value)
  return output.data and value and require("tvm.runtime.data").to_lua(output, value) or value
end

local function put_inputs(self, inputs, args)
  if inputs == nil then inputs = NO_INPUTS end
  executable.check_names(self.name, "input", self.inputs, inputs)
  for i, input in ipairs(self.inputs) do
    args[i] = inputs[input.name]
    if args[i] == nil and not input.is_optional then
      errors.raise("%s: input '%s' is missing", self.name, input.name)
    end
    args[i] = from_lua(self, input, args[i])
  end
  return args
end

---The VM makes an output that is missing. A table writes one that is listed again to a spare.
local function put_outputs(self, out, args)
  executable.check_names(self.name, "output", self.outputs, out)
  for i, output in ipairs(self.outputs) do
    local tensor = not output.data and out[output.name] or nil
    if tensor == nil and not self.is_on_vm then
      errors.raise("%s: output '%s' is missing", self.name, output.name)
    end
    for earlier = 1, self.is_on_vm and 0 or i - 1 do
      if self.outputs[earlier].name == output.name then tensor = nil end
    end
    args[#self.inputs + i] = tensor
  end
  return args
end

local function take_outputs(self, args, out)
  for i = #self.outputs, 1, -1 do
    out[self.outputs[i].name] = to_lua(self.outputs[i], args[#self.inputs + i])
  end
  return out
end

---Fill `args`, and give the table that the outputs belong in.
local function prepare(self, inputs, out, args)
  put_inputs(self, inputs, args)
  if out == nil and not self.is_on_vm then
    self.instance:allocate(args, true)
  else
    put_outputs(self, out == nil and NO_INPUTS or out, args)
  end
  return out or {}
end

---`model:run` is a C function, which sends here whatever is not a tensor for each name.
local function run_in_general(self, inputs, out)
  check_method(self, "run")
  local args = self.args
  out = prepare(self, inputs, out, args)
  self.instance:call(args)
  take_outputs(self, args, out)
  for i = 1, #self.inputs + #self.outputs do args[i] = nil end
  return out
end

---For the VM, whose last inputs may be optionals that are left out.
local function call_in_general(self, ...)
  local count, most = select("#", ...), #self.inputs
  if count > most or not self.is_on_vm then
    local names = {}
    for i, input in ipairs(self.inputs) do names[i] = input.name end
    errors.raise("%s: takes %d input%s (%s), got %d", self.name, most, most == 1 and "" or "s",
      table.concat(names, ", "), count)
  end
  local args = { ... }
  for i, input in ipairs(self.inputs) do args[i] = from_lua(self, input, args[i]) end
  self.instance:call(args)
  for i, output in ipairs(self.outputs) do args[most + i] = to_lua(output, args[most + i]) end
  return lists.unpack(args, most + 1, most + #self.outputs)
end

---Allocate a table of outputs for `model:run`. Their elements are not initialised.
---@param inputs? tvm.Tensors May be left out if all shapes are fixed.
---@return tvm.Tensors
function Model:new_outputs(inputs)
  check_method(self, "new_outputs")
  local args = inputs ~= nil and put_inputs(self, inputs, {}) or {}
  self.instance:allocate(args, inputs ~= nil)
  return take_outputs(self, args, {})
end

local function new_job(self, inputs, out, has_thread)
  local args = {}
  out = prepare(self, inputs, out, args)
  return require("tvm.runtime.job")(self.instance:new_job(args, has_thread), args, function()
    return take_outputs(self, args, out)
  end)
end

---Run on a thread of the model's own. The tensors must be left alone until the job is done.
---@param inputs tvm.Tensors
---@param out? tvm.Tensors
---@return tvm.Job
function Model:start(inputs, out)
  check_method(self, "start")
  self.job = new_job(self, inputs, out, true)
  return self.job
end

---A run that goes on only within `job:advance`, on the calling thread.
---@param inputs tvm.Tensors
---@param out? tvm.Tensors
---@return tvm.Job
function Model:steps(inputs, out)
  check_method(self, "steps")
  return new_job(self, inputs, out, false)
end

---A model that shares the code and weights, and has an arena of its own. Its state is zeros.
---@return tvm.Model
function Model:clone()
  check_method(self, "clone")
  local clone = model.of(self.executable)
  if self.on_clone then self.on_clone(clone) end
  return clone
end

---Restart the random operators: the runs after equal seeds draw equal numbers.
---@param seed integer A new model or clone has the seed 0.
function Model:seed(seed)
  check_method(self, "seed")
  self.instance:seed(executable.checked_seed(seed))
end

---Forget the state, so that the next run starts from zeros.
function Model:reset()
  check_method(self, "reset")
  self.instance:reset()
end

---A copy of all that one run hands on to the next.
---@param format? "bytes" For a string that carries a version and a checksum.
---@return tvm.ModelState
---@overload fun(self: tvm.Model, format: "bytes"): string
function Model:get_state(format)
  check_method(self, "get_state")
  if format == "bytes" then return self.instance:save_state() --[[@as any]] end
  if format ~= nil then
    errors.raise("get_state: the format must be 'bytes', not %s", errors.describe(format))
  end
  local tensors = {}
  for position, input in ipairs(self.state) do
    tensors[input.name] = self.instance:copy_state(position)
  end
  return { seed = self.instance:get_seed(), tensors = tensors }
end

---Go back to what `get_state` gave. If that does not fit, nothing changes.
---@param state tvm.ModelState|string
function Model:set_state(state)
  check_method(self, "set_state")
  if type(state) == "string" then return self.instance:restore_state(state) end
  local seed, tensors = executable.split_state(self.name, self.state, state)
  local listed = {}
  for position, input in ipairs(self.state) do listed[position] = tensors[input.name] end
  self.instance:replace_state(listed, seed)
end

local function with_state_held(self, action, ...)
  self.instance:hold_state(true)
  local ok, result = pcall(action, ...)
  self.instance:hold_state(false)
  if not ok then error(result, 0) end
  return result
end

---Time `model:run(inputs, out)`, for about a quarter of a second. The state stays as it is.
---@param inputs tvm.Tensors
---@return tvm.Timing
function Model:time(inputs)
  check_method(self, "time")
  return with_state_held(self, require("tvm.runtime.timer").measure, self.run, self, inputs,
    self:new_outputs(inputs))
end

---Time each step. The state stays as it is.
---@param inputs tvm.Tensors
---@return tvm.Profile
function Model:profile(inputs)
  check_method(self, "profile")
  local args = put_inputs(self, inputs, {})
  self.instance:allocate(args, true)
  return with_state_held(self, require("tvm.runtime.profile").measure, self.instance,
    self.executable.step_names, args)
end

---The code of its kernels, as text.
---@param format? tvm.SourceFormat By default "ll", or "c" for that target.
---@return string
function Model:get_source(format)
  check_method(self, "get_source")
  local sources = {}
  for i, part in ipairs(self.is_on_vm and self.executable.tables or { self.executable }) do
    sources[i] = executable.get_source(part, format)
  end
  return table.concat(sources)
end

---Write the model to a file, in the form that the path's extension names.
---@param path string
---@param given? tvm.ExportOptions
function Model:export(path, given)
  check_method(self, "export")
  executable.export(self.executable, path, given, {})
end

---Take the weights of another export of the same network. The state stays, and clones keep theirs.
---@param path string
function Model:load_weights(path)
  require("tvm.runtime.loading").replace_weights(self, "load_weights", path, true)
end

---As `load_weights`, from the contents of such a file.
---@param bytes string
function Model:load_weights_bytes(bytes)
  require("tvm.runtime.loading").replace_weights(self, "load_weights_bytes", bytes, false)
end

local function index(self, key)
  if key ~= "memory" then return Model[key] end
  return { weights = self.executable.summary.weight_bytes, arena = self.instance.arena_bytes }
end

---@param compiled tvm.Executable|tvm.Bytecode
---@return tvm.Model
function model.new(compiled)
  if native.type_of(compiled) == "Bytecode" then
    return model.of(require("tvm.runtime.vm").executable(compiled --[[@as tvm.Bytecode]]))
  end
  if native.type_of(compiled) ~= "Executable" then
    errors.raise("a model is made from an Executable, not %s", errors.describe(compiled))
  end
  return model.of(compiled --[[@as tvm.Executable]])
end

---@param compiled tvm.Executable Or bytecode that is dressed as one.
---@return tvm.Model
function model.of(compiled)
  local is_on_vm, summary, params = type(compiled) == "table", compiled.summary, compiled.params
  local instance = native.new_model(is_on_vm and compiled.bytecode or compiled)
  local self = {
    name = summary.name,
    kernel_count = summary.kernel_count,
    step_count = summary.step_count,
    run = instance:runner(run_in_general),
    executable = compiled,
    instance = instance,
    is_on_vm = is_on_vm,
    args = {},
  }
  local scales = instance.scales
  for _, param in ipairs(params) do
    local own = scales[param.name]
    if own then param.scale, param.zero_point = own.scale, own.zero_point end
  end
  for role, positions in pairs(instance.ports) do
    self[role] = native.list({})
    for i, position in ipairs(positions) do self[role][i] = params[position] end
  end
  local call = is_on_vm and call_in_general or instance:caller(call_in_general)
  return setmetatable(self, { __index = index, __call = call, __tostring = executable.describe })
end

return model
