-- What the options `state`, `dims` and `realtime` ask of a compiled model. It goes into the model's
-- descriptor, so the runtime does the same for an export; see csrc/runtime/model/.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local plugin = require("tvm.plugin")

local usage = {}

---@class tvm.Usage
---@field state? table<string, string> For each input that is state, the output that feeds it.
---@field shown? table<string, boolean> The outputs among those that the caller also gets.
---@field limits? tvm.Bounds
---@field padded? table<string, boolean> The inputs and outputs whose rows may have padding.
---@field realtime? boolean
---@field scales? table<string, tvm.Scale> By name; those of inputs and outputs are recorded.

---Check that the output can feed the input.
---@param input tvm.Param
---@param output tvm.Param
---@return integer axes A bit for each that a run makes longer, as `past` becomes `length + past`.
function usage.growing_axes(input, output)
  if not input.shape or input.is_sequence or input.is_optional then
    errors.raise("state: input '%s' must be a tensor with a declared shape", input.name)
  elseif output.is_sequence or output.is_optional then
    errors.raise("state: output '%s' must be a tensor", output.name)
  elseif output.dtype and output.dtype ~= input.dtype then
    errors.raise("state: output '%s' is %s, but input '%s' is %s", output.name, output.dtype,
      input.name, input.dtype)
  end
  local axes, shape = 0, output.shape or input.shape --[[@as table]]
  for position, dim in ipairs(input.shape) do
    local after = shape[position]
    if #shape ~= #input.shape or type(dim) == "number" and type(after) == "number" and dim ~= after
    then
      errors.raise("state: output '%s' has shape %s, but input '%s' has shape %s", output.name,
        tostring(shape), input.name, tostring(input.shape))
    end
    for term in tostring(after):gmatch("[^%s()+]+") do
      if term == dim and after ~= dim then axes = axes | 1 << position - 1 end
    end
  end
  return axes
end

local function feedbacks_of(params, input_count, wanted)
  local feedbacks, output_at = {}, {}
  for position = input_count + 1, #params do output_at[params[position].name] = position end
  for position = 1, input_count do
    local name = (wanted.state or {})[params[position].name]
    if name then
      local axes = usage.growing_axes(params[position], params[output_at[name]])
      local is_shown = (wanted.shown or {})[name] or false
      feedbacks[#feedbacks + 1] = { position - 1, output_at[name] - 1, axes, is_shown }
    end
  end
  return feedbacks
end

local function scales_of(params, wanted)
  local rows = {}
  for _, param in ipairs(params) do
    local own = (wanted.scales or {})[param.name]
    rows[#rows + 1] = own and { param.name, own.scale + 0.0, own.zero_point }
  end
  return rows
end

---@param compiled tvm.Executable|tvm.Bytecode Nothing has been made from it yet.
---@param wanted tvm.Usage
function usage.record(compiled, wanted)
  local first, params, input_count
  if native.type_of(compiled) == "Bytecode" then
    ---@cast compiled tvm.Bytecode
    first, params, input_count = compiled.tables[1], compiled.signature, compiled.input_count
  else
    first, params = compiled, compiled.params
    input_count = #params - compiled.summary.output_count
  end
  plugin["codegen.set_usage"](first, wanted.realtime, feedbacks_of(params, input_count, wanted),
    wanted.limits, scales_of(params, wanted))
end

---Raise if a kernel calls code that is not its own, of which nothing is known.
---@param program tvm.Node
function usage.check_realtime(program)
  local function refuse(invoke, callee)
    errors.raise("%s cannot be realtime: '%s' calls the function '%s', which may allocate or lock",
      program.name, invoke.name, callee)
  end
  for _, invoke in ipairs(program.invokes) do
    for _, call in ipairs(ir.collect(invoke.func, "Foreign")) do
      if call.linkage ~= "llvm" then refuse(invoke, call.callee) end
    end
    for _, call in ipairs(ir.collect(invoke.func, "CallPacked")) do
      if call.name ~= "runtime.random_key" then refuse(invoke, call.name) end
    end
  end
end

return usage
