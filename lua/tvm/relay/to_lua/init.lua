-- A module as a Lua program, which returns a table of its functions. Control, closures, data and
-- references are Lua's own, and each operator runs by itself; see support.lua.
--
--   def @f(%r) { if (!%r < 1) { Nil } else { @f(%r) } }
--
--   functions["f"] = function(r_1)
--     local t_2 = r_1.value
--     local t_3 = op("less", { t_2, constants[1] }, {})
--     if t_3:item() then return { tag = "Nil" } else return functions["f"](r_1) end
--   end

local blocks = require("tvm.relay.language.blocks")
local constants = require("tvm.relay.text.constants")
local eager = require("tvm.relay.language.eager")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local print_text = require("tvm.relay.text.print")
local regions = require("tvm.relay.language.regions")
local syntax = require("tvm.relay.language.syntax")

---Lua allows a function 200 locals. Later variables are fields of a table, one for each call.
local MOST_LOCALS = 100

---@class tvm.LuaWriter
---@field lines string[]
---@field preamble string[]
---@field names table<tvm.Node, string>
---@field count integer
---@field depth integer
---@field frame { locals: integer, overflow: string? }
local Writer = {}
Writer.__index = Writer

local function quoted(text) return (("%q"):format(text):gsub("\\\n", "\\n")) end

local function braced(items)
  return #items == 0 and "{}" or "{ " .. table.concat(items, ", ") .. " }"
end

local function literal(value)
  if math.type(value) == "float" and tonumber(tostring(value)) == value then
    return (tostring(value):gsub(",", "."))
  end
  if type(value) == "string" then return quoted(value) end
  if ir.kind(value) then return literal(value.value) end
  if type(value) ~= "table" then return ("%q"):format(value) end
  if #value > 0 then return braced(lists.map(value, literal)) end
  return braced(lists.map(lists.sorted_keys(value), function(key)
    return ("[%s] = %s"):format(quoted(key), literal(value[key]))
  end))
end

function Writer:line(format, ...)
  self.lines[#self.lines + 1] = ("  "):rep(self.depth) .. format:format(...)
end

function Writer:fresh(name)
  self.count = self.count + 1
  return ("%s_%d"):format(name:match("^[A-Za-z_][A-Za-z0-9_]*") or "v", self.count)
end

---@return string name
---@return string declared The same, after `local` if it needs that.
function Writer:declare(var)
  local frame, name = self.frame, self:fresh(var.name)
  frame.locals = frame.locals + 1
  self.names[var] = frame.locals <= MOST_LOCALS and name or frame.overflow .. "." .. name
  return self.names[var], (frame.locals <= MOST_LOCALS and "local " or "") .. self.names[var]
end

---What is made once, ahead of the functions.
function Writer:shared(node, text)
  self.preamble[#self.preamble + 1] = ("shared[%d] = %s"):format(#self.preamble + 1, text)
  self.names[node] = ("shared[%d]"):format(#self.preamble)
  return self.names[node]
end

function Writer:atom(atom)
  local kind = syntax.kind(atom)
  if self.names[atom] then return self.names[atom] end
  if kind == "GlobalVar" then return ("functions[%s]"):format(quoted(atom.symbol)) end
  if kind == "Constructor" then return ("support.constructor(%s)"):format(quoted(atom.symbol)) end
  if kind == "GraphVar" then errors.raise("relay.to_lua: %%%s is not bound", atom.name) end
  local data = atom.data
  local contents = constants.elements(data) and data:reshape({ data.size }):totable()
  return self:shared(atom, ("support.tensor(%s, %s, %s)"):format(
    literal(contents or constants.hexadecimal(data)), literal(data.shape), quoted(data.dtype)))
end

local function is_random_key(statement)
  return statement.kind == "GraphCall" and statement.node.op == "random.key"
end

---The Lua expression for a statement that has no blocks.
function Writer:expression(statement)
  local kind, node = statement.kind, statement.node
  local args = lists.map(statement.args, function(atom) return self:atom(atom) end)
  local constructor = blocks.constructor_of(statement)
  if constructor then args[1] = "tag = " .. quoted(constructor) end
  if constructor or kind == "Tuple" then return braced(args) end
  if kind == "Alias" then return args[1] end
  if kind == "Item" then return ("%s[%d]"):format(args[1], node.index + 1) end
  if kind == "RefCreate" then return ("{ value = %s }"):format(args[1]) end
  if kind == "RefRead" then return args[1] .. ".value" end
  if kind == "RefWrite" then return ("support.write(%s, %s)"):format(args[1], args[2]) end
  if is_random_key(statement) then return "random_key()" end
  if kind == "Sealed" then
    local text = print_text(ir.make("Module", { functions = { main = statement.func } }))
    table.insert(args, 1,
      self:shared(statement.func, ("support.graph(%s, random_key)"):format(quoted(text))))
  elseif kind ~= "Apply" then
    return ("op(%s, %s, %s)"):format(quoted(node.op), braced(args), literal(node.attrs))
  end
  return ("%s(%s)"):format(args[1], table.concat(args, ", ", 2))
end

function Writer:nested(block, target)
  self.depth = self.depth + 1
  self:block(block, target)
  self.depth = self.depth - 1
end

local function variable_count(block)
  local count = #block.params + #block.statements
  for _, statement in ipairs(block.statements) do
    for _, inner in ipairs(statement.kind ~= "Closure" and statement.blocks or {}) do
      count = count + variable_count(inner)
    end
  end
  return count
end

function Writer:func(start, block)
  local outer = self.frame
  self.frame =
    { locals = 0, overflow = variable_count(block) > MOST_LOCALS and self:fresh("more") or nil }
  local is_long = #block.params > MOST_LOCALS
  local params = lists.map(block.params, function(param) return (self:declare(param)) end)
  self:line("%s = function(%s)", start, is_long and "..." or table.concat(params, ", "))
  if self.frame.overflow then self:line("  local %s = {}", self.frame.overflow) end
  for position, param in ipairs(is_long and params or {}) do
    self:line("  %s%s = select(%d, ...)", position <= MOST_LOCALS and "local " or "", param,
      position)
  end
  self:nested(block, "return ")
  self:line("end")
  self.frame = outer
end

---Adds the tests of a pattern, and names its variables after their places in the value.
function Writer:pattern(pattern, path, tests)
  local kind = syntax.kind(pattern)
  if kind == "GraphVar" then self.names[pattern] = path end
  if kind == "GraphVar" or kind == "PatternWildcard" then return tests end
  if kind == "PatternConstructor" then
    tests[#tests + 1] = ("%s.tag == %s"):format(path, quoted(pattern.symbol))
  end
  for position, part in ipairs(pattern.patterns) do
    self:pattern(part, ("%s[%d]"):format(path, position), tests)
  end
  return tests
end

function Writer:choice(statement, target)
  local value = self:atom(statement.args[1])
  for position, block in ipairs(statement.blocks) do
    local tests = block.pattern and self:pattern(block.pattern, value, {})
      or { position == 1 and value .. ":item()" or nil }
    if position > 1 and not block.pattern then
      self:line("else")
    else
      self:line("%sif %s then", position > 1 and "else" or "",
        tests[1] and table.concat(tests, " and ") or "true")
    end
    self:nested(block, target)
  end
  if statement.kind == "Match" then
    self:line(statement.blocks[1] and "else" or "do")
    self:line('  error("no clause matches the value")')
  end
  self:line("end")
end

---@param target string What goes before the result: "return ", or "name = ".
function Writer:block(block, target)
  local tail = blocks.tail(block)
  for _, statement in ipairs(block.statements) do
    local is_choice = statement.kind == "GraphIf" or statement.kind == "Match"
    if statement == tail and is_choice then return self:choice(statement, target) end
    if statement == tail and #statement.blocks == 0 and statement.kind ~= "Match" then
      return self:line("%s%s", target, self:expression(statement))
    end
    local name, declared = self:declare(statement.var)
    if (is_choice or statement.kind == "Closure") and name ~= declared then
      self:line("%s", declared)
    end
    if is_choice then
      self:choice(statement, name .. " = ")
    elseif statement.kind == "Closure" then
      self:func(name, statement.blocks[1])
    else
      self:line("%s = %s", declared, self:expression(statement))
    end
  end
  self:line("%s%s", target, self:atom(block.result))
end

local function runs_alone(statement)
  return eager.can_compute(statement) or is_random_key(statement)
end

---A module as the source of a Lua program, which returns a table of its functions.
---@param module tvm.Module
---@return string source
return function(module)
  graph.check_module("relay.to_lua", module)
  local self = setmetatable({ lines = {}, preamble = {}, names = {}, count = 0, depth = 0 }, Writer)
  local functions = module.functions
  for _, name in ipairs(lists.sorted_keys(functions)) do
    self:line("")
    self:func(("functions[%s]"):format(quoted(name)),
      regions(blocks.of(functions[name]), { leaves = runs_alone }))
  end
  return table.concat(lists.join({
    'local support = require("tvm.relay.to_lua.support")',
    "local op, random_key, functions, shared = support.op, support.key_source(), {}, {}",
  }, self.preamble, self.lines, { "", "return functions", "" }), "\n")
end
