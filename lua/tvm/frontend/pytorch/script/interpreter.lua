-- Running TorchScript's statements. A loop whose trips are known is unrolled, unless it is long.

local Call = require("tvm.frontend.pytorch.program.call")
local Run = require("tvm.frontend.pytorch.program.run")
local builtins = require("tvm.frontend.pytorch.program.builtins")
local control = require("tvm.frontend.pytorch.program.control")
local errors = require("tvm.runtime.errors")
local expressions = require("tvm.frontend.pytorch.script.expressions")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local values = require("tvm.frontend.pytorch.program.values")

local MOST_TRIPS_UNROLLED = 32
local DEEPEST_CALLS = 60

---One call of a function. Its variables, like an object's attributes, have "." before their names.
---@class tvm.ScriptFrame
---@field run tvm.TorchRun
---@field code tvm.ScriptCode
---@field constants any[]
---@field variables table
---@field place string The path of the module whose method it is.
---@field depth integer
---@field result any
local Frame = {}
Frame.__index = Frame

Frame.evaluate = expressions.evaluate

---The frame from which the model's functions are called.
---@param run tvm.TorchRun
---@param code tvm.ScriptCode
---@return tvm.ScriptFrame
function Frame.outermost(run, code)
  local frame = { run = run, code = code, constants = {}, variables = {}, place = "", depth = 0 }
  return setmetatable(frame, Frame)
end

---@param what string
---@return tvm.TorchCall
function Frame:node(what)
  return Call.within(self.run, self.place == "" and what or self.place .. "/" .. what)
end

function Frame:assign(target, value)
  local kind, heap = target[1], self.run.heap
  if kind == "name" then
    heap:set(self.variables, "." .. target[2], value)
  elseif kind == "field" then
    heap:set(values.expect(self:evaluate(target[2]), "object").fields, "." .. target[3], value)
  elseif kind == "tuple" then
    local items = table.pack(table.unpack(values.items(value)))
    if items.n ~= #target[2] then
      errors.raise("%d values cannot be assigned to %d names", items.n, #target[2])
    end
    for position, part in ipairs(target[2]) do self:assign(part, items[position]) end
  else
    errors.raise("the code assigns to a %s", kind)
  end
end

function Frame:condition(expression)
  return scalars.convert(self:node("if"), self:evaluate(expression), "bool")
end

local STATEMENTS = {}

function Frame:execute(block)
  self.run:count_statement()
  for _, statement in ipairs(block) do
    self.run:count_statement()
    local kind = statement[1]
    if not STATEMENTS[kind] then
      errors.raise("the statement `%s` is not supported",
        kind == "unknown" and statement[2]:sub(1, 80) or kind)
    end
    STATEMENTS[kind](self, statement)
  end
end

function STATEMENTS.pass() end

function STATEMENTS.assign(frame, statement)
  local value = frame:evaluate(statement[3] or statement[2])
  if statement[3] then frame:assign(statement[2], value) end
end

function STATEMENTS.declare(frame, statement)
  if statement[4] then frame:assign({ "name", statement[2] }, frame:evaluate(statement[4])) end
end

function STATEMENTS.delete(frame, statement)
  local target = statement[2]
  if target[1] ~= "index" then return frame:assign(target, nil) end
  builtins["aten::Delete"](frame:node("del"), frame:evaluate(target[2]), frame:evaluate(target[3]))
end

---TorchScript has turned any early return into branches.
STATEMENTS["return"] = function(frame, statement)
  frame.run.heap:set(frame.variables, "result", frame:evaluate(statement[2]))
end

STATEMENTS["if"] = function(frame, statement)
  local condition = frame:condition(statement[2])
  local otherwise = statement.otherwise and statement.otherwise.body or {}
  if type(condition) == "boolean" then
    return frame:execute(condition and statement.body or otherwise)
  end
  control.branch(frame:node("if"), condition, function() frame:execute(statement.body) end,
    function() frame:execute(otherwise) end)
end

function STATEMENTS.with(frame, statement)
  local manager = values.expect(frame:evaluate(statement[2]), "object")
  local methods = manager.class.methods
  local entered = frame:call(methods.__enter__, { manager })
  if statement[3] then frame:assign({ "name", statement[3] }, entered) end
  frame:execute(statement.body)
  frame:call(methods.__exit__, { manager, values.NONE, values.NONE, values.NONE })
end

---Run a loop's body once. The variables that it introduces end with it.
local function run_trip(frame, outer, body)
  body()
  for name in pairs(frame.variables) do
    if not outer[name] then frame.run.heap:set(frame.variables, name, nil) end
  end
end

---@param goes_on fun(): any
---@param is_long fun(trips: integer): boolean Whether to leave the rest to a loop of the graph.
local function run_loop(frame, goes_on, body, is_long)
  local run, outer, trips, may_roll = frame.run, {}, 0, true
  for name in pairs(frame.variables) do outer[name] = true end
  local condition, operators = goes_on(), run.operators
  local function trip()
    run_trip(frame, outer, body)
    return goes_on()
  end
  local function roll() control.loop(frame:node("loop"), condition, trip) end
  while condition == true do
    if may_roll and run.operators > operators and is_long(trips) then
      local ok, changes = pcall(run.heap.try, run.heap, roll)
      if ok then return run.heap:apply(changes) end
      -- Unrolled, it needs to know nothing more about the inputs.
      run.demands.asked, may_roll = {}, false
    end
    condition, trips = trip(), trips + 1
  end
  if condition then roll() end
end

STATEMENTS["while"] = function(frame, statement)
  run_loop(frame, function() return frame:condition(statement[2]) end,
    function() frame:execute(statement.body) end,
    function(trips) return trips >= MOST_TRIPS_UNROLLED end)
end

STATEMENTS["for"] = function(frame, statement)
  local node, count = frame:node("for"), frame:evaluate(statement[3])
  local counter = values.container({ trip = 0 })
  run_loop(frame, function()
    return scalars.combine(node, "less", counter.trip, count)
  end, function()
    frame:assign({ "name", statement[2] }, counter.trip)
    frame:execute(statement.body)
    frame.run.heap:set(counter, "trip", scalars.combine(node, "add", counter.trip, 1))
  end, function() return type(count) ~= "number" or count > MOST_TRIPS_UNROLLED end)
end

---@param func tvm.ScriptFunction
---@param args any[] One that is nil takes its default.
---@param keywords? table<string, any>
---@return any
function Frame:call(func, args, keywords)
  if not func then errors.raise("the code calls a method that is not there") end
  if self.depth >= DEEPEST_CALLS then errors.raise("calls are nested too deeply") end
  local frame = Frame.outermost(self.run, self.code)
  local owner = values.kind(args[1]) == "object" and args[1].fields[values.NAME]
  frame.constants, frame.depth, frame.place = self.constants, self.depth + 1, owner or self.place
  frame.variables = values.container({})
  for position, param in ipairs(func.params) do
    local value = args[position]
    if value == nil then value = (keywords or {})[param.name] end
    if value == nil and param.default then value = frame:evaluate(param.default) end
    if value == nil then errors.raise("%s lacks its argument '%s'", func.name, param.name) end
    frame.variables["." .. param.name] = value
  end
  Run.at(frame:node(func.name).name, frame.execute, frame, func.body)
  if frame.variables.result == nil then return values.NONE end
  return frame.variables.result
end

return Frame
