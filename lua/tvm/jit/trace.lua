-- Trace a Lua function: call it once on graph variables, and make a module of what it returns.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local numbers = require("tvm.relay.numbers")
local relay = require("tvm.relay")
local tree = require("tvm.runtime.tree")
local watch = require("tvm.jit.watch")

local trace = {
  ---Its first element says whether a function is being traced. The dispatchers read it.
  state = { false },
}

local IS_STATIC = { ["nil"] = true, boolean = true, string = true }

---The variables of the traces that are over.
local is_expired = setmetatable({}, { __mode = "k" })

---In the current trace, the tensor that each variable stands for, and the set of tensors that
---operators have computed with at once.
local tensor_of, is_computed_with = {}, {}

---@param value any
---@return boolean
function trace.is_value(value) return select(2, native.type_of(value)) == "GraphValue" end

---@param a any An operand of an operator that computes at once.
---@param b? any
function trace.note_captured(a, b)
  if next(tensor_of) then is_computed_with[a], is_computed_with[b or a] = true, true end
end

---Whether the traced function has reached the tensor behind a variable by another way too.
---@param variable tvm.Value
---@param result tvm.Value
---@return boolean
function trace.is_also_captured(variable, result)
  local tensor = tensor_of[variable]
  if not tensor or is_computed_with[tensor] then return tensor ~= nil end
  for _, value in ipairs((graph.order({ result }))) do
    if ir.kind(value) == "Constant" and rawequal(value.data, tensor) then return true end
  end
  return false
end

---Call a function as part of a trace: the jitted functions that it calls join in.
---@param func function
---@param ... any
---@return any ...
function trace.within(func, ...)
  local was_tracing = trace.state[1]
  local _ <close> = setmetatable({}, { __close = function() trace.state[1] = was_tracing end })
  trace.state[1] = true
  return watch(func, ...)
end

---Raise if values come from a trace that is over, or from any variable but those allowed.
---@param values tvm.Value[]
---@param is_allowed? table<tvm.Value, boolean>
function trace.check_sources(values, is_allowed)
  for _, value in ipairs((graph.order(values))) do
    if is_expired[value] then
      errors.raise("tvm.jit: a traced value has outlived its call: it was computed from '%s' and "
        .. "kept in an outer variable or table. Return it instead, which gives a tensor",
          value.name)
    elseif is_allowed and ir.kind(value) == "GraphVar" and not is_allowed[value] then
      errors.raise("tvm.jit: the function uses the graph variable '%s', which is not an argument",
        value.name)
    end
  end
end

---Gives each name once, with a number after it from then on.
local function namer()
  local is_taken = {}
  return function(name)
    local unique, count = name, 1
    while is_taken[unique] do unique, count = ("%s_%d"):format(name, count + 1), count + 1 end
    is_taken[unique] = true
    return unique
  end
end

---@param leaf any
---@param path string
---@return { shape: integer[], dtype: string }? type Nil if the leaf is a constant of the trace.
function trace.type_of(leaf, path)
  if IS_STATIC[type(leaf)] then return nil end
  if type(leaf) == "number" then
    return { shape = {}, dtype = math.type(leaf) == "integer" and "int64" or "float64" }
  end
  if nd.is_tensor(leaf) then return { shape = leaf.shape, dtype = leaf.dtype } end
  errors.raise("tvm.jit: '%s' is %s; pass tensors, numbers, booleans, strings and tables of them",
    path, errors.describe(leaf))
end

local function variables_for(args, name_of)
  local traced, variables, tensors, unique = { n = args.n }, {}, {}, namer()
  for position = 1, args.n do
    traced[position] = tree.map("tvm.jit", args[position], name_of(position), function(leaf, path)
      local leaf_type = trace.type_of(leaf, path)
      if not leaf_type then return leaf end
      local variable = make.var(unique(path), leaf_type)
      variables[#variables + 1], tensors[variable] = variable, nd.is_tensor(leaf) and leaf or nil
      return type(leaf) == "number" and numbers.mark(variable) or variable
    end)
  end
  return traced, variables, tensors
end

---@class tvm.Trace
---@field module tvm.Module
---@field results table The results, with n for output n and -n for `constants[n]`.
---@field constants any[]
---@field is_flat boolean The results are just the outputs.

local function outputs_of(results)
  local found = { results = {}, constants = {}, is_flat = true }
  local outputs, names, unique, constant_count = {}, {}, namer(), 0
  local function place(leaf, path)
    if nd.is_tensor(leaf) or trace.is_value(leaf) then
      outputs[#outputs + 1] = make.lifted(leaf)
      names[#outputs] = unique(path)
      return #outputs
    elseif not IS_STATIC[type(leaf)] and type(leaf) ~= "number" then
      errors.raise("tvm.jit: the function returns %s as '%s'", errors.describe(leaf), path)
    end
    constant_count = constant_count + 1
    found.constants[constant_count] = leaf
    return -constant_count
  end
  for position = 1, results.n do
    local result = results[position]
    local is_named = results.n == 1 and type(result) == "table" and #result == 0
    local name = is_named and "" or ("output%d"):format(position - 1)
    found.results[position] = tree.map("tvm.jit", result, name, place)
    found.is_flat = found.is_flat and found.results[position] == position
  end
  if #outputs == 0 then errors.raise("tvm.jit: the function returns no tensor") end
  return found, outputs, names
end

---The module's inputs are the tensors and numbers of the arguments, in key order.
---@param func function
---@param args table From `table.pack`.
---@param name_of fun(position: integer): string
---@return tvm.Trace
function trace.run(func, args, name_of)
  local traced, variables, tensors = variables_for(args, name_of)
  local is_own, outer_tensors, outer_uses = {}, tensor_of, is_computed_with
  tensor_of, is_computed_with = tensors, {}
  for _, variable in ipairs(variables) do is_own[variable] = true end
  local _ <close> = setmetatable({}, {
    __close = function()
      tensor_of, is_computed_with = outer_tensors, outer_uses
      for variable in pairs(is_own) do is_expired[variable] = true end
    end,
  })
  local results = table.pack(trace.within(func, table.unpack(traced, 1, args.n)))
  local found, outputs, names = outputs_of(results)
  trace.check_sources(outputs, is_own)
  local main = relay.func(variables, relay.tuple(outputs), { output_names = names })
  found.module = relay.module({ main = main })
  return found
end

return trace
