-- From a script's function and the types of its arguments to an outline, with every call inlined.

local outline = require("tvm.script.outline")
local statements = require("tvm.script.statements")
local tensors = require("tvm.script.tensors")
local tir = require("tvm.tir")
local values = require("tvm.script.values")
local variables = require("tvm.script.variables")

local translate = {}

---Calls that call others twice multiply, and the compiler's time with them.
local MOST_CALLS = 5000

---What is learnt of one call, reached by one path, from one translation to the next.
---@class tvm.ScriptSite
---@field shapes table<any, tvm.ScriptShape> By declaration, or by a result's position.
---@field callees table<tvm.Syntax, tvm.ScriptSite>
---@field result_count integer

---@return tvm.ScriptSite
local function new_site() return { shapes = {}, callees = {}, result_count = 0 } end

---A function with several ways out leaves its results in variables.
local function run_with_exits(unit, func)
  local call, cells = unit.call, {}
  local function add_cell() cells[#cells + 1] = variables.cell(unit, #cells + 1, "result") end
  for _ = 1, call.site.result_count do add_cell() end
  function call.give(results)
    while #cells < #results do
      add_cell()
      call.site.result_count, unit.is_stale = #cells, true
    end
    for i, cell in ipairs(cells) do variables.assign(unit, cell, results[i] or values.NIL) end
  end
  if not statements.always_exits(func.body) then call.give({}) end
  call.flags[1] = unit:register("continues", tir.const(true))
  statements.translate(unit, func.body)
  local results = {}
  for i, cell in ipairs(cells) do results[i] = variables.read(unit, cell) end
  return results
end

local function run(unit, func)
  if func.returns_early then return run_with_exits(unit, func) end
  local results = {}
  function unit.call.give(given) results = given end
  statements.translate(unit, func.body)
  return results
end

local function inline(unit, callee, arguments, syntax)
  local caller, func = unit.call, callee.syntax
  if unit.is_running[func] then
    unit:refuse("the function of line %d calls itself, but calls are inlined; write a loop",
      func.line)
  end
  unit.call_count = unit.call_count + 1
  if unit.call_count > MOST_CALLS then
    unit:refuse("the script inlines more than %d calls", MOST_CALLS)
  end
  local sites = caller.site.callees
  sites[syntax] = sites[syntax] or new_site()
  local scope = setmetatable({}, { __index = callee.scope })
  unit.call = { site = sites[syntax], flags = {}, scope = scope }
  unit.is_running[func] = true
  for i, parameter in ipairs(func.parameters) do
    variables.declare(unit, parameter, arguments[i] or values.NIL)
  end
  local results = run(unit, func)
  unit.call, unit.is_running[func] = caller, nil
  return results
end

local function names_in(scope, names)
  for declaration in pairs(scope) do names[declaration.name] = true end
  local outer = getmetatable(scope)
  return outer and names_in(outer.__index, names) or names
end

---@class tvm.ScriptJob
---@field func tvm.Syntax
---@field source_name string
---@field env table<string, any>
---@field arguments tvm.ScriptValue[]
---@field is_read_only? table<tvm.Node, boolean> By buffer.
---@field outputs? tvm.Node[] Buffers to fill with zeros first.

---@param job tvm.ScriptJob
---@return tvm.Outline unit
---@return tvm.ScriptValue[] results
function translate.outline(job)
  local root = new_site()
  while true do
    local unit = outline.new(job.source_name)
    unit.env, unit.is_read_only = job.env, job.is_read_only or {}
    for _, output in ipairs(job.outputs or {}) do tensors.clear(unit, output) end
    unit.call, unit.call_count, unit.is_running, unit.reductions = { site = root }, 0, {}, {}
    function unit.inline(...) return inline(unit, ...) end
    function unit.local_names() return names_in(unit.call.scope, {}) end
    local results = inline(unit, { syntax = job.func, scope = {} }, job.arguments, job.func)
    if not unit.is_stale then return unit, results end
  end
end

return translate
