-- `tvm.script`: a function of plain Lua loops, compiled for the types of its arguments.

local codegen = require("tvm.codegen")
local methods = require("tvm.runtime.methods")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local resolve = require("tvm.script.resolve")
local returning = require("tvm.runtime.returning")
local signature = require("tvm.script.signature")
local target = require("tvm.target")

local script = {}

---@class tvm.ScriptOptions: tvm.CodeOptions
---@field name? string For messages; "script" by default.
---@field passes? tvm.Pass[] Run on the lowered loops.
---@field env? table<string, any> Constants, by name.

---@class tvm.Script
---@field name string
---@field func tvm.Syntax
---@field env table<string, any>
---@field is_for_gpu boolean
---@field package settings tvm.CodeOptions
---@field package passes? tvm.Pass[]
---@field package kernels table A tree with a level for each argument's type.
---@overload fun(...: tvm.NDArray|number|boolean): ...
local Script = {}
Script.__index = Script

local math_type, select = math.type, select

---The dtype and rank of each tensor that has been seen, which never change.
local tensor_types = setmetatable({}, { __mode = "k" })

local function type_of(argument)
  if native.type_of(argument) ~= "Tensor" then return type(argument) end
  tensor_types[argument] = argument.dtype .. "[" .. argument.ndim .. "]"
  return tensor_types[argument]
end

local function lower(self, ...)
  local func, buffers, results = signature.lower(self, ...)
  return pipeline.add_passes(func, self.passes), buffers, results
end

local function compile(self, ...)
  local func, buffers, results = lower(self, ...)
  local kernel = codegen.kernel(func, self.settings)
  return #results > 0 and returning(kernel, { count = #buffers, list = results }) or kernel
end

---The table that is `count` levels further down the tree of kernels, by the arguments' types.
local function descend(level, count, argument, ...)
  if count == 0 then return level end
  local key = tensor_types[argument] or math_type(argument) or type_of(argument)
  local deeper = level[key]
  if not deeper then
    deeper = {}
    level[key] = deeper
  end
  if count == 1 then return deeper end
  return descend(deeper, count - 1, ...)
end

---The kernel for the dtypes and ranks of these tensors, and for which numbers are integers.
---@param ... tvm.NDArray|number|boolean
---@return tvm.Kernel
function Script:specialize(...)
  local leaf = descend(self.kernels, select("#", ...), ...)
  leaf.kernel = leaf.kernel or compile(self, ...)
  return leaf.kernel
end

---The loops that `specialize` would compile, to print or to interpret.
---@param ... tvm.NDArray|number|boolean
---@return tvm.Node
function Script:lower(...) return (lower(self, ...)) end

methods.guard(Script, "a script", methods.of_class(Script))

function Script:__call(...)
  return (descend(self.kernels, select("#", ...), ...).kernel or self:specialize(...))(...)
end

function Script:__tostring()
  local names = {}
  for i, parameter in ipairs(self.func.parameters) do names[i] = parameter.name end
  return ("script %s(%s)"):format(self.name, table.concat(names, ", "))
end

local function copy_of(constant, copies)
  if type(constant) ~= "table" or constant == math then return constant end
  if not copies[constant] then
    copies[constant] = {}
    for key, value in pairs(constant) do copies[constant][key] = copy_of(value, copies) end
  end
  return copies[constant]
end

---Parse a function. It is compiled when it is first called with each list of types.
---@param text string
---@param given? tvm.ScriptOptions
---@return tvm.Script
function script.new(text, given)
  local settings = options.check("script", given,
    { env = "table", name = "string", target = "any", threads = "integer", passes = "table" })
  local name = settings.name or "script"
  return setmetatable({
    name = name,
    func = resolve.script(text, name),
    env = copy_of(settings.env or {}, {}),
    is_for_gpu = settings.target ~= nil and target.create(settings.target).gpu ~= nil,
    settings = { target = settings.target, threads = settings.threads },
    passes = settings.passes,
    kernels = {},
  }, Script --[[@as metatable]])
end

return script
