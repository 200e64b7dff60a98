-- A template with its arguments and its target: what a tuner works on.

local Space = require("tvm.autotvm.space")
local errors = require("tvm.runtime.errors")
local json = require("tvm.formats.json")
local options = require("tvm.runtime.options")
local records = require("tvm.records")
local target = require("tvm.target")
local template = require("tvm.autotvm.template")

local task = {}

---@class tvm.TemplateTask
---@field about string
---@field name string Of its template.
---@field args any[]
---@field workload tvm.Workload
---@field config_space tvm.Space
---@field ring tvm.Ring
---@field package given table
local Task = {}
Task.__index = Task

---Compile it with some choices; by default the recorded ones.
---@param choices? tvm.Choices
---@return tvm.Kernel
function Task:build(choices) return template.build(self.name, self.args, self.given, choices) end

---What its trials are kept under. Those of other sizes, or of the template before an edit, do not
---count, so it holds the loops of the first point, or why there are none.
---@return string
function Task:trials_key()
  local _, loops = pcall(template.lower, self.name, self.args, {}, self.ring.target)
  return records.key(self.workload.key .. json.encode(self.workload.sizes) .. tostring(loops))
end

---@param value any
---@return boolean
function task.is_task(value) return getmetatable(value) == Task end

---A template with its arguments and target, for a tuner.
---@param named string|tvm.Template
---@param given? { args: any[]?, target: tvm.TargetLike?, threads: integer?, sizes: table? }
---`sizes` gives, by name, the open sizes and the scalars to time it with.
---@return tvm.TemplateTask
function task.create(named, given)
  given = options.check("task.create", given,
    { args = "table", target = "any", threads = "integer", sizes = "table" })
  local name = type(named) == "table" and named.name or named --[[@as string]]
  if type(name) ~= "string" then
    errors.raise("task.create: expected a template or its name, not %s", errors.describe(named))
  end
  local args = given.args or {}
  local ring = { target = target.create(given.target), threads = given.threads }
  local about, key = template.describe(name, args)
  local config = select(3, template.run(name, args, {}, ring.target))
  return setmetatable({
    about = about,
    name = name,
    args = args,
    workload = { key = key, kind = "template", name = name, args = args,
      sizes = { given.sizes or {} } },
    config_space = Space.new(config:knobs()),
    ring = ring,
    given = given,
  }, Task)
end

return task
