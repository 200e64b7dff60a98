-- Bytecode and its VM, dressed as the executable and the instance that a model expects.
--
-- A VM takes one list, of the inputs and then the outputs, and leaves the outputs in it. There a
-- sequence is a list of tensors, and an optional with no value is nil.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")

local vm = {}

---Instructions and the tables that they run; see csrc/lua/vm.c.
---@class tvm.Bytecode
---@field tables tvm.Executable[]
---@field signature tvm.Param[] The inputs, and then the outputs.
---@field input_count integer
---@field new_instance fun(self: tvm.Bytecode): tvm.Vm

---@class tvm.Vm
---@field arena_bytes integer
---@field call fun(self: tvm.Vm, args: any[])
---@field seed fun(self: tvm.Vm, seed: integer)
---@field get_seed fun(self: tvm.Vm): integer
---@field allocate fun(self: tvm.Vm, args: any[])
---@field time_steps fun(self: tvm.Vm, args: any[]): (number|false)[]

---@class tvm.VmInstance
---@field machine tvm.Vm
---@field params tvm.Param[]
---@field input_count integer
---@field name string
local Instance = {}

function Instance:call(args) self.machine:call(args) end

function Instance:seed(seed) self.machine:seed(seed) end

function Instance:get_seed() return self.machine:get_seed() end

---A VM's tables always do.
function Instance.keep_layout(_) end

function Instance:time_steps(args) return self.machine:time_steps(args) end

function Instance:new_outputs(inputs)
  self.machine:allocate(inputs)
  return table.unpack(inputs, self.input_count + 1, #self.params)
end

function Instance:model_caller()
  return function(_, ...)
    if select("#", ...) > self.input_count then
      errors.raise("%s: takes %d input%s, got %d", self.name, self.input_count,
        self.input_count == 1 and "" or "s", select("#", ...))
    end
    local args = { ... }
    self.machine:call(args)
    return table.unpack(args, self.input_count + 1, #self.params)
  end
end

local function has_only(values, is_name)
  if type(values) ~= "table" then return false end
  for key in pairs(values) do
    if not is_name[key] then return false end
  end
  return true
end

local NO_INPUTS = {}

---@param refuse function Raises the error for a call with a wrong or missing name.
function Instance:model_runner(refuse)
  local params, input_count, is_input, is_output = self.params, self.input_count, {}, {}
  for i, param in ipairs(params) do
    (i <= input_count and is_input or is_output)[param.name] = true
  end
  -- The list is used again, so that a call makes no garbage. It alone holds a new output at first.
  local args = {}
  return function(model, inputs, out)
    if inputs == nil then inputs = NO_INPUTS end
    if out == nil then out = {} end
    if type(model) ~= "table" or not rawequal(model.instance, self) then return refuse(model) end
    if not (has_only(inputs, is_input) and has_only(out, is_output)) then
      return refuse(model, inputs, out)
    end
    for i, param in ipairs(params) do
      args[i] = (i <= input_count and inputs or out)[param.name]
      if i <= input_count and args[i] == nil and not param.is_optional then
        return refuse(model, inputs, out)
      end
    end
    self.machine:call(args)
    for i = 1, #params do
      if i > input_count then out[params[i].name] = args[i] end
      args[i] = nil
    end
    return out
  end
end

local function index(self, key)
  if key ~= "arena_bytes" then return Instance[key] end
  local bytes = self.machine.arena_bytes
  return bytes > 0 and bytes or nil
end

local function summarize(tables, output_count)
  local summary = { name = tables[1].summary.name, output_count = output_count }
  local step_names = native.list({})
  for _, part in ipairs(tables) do
    for _, key in ipairs({ "weight_bytes", "step_count", "kernel_count" }) do
      summary[key] = (summary[key] or 0) + part.summary[key]
    end
    for _, name in ipairs(part.step_names) do step_names[#step_names + 1] = name end
  end
  return summary, step_names
end

---@param bytecode tvm.Bytecode
---@return tvm.Executable
function vm.executable(bytecode)
  local params, input_count = bytecode.signature, bytecode.input_count
  local summary, step_names = summarize(bytecode.tables, #params - input_count)
  return {
    params = params,
    summary = summary,
    step_names = step_names,
    tables = bytecode.tables,
    new_instance = function()
      local fields = { machine = bytecode:new_instance(), name = summary.name }
      fields.params, fields.input_count = params, input_count
      return setmetatable(fields, { __index = index })
    end,
  }
end

return vm
