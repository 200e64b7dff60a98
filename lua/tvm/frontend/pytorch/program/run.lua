-- One evaluation of a program: its heap, its limits, and the errors that the program itself raises.

local Heap = require("tvm.frontend.pytorch.program.heap")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local values = require("tvm.frontend.pytorch.program.values")

local MOST_STATEMENTS = 2000000
local MOST_OPERATORS = 200000

---@class tvm.TorchRun
---@field heap tvm.Heap
---@field demands tvm.Demands
---@field supplied table<string, function> The user's translations.
---@field version? integer That of a TorchScript file's operators; nil for torch.export.
---@field failures table For each message, a boolean that says whether the program has raised it.
---@field operators integer How many have been translated.
---@field inputs tvm.Value[] The model's.
---@field initial_data table<tvm.Value, tvm.NDArray> Of each weight.
---@field open_results? tvm.Value[] Those of open shapes that every run of the program computes.
---Nil if the graph cannot keep their checks.
---@field private statements integer
local Run = {}
Run.__index = Run

---@param context tvm.ImportContext
---@param given tvm.ImportOptions
---@return tvm.TorchRun
function Run.new(context, given)
  local self = { heap = Heap.new(), demands = context.demands, supplied = given.operators or {} }
  self.statements, self.operators, self.open_results = 0, 0, not context.is_applied and {} or nil
  setmetatable(self, Run):forget_failures()
  return self
end

local NOT_RAISED = { __index = function() return false end }

function Run:forget_failures() self.failures = setmetatable(values.container({}), NOT_RAISED) end

function Run:count_statement()
  self.statements = self.statements + 1
  if self.statements > MOST_STATEMENTS then
    errors.raise("the model runs more than %d statements as it is imported", MOST_STATEMENTS)
  end
end

function Run:count_operator()
  self.operators = self.operators + 1
  if self.operators > MOST_OPERATORS then
    errors.raise("the model unrolls to more than %d operators", MOST_OPERATORS)
  end
end

---Whether an operator that is called now is checked even if its elements are not used. Within a
---branch or a loop it is not.
---@return boolean
function Run:keeps_checks() return self.open_results ~= nil and self.heap.depth <= 1 end

---The program may use only its shape, which is right only if the operator's checks hold.
---@param value tvm.Value An operator's result.
function Run:note_result(value)
  if not self:keeps_checks() or extents.count(value.shape) < math.huge then return end
  table.insert(self.open_results, value)
end

local Raised = { __tostring = function(self) return "the model raises: " .. self.message end }

---The program's own `raise`. A branch that depends on data catches it.
---@param message string
function Run.raise(_, message) error(setmetatable({ message = message }, Raised)) end

---The message, if an error is the program's own.
---@param failure any
---@return string?
function Run.raised_by_program(failure)
  return getmetatable(failure) == Raised and failure.message or nil
end

---Fail now if the condition is false, or in those runs in which it is.
---@param node tvm.TorchCall
---@param condition any
---@param message string
function Run:require(node, condition, message)
  local has_failed = scalars.apply(node, "logical_not", condition, "bool")
  if has_failed == true then self:raise(message) end
  if has_failed == false then return end
  if self.failures[message] then
    has_failed = scalars.combine(node, "bitwise_or", self.failures[message], has_failed)
  end
  self.heap:set(self.failures, message, has_failed)
end

---@return string[] messages Those that some run may raise.
function Run:possible_failures()
  local possible = {}
  for message, has_failed in pairs(self.failures) do
    possible[message] = type(message) == "string" and has_failed or nil
  end
  return lists.sorted_keys(possible)
end

---A copy of the value, in a graph that fails wherever the program has raised.
---@param node tvm.TorchCall
---@param value tvm.Value
---@return tvm.Value
function Run:checked(node, value)
  for _, message in ipairs(self:possible_failures()) do
    local count = scalars.size(node, scalars.convert(node, self.failures[message], "int64"))
    value = node:call("expect_zero", { value },
      { size = count, message = "the model raises: " .. message })
  end
  return value
end

---Call a function, and put a place before the message of any error but the program's own.
---@param place string
---@param action function
---@param ... any
---@return any
function Run.at(place, action, ...)
  local ok, result = pcall(action, ...)
  if ok then return result end
  if Run.raised_by_program(result) then error(result) end
  local message = errors.message(result)
  errors.raise("%s%s", message:find("^node '") and "" or ("node '%s': "):format(place), message)
end

return Run
