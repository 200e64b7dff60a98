-- Templates: functions that give a schedule, with knobs in it, for some plain arguments.

local Config = require("tvm.autotvm.config")
local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local records = require("tvm.records")
local target = require("tvm.target")

local template = {}

---@type table<string, function>
local registered = {}
---@type { config: tvm.Config, target: tvm.Target }?
local current

local RESTORES = { __close = function(guard) current = guard.previous end }

---Within a template, the object that defines its knobs and gives their values.
---@return tvm.Config
function template.get_config()
  return (current or errors.raise("autotvm.get_config belongs in a template's function")).config
end

---Within a template, the target.
---@return tvm.Target machine The one that the template is being run for.
function template.get_target()
  return (current or errors.raise("autotvm.get_target belongs in a template's function")).target
end

---@param name string
---@return function make
function template.find(name)
  return registered[name] or errors.raise("there is no template '%s'", tostring(name))
end

---@param name string
---@param args any[]
---@param choices tvm.Choices
---@param machine tvm.Target
---@return tvm.Schedule schedule
---@return tvm.TeTensor[] tensors
---@return tvm.Config config
function template.run(name, args, choices, machine)
  local make = template.find(name)
  local _ <close> = setmetatable({ previous = current }, RESTORES)
  local config = Config.new(choices)
  current = { config = config, target = machine }
  local schedule, tensors = make(table.unpack(args))
  if native.type_of(schedule) ~= "Schedule" or type(tensors) ~= "table" then
    errors.raise("the template '%s' must return a schedule and a list of tensors", name)
  end
  return schedule, tensors, config
end

---@param name string
---@param args any[]
---@param choices tvm.Choices
---@param machine tvm.Target
---@return tvm.Node func
function template.lower(name, args, choices, machine)
  local schedule, tensors = template.run(name, args, choices, machine)
  return require("tvm.te").lower(schedule, tensors, { name = name })
end

local function text_of(value, depth)
  if type(value) == "number" then value = math.tointeger(value) or value end
  if type(value) == "number" or type(value) == "string" or type(value) == "boolean" then
    return ("%q"):format(value)
  elseif type(value) ~= "table" or depth > 4 or next(value) and #value == 0 then
    errors.raise("a template's arguments are numbers, strings, booleans and lists of those, not %s",
      errors.describe(value))
  end
  local parts = {}
  for position = 1, #value do parts[position] = text_of(value[position], depth + 1) end
  return "{" .. table.concat(parts, ", ") .. "}"
end

---@param name string
---@param args any[]
---@return string about As in `matmul{512, 512}`.
---@return string key
function template.describe(name, args)
  local about = name .. text_of(args, 0)
  return about, records.key("template " .. about)
end

---The latest record's choices, or none.
---@param name string
---@param args any[]
---@param given { target: tvm.TargetLike?, threads: integer?, records: tvm.RecordFiles? }
---@return tvm.Choices
function template.recorded(name, args, given)
  local tuning = records.tuning(given.records, target.create(given.target), given.threads)
  local key = select(2, template.describe(name, args))
  return tuning and tuning.choices[key] or {}
end

---@param name string
---@param args any[]
---@param given table As for `recorded`.
---@param choices? tvm.Choices By default the recorded ones.
---@return tvm.Kernel
function template.build(name, args, given, choices)
  choices = choices or template.recorded(name, args, given)
  local schedule, tensors = template.run(name, args, choices, target.create(given.target))
  return require("tvm.build").build(schedule, tensors,
    { name = name, target = given.target, threads = given.threads })
end

---Calling it gives the schedule and tensors that are best for this machine.
---@class tvm.Template
---@field name string
---@overload fun(...: any): tvm.Schedule, tvm.TeTensor[]
local Template = {}
Template.__index = Template

function Template:__call(...)
  local choices = template.recorded(self.name, { ... }, {})
  local schedule, tensors = template.run(self.name, { ... }, choices, target.create())
  return schedule, tensors
end

---Compile it with the choices that are recorded for the target.
---@param args any[]
---@param given? { target: tvm.TargetLike?, threads: integer?, records: tvm.RecordFiles? }
---@return tvm.Kernel
function Template:build(args, given)
  given = options.check("build", given,
    { target = "any", threads = "integer", records = "string|table|boolean" })
  if getmetatable(self) ~= Template or type(args) ~= "table" then
    errors.raise("write template:build({ arguments })")
  end
  return template.build(self.name, args, given)
end

---Name a function that gives a schedule with knobs. A later template of the same name replaces it.
---@param name string
---@param make fun(...: any): tvm.Schedule, tvm.TeTensor[]
---@return tvm.Template
function template.define(name, make)
  if type(name) ~= "string" or type(make) ~= "function" then
    errors.raise("autotvm.template takes a name and a function")
  end
  registered[name] = make
  return setmetatable({ name = name }, Template --[[@as table]])
end

return template
