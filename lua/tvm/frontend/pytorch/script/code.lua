-- The classes and functions under code/ in a TorchScript archive. A file is parsed on first use.

local errors = require("tvm.runtime.errors")
local parse = require("tvm.frontend.pytorch.script.grammar")

---@class tvm.ScriptFunction
---@field kind "function"
---@field name string
---@field params { name: string, type: table?, default: table? }[]
---@field returns? table
---@field body table[]

---@class tvm.ScriptClass
---@field kind "class"
---@field name string
---@field base? string "Module", "NamedTuple", "Enum" and so on.
---@field methods table<string, tvm.ScriptFunction>
---@field fields string[] In order.
---@field types table<string, table> Of the fields.
---@field constants table<string, table> The expression of each.

---@class tvm.ScriptCode
---@field private archive tvm.TorchArchive
---@field private modules table<string, table>
local Code = {}
Code.__index = Code

---@param archive tvm.TorchArchive
---@return tvm.ScriptCode
function Code.new(archive) return setmetatable({ archive = archive, modules = {} }, Code) end

local function as_function(statement)
  local _, name, params, returns = table.unpack(statement)
  return {
    kind = "function",
    name = name,
    params = params,
    returns = returns,
    body = statement.body,
  }
end

local function as_class(statement)
  local class = { kind = "class", name = statement[2], base = statement[3] }
  class.methods, class.fields, class.types, class.constants = {}, {}, {}, {}
  for _, member in ipairs(statement.body) do
    local kind, name = member[1], member[2]
    if kind == "def" then
      class.methods[name] = as_function(member)
    elseif kind == "declare" then
      class.fields[#class.fields + 1], class.types[name] = name, member[3]
      class.constants[name] = member[4]
    elseif kind == "assign" and name[1] == "name" then
      class.constants[name[2]] = member[3]
    end
  end
  return class
end

local DEFINITIONS = { def = as_function, class = as_class }

local function read_module(source, path)
  local ok, statements = pcall(parse, source)
  if not ok then errors.raise("%s: %s", path, errors.message(statements)) end
  local members = {}
  for _, statement in ipairs(statements) do
    local define = DEFINITIONS[statement[1]]
    if define then members[statement[2]] = define(statement) end
  end
  return members
end

---@param qualified string Such as "__torch__.torch.nn.functional.relu".
---@return tvm.ScriptClass|tvm.ScriptFunction|nil
function Code:find(qualified)
  local module, name = qualified:match("^(.*)%.([^.]*)$")
  local path = module and ("code/%s.py"):format(module:gsub("%.", "/"))
  local source = self.archive.entries[path]
  if not source then return nil end
  self.modules[path] = self.modules[path] or read_module(source, path)
  return self.modules[path][name]
end

---"a.b.c" for that expression, and nil for any but names and fields.
---@param expression? table
---@return string?
function Code.dotted(expression)
  if not expression then return nil end
  local kind = expression[1]
  if kind == "name" then return expression[2] end
  local owner = kind == "field" and Code.dotted(expression[2])
  return owner and owner .. "." .. expression[3] or nil
end

---"Tuple" and the expressions of its items, for the type Tuple[Tensor, int].
---@param annotation? table
---@return string? name
---@return table[] arguments
function Code.split_type(annotation)
  if not annotation or annotation[1] ~= "index" then return Code.dotted(annotation), {} end
  local inner = annotation[3]
  return Code.dotted(annotation[2]), inner[1] == "tuple" and inner[2] or { inner }
end

---The operator that a callee names: "aten::add" for `torch.add`, "prim::max" for `ops.prim.max`.
---@param callee table
---@return string?
function Code.operator_of(callee)
  local dotted = Code.dotted(callee) or ""
  local domain, name = dotted:match("^ops%.([^.]+)%.([^.]+)$")
  if domain then return domain .. "::" .. name end
  name = dotted:match("^torch%.([^.]+)$")
  return name and "aten::" .. name
end

return Code
