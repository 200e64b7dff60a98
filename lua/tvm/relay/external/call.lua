-- Turn the call of a code generator's region into calls of registered functions.
--
--   before:  region(x, w)
--   after:   extern(x, w), with the function that the generator made, or as its patterns lower

local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local generators = require("tvm.relay.external.generators")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local matcher = require("tvm.relay.dataflow_pattern.matcher")
local nd = require("tvm.runtime.nd")
local outline = require("tvm.relay.outline")
local rearrange = require("tvm.relay.rearrange")
local registry = require("tvm.runtime.registry")
local shapes = require("tvm.topi.shapes")
local substitute = require("tvm.relay.substitute")

-- A pattern at a time ---------------------------------------------------------------------------

---The pattern is matched again where its constants can be seen, and on the same values only.
---@param entries tvm.Composite[] Those of the call's name.
local function lower_composite(entries, call)
  local is_own = {}
  local value = outline.inline(call.op, call.args, function(member)
    is_own[member] = true
    return member
  end)
  for _, entry in ipairs(entries) do
    local match = matcher.match(entry.pattern, value, nil, function(found)
      for member in pairs(matcher.members(found)) do
        if ir.kind(member) == "GraphCall" and not is_own[member] then return false end
      end
      return not entry.check or entry.check(value, found)
    end)
    local lowered = match and entry.lower(value, match)
    if lowered then
      substitute.check(entry.name, value, lowered)
      return lowered
    end
  end
  return value
end

local function lower_patterns(name, region, args)
  local entries = {}
  for _, entry in ipairs(generators.get(name).patterns) do
    entries[entry.name] = lists.join(entries[entry.name] or {}, { entry })
  end
  return outline.inline(region, args, function(call)
    local callee = outline.callee(call)
    local named = callee and entries[callee.attrs.Composite]
    if not named then
      errors.raise("the code generator '%s' has no pattern for %s", name,
        callee and callee.attrs.Composite or call.op)
    end
    return lower_composite(named --[=[@as tvm.Composite[] ]=], call)
  end)
end

-- A region at a time ----------------------------------------------------------------------------

---A step writes one tensor, so the results of one dtype lie in it end to end. After it come the
---extents of all the results.
local function adapter(run, input_count, results)
  local forms =
    lists.map(results, function(own) return { rank = #own.shape, dtype = own.dtype } end)
  return function(...)
    local given = { ... }
    local tensors, whole = shapes.slice(given, 1, input_count), given[input_count + 1]
    local at, start = input_count + 2, 0 ---@type integer, number
    for _, form in ipairs(forms) do
      local shape = shapes.slice(given, at, at + form.rank - 1)
      if form.dtype == whole.dtype then
        local stop = start + extents.count(shape)
        tensors[#tensors + 1], start = whole:slice(0, start, stop):reshape(shape), stop
      else
        tensors[#tensors + 1] = nd.empty(shape, { dtype = form.dtype })
      end
      at = at + form.rank
    end
    run(table.unpack(tensors))
  end
end

---The region that each registered function computes.
local compiled = {}

---Weights are arguments, so equal regions share their code, and its name says what it computes.
local function callee_for(name, region)
  local callee = ("codegen.%s.%016x"):format(name, ir.structural_hash(region))
  while compiled[callee] do
    if ir.structural_equal(compiled[callee], region, { map_free_vars = true }) then
      return callee
    end
    callee = callee .. "_"
  end
  local run = generators.get(name).compile(region)
  if type(run) ~= "function" and not (getmetatable(run) or {}).__call then
    errors.raise("the code generator '%s' must compile a region to a function, not %s", name,
      errors.describe(run))
  end
  registry.register_func(callee, adapter(run, #region.params, graph.outputs(region)))
  compiled[callee] = region
  return callee
end

local function call_compiled(name, call, args)
  local results, sizes, all_extents, starts = graph.outputs(call.op), {}, {}, {}
  for position, result in ipairs(results) do
    starts[position] = sizes[result.dtype] or 0
    sizes[result.dtype] = starts[position] + shapes.product(result.shape)
    all_extents = lists.join(all_extents, result.shape)
  end
  local callee, wholes, items = callee_for(name, call.op), {}, {}
  for position, result in ipairs(results) do
    local dtype, shape = result.dtype, result.shape
    local attrs =
      { callee = callee, shape = { sizes[dtype] }, dtype = dtype, constants = all_extents }
    wholes[dtype] = wholes[dtype] or make.call("extern", args, attrs, call.name)
    local range = { axis = 0, begin = starts[position], length = shapes.product(shape) }
    items[position] = rearrange.reshape(make.call("narrow", { wholes[dtype] }, range), shape)
  end
  return #items > 1 and make.tuple(items) or items[1]
end

---@param call tvm.Value Of a function with the attribute `Compiler`.
---@param args tvm.Value[] In place of its own.
---@return tvm.Value
return function(call, args)
  local name = call.op.attrs.Compiler
  if generators.get(name).compile then return call_compiled(name, call, args) end
  return lower_patterns(name, call.op --[[@as tvm.Function]], args)
end
