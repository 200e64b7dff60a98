-- Running a program on the graph values of a model's inputs, for the outputs that are wanted.

local Call = require("tvm.frontend.pytorch.program.call")
local Run = require("tvm.frontend.pytorch.program.run")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")
local with_state = require("tvm.frontend.pytorch.program.state")

local evaluate = {}

local LONGEST_NAME, MOST_PARTS = 1000, 100000

---The name of the whole result, from which those of its parts are made.
evaluate.RESULT = "output"

---"output_0" for an item of a tuple, and "scores" for a key or a field.
---@param whole string
---@param part any
---@return string
function evaluate.part_name(whole, part)
  if whole == evaluate.RESULT and type(part) == "string" then return part end
  return ("%s_%s"):format(whole, part)
end

---What a call gives: the names of its outputs in order, and those and any other values by name.
---@class tvm.TorchOutcome
---@field names string[]
---@field named table<string, any>
---@field parts? integer How many values and containers have been met.

---The tensors and numbers in a value, as outputs.
---@param value any
---@param name? string
---@param outcome? tvm.TorchOutcome
---@return tvm.TorchOutcome
function evaluate.flatten(value, name, outcome)
  name, outcome = name or evaluate.RESULT, outcome or { names = {}, named = {} }
  outcome.parts = (outcome.parts or 0) + 1
  if #name > LONGEST_NAME or outcome.parts > MOST_PARTS then
    errors.raise("the result is nested too deeply, or has more than %d parts", MOST_PARTS)
  end
  if values.kind(value) == "dict" then
    for _, entry in ipairs(value.items) do
      evaluate.flatten(entry.items[2], evaluate.part_name(name, entry.items[1]), outcome)
    end
  elseif values.has_items(value) then
    for position, item in ipairs(values.items(value)) do
      local part = (value.names or {})[position] or position - 1
      evaluate.flatten(item, evaluate.part_name(name, part), outcome)
    end
  elseif value ~= values.NONE then
    if outcome.named[name] ~= nil then errors.raise("two outputs are called '%s'", name) end
    outcome.names[#outcome.names + 1], outcome.named[name] = name, value
  end
  return outcome
end

local function chosen_names(outcome, wanted)
  local names, is_listed = {}, {}
  for _, name in ipairs(wanted) do
    local stands_for_all = name == evaluate.RESULT and outcome.named[name] == nil
    for _, own in ipairs(stands_for_all and outcome.names or { name }) do
      if outcome.named[own] == nil then
        errors.raise("the model has no tensor '%s'; its outputs are: %s", own,
          table.concat(outcome.names, ", "))
      end
      if not is_listed[own] then names[#names + 1], is_listed[own] = own, true end
    end
  end
  if #names == 0 then errors.raise("the model returns no tensor") end
  return names
end

local function graph_value(node, name, value)
  if values.kind(value) == "tensor" then return tensors.read(value) end
  if scalars.dtype(value) then return scalars.value(node, value) end
  errors.raise("the output '%s' is %s, not a tensor or a number", name, values.kind(value))
end

---The `evaluate` of a tvm.ModelFile.
---@param model tvm.ModelFile
---@param given tvm.ImportOptions
---@param load fun(node: tvm.TorchCall, bound: table<string, tvm.Value>): fun(): tvm.TorchOutcome
---Makes the module from its weights, and gives the function that calls it.
---@return function
function evaluate.with(model, given, load)
  return function(bound, wanted, context)
    local run, names = Run.new(context, given), nil
    local node = Call.within(run, "forward")
    run.inputs = lists.map(model.inputs, function(input) return bound[input.name] end)
    run.initial_data = {}
    for _, weight in ipairs(model.initializers) do
      run.initial_data[bound[weight.name]] = weight.data
    end
    local function call_module()
      local forward = load(node, bound)
      return with_state(node, function()
        run:forget_failures()
        local outcome = forward()
        names = chosen_names(outcome, wanted)
        return lists.map(names, function(name)
          return run:checked(node, graph_value(node, name, outcome.named[name]))
        end)
      end)
    end
    local ok, results, state = pcall(call_module)
    if not ok then errors.raise("%s", errors.message(results)) end
    return results, names, state, run.open_results or {}
  end
end

return evaluate
