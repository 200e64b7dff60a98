-- Walking and rewriting a graph. Nothing here recurses, so a graph's depth costs no stack.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local transform = require("tvm.transform")

local graph = {}

local NONE = {}

local HAS_BODIES = { Branch = true, Repeat = true }
local IS_CONTROL = { Branch = true, Repeat = true, Builtin = true }

---Whether the VM computes the value, rather than a kernel.
---@param value tvm.Value
---@return boolean
function graph.is_control(value) return IS_CONTROL[ir.kind(value)] or false end

---The functions of a branch or a loop.
---@param value tvm.Value
---@return tvm.Function[]
function graph.bodies(value) return HAS_BODIES[ir.kind(value)] and value.bodies or NONE end

---The values that one is made from.
local function args_of(value)
  local kind = ir.kind(value)
  if kind == "Item" then return { value.tuple } end
  return (kind == "GraphCall" or IS_CONTROL[kind]) and value.args or NONE
end

---The values under `roots`, each once and after its arguments.
---@param roots tvm.Value[]
---@param is_leaf? fun(value: tvm.Value): boolean Says whose arguments are not to be visited.
---@return tvm.Value[] order
---@return table<tvm.Value, tvm.Value[]> args The arguments that were visited.
function graph.order(roots, is_leaf)
  local order, args = {}, {}
  local stack, progress = { roots }, { 0 }
  local owners = {}
  while #stack > 0 do
    local depth = #stack
    progress[depth] = progress[depth] + 1
    local value = stack[depth][progress[depth]]
    if not value then
      order[#order + 1] = owners[depth]
      stack[depth], progress[depth], owners[depth] = nil, nil, nil
    elseif not args[value] then
      args[value] = is_leaf and is_leaf(value) and NONE or args_of(value)
      stack[depth + 1], progress[depth + 1], owners[depth + 1] = args[value], 0, value
    end
  end
  return order, args
end

---@param func tvm.Function
---@return tvm.Value[]
function graph.outputs(func)
  local body = func.body
  return ir.kind(body) == "Tuple" and body.fields or { body }
end

---A function's graph, laid out for a pass.
---@class tvm.Dataflow
---@field order tvm.Value[] Each value after its arguments.
---@field args table<tvm.Value, tvm.Value[]>
---@field users table<tvm.Value, tvm.Value[]> The distinct calls that take each value, in order.
---@field outputs tvm.Value[] What must be kept: the sources of its sizes, and then its outputs.
---@field is_output table<tvm.Value, boolean>
---@field package attrs table The function's, of which each reading makes a copy.
---@field package inner? table<tvm.Function, tvm.Dataflow|false> Those of its bodies.
local Dataflow = {}
Dataflow.__index = Dataflow

---Whether one call takes the value, and nothing else needs it.
---@param value tvm.Value
---@return boolean
function Dataflow:has_one_user(value)
  return #self.users[value] == 1 and not self.is_output[value]
end

---Sizes come first, oldest first, so that each is in the order before all that mention it.
---@param func tvm.Function
---@return tvm.Value[] roots What must be kept: the sources of its sizes, and then its outputs.
function graph.roots(func)
  return shapes.join(func.attrs.size_sources or NONE, graph.outputs(func))
end

---@return tvm.Dataflow
local function lay_out(func)
  local outputs = graph.roots(func)
  local order, args = graph.order(outputs)
  local users, is_output = {}, {}
  for _, value in ipairs(order) do
    users[value] = {}
    for _, arg in ipairs(args[value]) do
      local list = users[arg]
      if not rawequal(list[#list], value) then list[#list + 1] = value end
    end
  end
  for _, output in ipairs(outputs) do
    is_output[output] = true
  end
  local flow = { order = order, args = args, users = users, outputs = outputs }
  flow.is_output, flow.attrs = is_output, func.attrs
  return setmetatable(flow, Dataflow)
end

-- Most passes find nothing to change, and hand the next one the same function.
local latest_flow = setmetatable({}, { __mode = "k" })

local function remember(func, flow)
  latest_flow[next(latest_flow) or func] = nil
  latest_flow[func] = flow
end

local function attrs_of(func) return (latest_flow[func] or func).attrs end

---@param func tvm.Function
---@return tvm.Dataflow flow It is shared: never change it.
function graph.dataflow(func)
  if not latest_flow[func] then remember(func, lay_out(func)) end
  return latest_flow[func]
end

local function are_identical(values, others)
  for position = 1, #values do
    if not rawequal(values[position], others[position]) then return false end
  end
  return #values == #others
end

---The conditions on sizes that a function's operators ask for. A function that has been through a
---pass carries those of its source: a wrong size stays an error when its operator is rewritten.
---@param func tvm.Function
---@param order tvm.Value[] The function's values.
---@return tvm.Node[]
function graph.requirements(func, order)
  local carried = func.attrs.requirements
  if carried then return carried end
  local requirements, seen = {}, {}
  for _, value in ipairs(order) do
    local known = signature.of(value)
    if known and not seen[known] then
      seen[known] = true
      local place = value.name ~= "" and ("node '%s': "):format(value.name) or ""
      for _, requirement in ipairs(known.requirements) do
        local fields = { condition = requirement.condition, message = place .. requirement.message }
        requirements[#requirements + 1] = ir.make("Requirement", fields)
      end
    end
  end
  return requirements
end

---@generic T
---@param values tvm.Value[]
---@param replacements table<tvm.Value, T>
---@return T[]
function graph.look_up(values, replacements)
  local found = {}
  for position, value in ipairs(values) do
    found[position] = replacements[value]
  end
  return found
end

---By identity, which is quick, and all but certain for a value that was only made again.
local function have_same_types(values, others)
  for position, value in ipairs(values) do
    local other = others[position]
    if not (ir.kind(other) and rawequal(value.type, other.type)) then return false end
  end
  return #values == #others
end

---The call with other arguments; the value itself if they are the same, or if it takes none.
---@param call tvm.Value
---@param args tvm.Value[]
---@return tvm.Value
function graph.with_args(call, args)
  local olds = args[1] and args_of(call) or NONE
  for position, old in ipairs(olds) do
    if not rawequal(old, args[position]) then
      if ir.kind(call) == "Item" then return make.item(args[1], call.index) end
      local known = signature.of(call)
      if not known then return call:with({ args = args }) end
      if have_same_types(olds, args) then return make.call_as(known, args, call.name) end
      return make.call(known.op, args, known.attrs, call.name)
    end
  end
  return call
end

---The function with other outputs, of the same types.
---@param func tvm.Function
---@param flow tvm.Dataflow The function's own.
---@param outputs tvm.Value[] In place of `flow.outputs`.
---@return tvm.Function
function graph.with_outputs(func, flow, outputs)
  if attrs_of(func).requirements and are_identical(outputs, flow.outputs) then return func end
  local attrs = func.attrs
  if attrs.sizes then
    attrs.size_sources = shapes.slice(outputs, 1, #attrs.sizes)
    outputs = shapes.slice(outputs, #attrs.sizes + 1)
  end
  attrs.requirements = graph.requirements(func, flow.order)
  local body = ir.kind(func.body) == "Tuple" and make.tuple(outputs) or outputs[1]
  return func:with({ body = body, attrs = attrs })
end

---Rebuild a function, arguments first. `rule` gets each value with its rewritten arguments, and
---returns its replacement, or nothing to keep it.
---@param func tvm.Function
---@param rule fun(value: tvm.Value, args: tvm.Value[], flow: tvm.Dataflow): tvm.Value?
---@return tvm.Function
function graph.rewrite(func, rule)
  local flow = graph.dataflow(func)
  local rewritten = {}
  for _, value in ipairs(flow.order) do
    local args = graph.look_up(flow.args[value], rewritten)
    rewritten[value] = rule(value, args, flow)
      or are_identical(args, flow.args[value]) and value or graph.with_args(value, args)
  end
  return graph.with_outputs(func, flow, graph.look_up(flow.outputs, rewritten))
end

---Transform a function, and then the bodies of its branches and loops, at any depth. Of a
---program, each stretch of tensor code is transformed, and the result is left for inference.
---@param func tvm.Function
---@param change fun(func: tvm.Function): tvm.Function
---@return tvm.Function
function graph.everywhere(func, change)
  if attrs_of(func).is_program then
    return require("tvm.relay.language.each_graph")(func, function(region)
      return graph.everywhere(region, change)
    end)
  end
  func = change(func)
  if not attrs_of(func).has_control then return func end
  local flow = graph.dataflow(func)
  local known, inner = flow.inner or NONE, {}
  local changed = graph.rewrite(func, function(value, args)
    local olds, bodies = graph.bodies(value), {}
    for position, body in ipairs(olds) do
      if known[body] then remember(body, known[body]) end
      bodies[position] = graph.everywhere(body, change)
      inner[bodies[position]] = latest_flow[bodies[position]] or false
    end
    if not are_identical(bodies, olds) then return value:with({ args = args, bodies = bodies }) end
  end)
  if rawequal(changed, func) then remember(func, flow) end
  graph.dataflow(changed).inner = inner
  return changed
end

---Rewrite every value of a function or a module, at any depth.
---@param main any
---@param rule function As for `graph.rewrite`.
---@return any
function graph.rewrite_all(main, rule)
  if ir.kind(main) == "Module" then
    local functions = main.functions
    for name, func in pairs(functions) do functions[name] = graph.rewrite_all(func, rule) end
    return main:with({ functions = functions })
  end
  return graph.everywhere(main, function(func) return graph.rewrite(func, rule) end)
end

---The module with other functions. Its programs are inferred again.
---@param module tvm.Module
---@param functions table<string, tvm.Function>
---@return tvm.Module
function graph.with_functions(module, functions)
  module = module:with({ functions = functions })
  for _, func in pairs(functions) do
    if func.attrs.is_program then return require("tvm.relay.language.infer_module")(module) end
  end
  return module
end

---@param caller string
---@param module any
function graph.check_module(caller, module)
  if ir.kind(module) ~= "Module" then
    errors.raise("%s: expected a relay.module, got %s", caller, ir.kind(module) or type(module))
  end
end

---An optimization of every function of a module, which `opt_level = 0` leaves out.
---@param name string
---@param optimize fun(func: tvm.Function): tvm.Function
---@return tvm.Pass
function graph.pass(name, optimize)
  return transform.function_pass(optimize, { name = name, opt_level = 1 })
end

return graph
