-- Making a function of graph values: what it takes from outside, and which sizes it reads.
--
-- A function's attributes say what passes and lowering cannot see from its outputs:
--
--   sizes, size_sources   the symbols that it reads during a run, oldest first, and from what
--   free_sizes            of a body: the symbols that it takes from outside
--   has_control           it has a Branch, a Repeat or a Builtin

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local plugin = require("tvm.plugin")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local te = require("tvm.te")

local scope = {}

local NONE = {}

local function add_variables(found, value)
  if type(value) == "table" then
    for _, element in pairs(value) do
      add_variables(found, element)
    end
  elseif type(value) == "userdata" then
    local variables = ir.collect(value, "Var")
    table.move(variables, 1, #variables, #found + 1, found)
  end
  return found
end

---The size symbols in a value of an attribute. Some may be repeated.
---@param value any
---@return tvm.Expr[]
function scope.sizes_in_attribute(value) return add_variables({}, value) end

local by_signature = setmetatable({}, { __mode = "k" })

---The size symbols that a value's type, attributes and bodies mention. Some may be repeated.
---@param value tvm.Value
---@return tvm.Expr[]
function scope.sizes_in(value)
  local known, kind = signature.of(value), ir.kind(value)
  if known then
    if not known.has_open_sizes then return NONE end
    by_signature[known] = by_signature[known] or add_variables({}, { known.attrs, known.type })
    return by_signature[known]
  end
  if kind == "Constant" then return NONE end
  local found = add_variables({}, value.type)
  for _, body in ipairs(graph.bodies(value)) do
    add_variables(found, body.attrs.free_sizes)
  end
  local group = kind == "GraphCall" and value.op --[[@as tvm.Function]]
  for _, member in ipairs(group and graph.order(graph.outputs(group)) or NONE) do
    add_variables(found, scope.sizes_in(member))
  end
  return found
end

---Nodes are numbered as they are made.
---@param node tvm.Node
---@return integer
function scope.serial(node) return plugin["ir.serial"](node) end

---@param variables tvm.Expr[] They are sorted in place, oldest first.
---@return tvm.Expr[]
function scope.by_age(variables)
  table.sort(variables, function(a, b) return scope.serial(a) < scope.serial(b) end)
  return variables
end

---The start of a body.
---@return fun(node: tvm.Node): boolean is_outer Whether a node was made before now.
function scope.open()
  local start = scope.serial(te.var())
  return function(node) return scope.serial(node) < start end
end

local function never(_) return false end

---The attributes of a function with these outputs.
local function survey(outputs, is_outer)
  local own, free, seen, has_control = {}, {}, {}, nil
  local function is_leaf(value) return seen[value] or is_outer(value) end
  local roots = outputs
  while #roots > 0 do
    local order = graph.order(roots, is_leaf)
    roots = {}
    for _, value in ipairs(order) do
      has_control = has_control or graph.is_control(value) or nil
      for _, variable in ipairs(seen[value] and NONE or scope.sizes_in(value)) do
        if not seen[variable] then
          local origin = not is_outer(variable) and variable.origin
          table.insert(origin and own or free, variable)
          roots[#roots + 1] = origin and origin.source or nil
        end
        seen[variable] = true
      end
      seen[value] = true
    end
  end
  local attrs = { has_control = has_control }
  if #own > 0 then attrs.sizes, attrs.size_sources = scope.by_age(own), {} end
  for position, variable in ipairs(own) do
    attrs.size_sources[position] = variable.origin.source
  end
  return attrs, scope.by_age(free)
end

---@param params tvm.Value[] Variables, with distinct names.
---@param body tvm.Value A value, or a tuple of them.
---@param given? { output_names: string[]? }
---@return tvm.Function
function scope.func(params, body, given)
  local func = make.func(params, body, given)
  local attrs = survey(graph.outputs(func), never)
  if not next(attrs) then return func end
  attrs.output_names = func.attrs.output_names
  return func:with({ attrs = attrs })
end

---What a body computes, before its outer values become parameters.
---@class tvm.OpenBody
---@field params tvm.Value[]
---@field outputs tvm.Value[]

---Close the bodies of one node. Constants are not captured: a body holds its own, and folds them.
---@param open_bodies tvm.OpenBody[]
---@param is_outer fun(node: tvm.Node): boolean
---@return tvm.Function[] bodies
---@return tvm.Value[] captures The arguments for their last parameters.
function scope.close(open_bodies, is_outer)
  local function is_captured(value)
    return is_outer(value) and not make.is_constant(value) and not make.is_tuple(value)
  end
  local bodies, captures, capture_params, inner = {}, {}, {}, {}
  for position, open in ipairs(open_bodies) do
    local attrs, free = survey(open.outputs, is_outer)
    local roots = shapes.join(attrs.size_sources or {}, open.outputs)
    local order, args = graph.order(roots, is_captured)
    for _, value in ipairs(order) do
      if not is_captured(value) then
        inner[value] = graph.with_args(value, graph.look_up(args[value], inner))
      elseif not inner[value] then
        inner[value] = make.var_of_type("outer" .. #captures, value.type)
        captures[#captures + 1], capture_params[#captures + 1] = value, inner[value]
      end
    end
    attrs.free_sizes = free
    attrs.size_sources = attrs.sizes and graph.look_up(attrs.size_sources, inner)
    bodies[position] = { body = make.tuple(graph.look_up(open.outputs, inner)), attrs = attrs }
  end
  for position, fields in ipairs(bodies) do
    fields.params = shapes.join(open_bodies[position].params, capture_params)
    bodies[position] = ir.make("Function", fields)
  end
  return bodies, captures
end

return scope
