-- Random pipelines of te computes, with data. They draw on math.random, so a seed repeats one.
-- Every value is an integer that its dtype holds exactly, so no order of summing changes a result.

local choices = require("spec.support.choices")
local nd = require("tvm.runtime.nd")
local te = require("tvm.te")
local tvm = require("tvm")

local chance, pick, shuffled = choices.chance, choices.pick, choices.shuffled
local random = math.random

local SIZES = { 0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 7, 8, 9, 11, 13, 16, 17, 19, 37, 70, 150 }
local MOST_ELEMENTS, MOST_AXES = 2000, 4
-- The integer dtypes wrap, which is exact in any order.
local DTYPES = { "float32", "float32", "float32", "float64", "float16", "int32", "int32", "int64",
  "int16", "int8", "uint8", "bfloat16", "uint16", "uint32", "uint64" }
local LARGEST_INPUT, LARGEST_STORED = 4, 20

local function map(list, fn)
  local results = {}
  for i, item in ipairs(list) do results[i] = fn(item) end
  return results
end

-- A dimension is { extent = what te sees, size = its value in this run }.
local function extents_of(dims) return map(dims, function(dim) return dim.extent end) end

local function sizes_of(dims) return map(dims, function(dim) return dim.size end) end

local function count_of(dims)
  local count = 1
  for _, dim in ipairs(dims) do count = count * math.max(dim.size, 1) end
  return count
end

local function derived(dim, fn) return { extent = fn(dim.extent), size = fn(dim.size) } end

local function add_argument(case, argument, value)
  table.insert(case.args, argument)
  table.insert(case.inputs, value)
end

local function new_dim(case)
  local size = pick(SIZES)
  if chance(0.6) then return { extent = size, size = size } end
  local extent = te.var("n" .. #case.args)
  add_argument(case, extent, size)
  return { extent = extent, size = size }
end

local function new_input(case, dims, dtype, low, high)
  local tensor = te.placeholder(extents_of(dims), { name = "in" .. #case.args, dtype = dtype })
  local data, values = nd.empty(sizes_of(dims), { dtype = dtype }), {}
  for i = 1, count_of(dims) do
    values[i] = random(low or (dtype:find("uint") and 0 or -LARGEST_INPUT), high or LARGEST_INPUT)
    if dtype == "bool" then values[i] = values[i] > 0 end
  end
  if #data:tobytes() > 0 then data:copyfrom(values) end
  add_argument(case, tensor, data)
  return { tensor = tensor, dims = dims }
end

-- A stage is { case, dims, reduce_dims, conditions }. Its formula is made of functions of `at`,
-- which maps each of those dimensions to its axis.
local function new_axis(stage, dim)
  local axis = { extent = dim.extent, size = dim.size, like = dim.like or dim }
  table.insert(stage.dims, axis)
  return axis
end

local function new_reduce_axis(stage, dim, begin)
  local name = "k" .. #stage.reduce_dims
  local axis = { extent = dim.extent, size = dim.size, like = dim.like or dim }
  axis.var = te.reduce_axis({ begin, dim.extent + begin }, { name = name })
  table.insert(stage.reduce_dims, axis)
  return axis.var - begin
end

local function padded(stage, dim, index)
  table.insert(stage.conditions, function(at)
    return te.all(index(at):ge(0), index(at):lt(dim.extent))
  end)
  return index
end

local function resampled(extent_of, index_of)
  return function(stage, dim)
    local axis = new_axis(stage, derived(dim, extent_of))
    return function(at) return index_of(at[axis], dim.extent) end
  end
end

local function same(stage, dim)
  local axis = new_axis(stage, dim)
  return function(at) return at[axis] end
end

local function reduced(stage, dim)
  local index = new_reduce_axis(stage, dim, pick({ 0, 0, 0, 2, -1 }))
  return function() return index end
end

-- Each gives the stage some axes, and returns the index that they make on one axis of its source.
local VIEWS = {
  same, same, same, same, same, same, reduced, reduced, reduced,
  resampled(function(n) return n end, function(i, n) return n - 1 - i end),
  resampled(function(n) return (n + 1) // 2 end, function(i) return i * 2 end),
  resampled(function(n) return n // 3 end, function(i) return i * 3 + 1 end),
  resampled(function(n) return n * 2 end, function(i) return i // 2 end),
  resampled(function(n) return n * 2 end, function(i, n) return (i + 3) % n end),
  resampled(function(n) return n end, function(i, n) return te.min(te.max(i - 2, 1), n - 1) end),
  function(stage, dim)
    local axis, before = new_axis(stage, derived(dim, function(n) return n + 3 end)), random(0, 3)
    return padded(stage, dim, function(at) return at[axis] - before end)
  end,
  function(stage, dim)
    local stride, width = random(2), random(2, 3)
    local axis = new_axis(stage, derived(dim, function(n) return (n + stride - 1) // stride end))
    local tap = new_reduce_axis(stage, { extent = width, size = width }, 0)
    return padded(stage, dim, function(at) return at[axis] * stride + tap - 1 end)
  end,
  function(stage, dim)
    local axis = new_axis(stage, derived(dim, function(n) return n // 2 end))
    local tap = new_reduce_axis(stage, { extent = 2, size = 2 }, 0)
    return function(at) return at[axis] * 2 + tap end
  end,
  function(stage, dim)
    local row = new_axis(stage, derived(dim, function(n) return n // 3 end))
    local column = new_axis(stage, { extent = 3, size = 3 })
    return function(at) return at[row] * 3 + at[column] end
  end,
  function(stage, dim)
    local axis, outside = new_axis(stage, new_dim(stage.case)), dim.size == 0 and 1 or random(0, 1)
    local indices = new_input(stage.case, { axis }, pick({ "int32", "int64", "int8" }), -outside,
      math.min(dim.size - 1 + outside, 127)).tensor
    local function index(at) return indices(at[axis]) end
    return outside > 0 and padded(stage, dim, index) or index
  end,
}

local function view_axes(stage, dims)
  local indices = {}
  while #indices < #dims do
    local dim, inner = dims[#indices + 1], dims[#indices + 2]
    if inner and chance(0.1) then
      local flat = new_axis(stage,
        { extent = dim.extent * inner.extent, size = dim.size * inner.size })
      table.insert(indices, function(at) return at[flat] // inner.extent end)
      table.insert(indices, function(at) return at[flat] % inner.extent end)
    else
      table.insert(indices, pick(VIEWS)(stage, dim))
    end
  end
  return indices
end

local function read(source, indices, conditions, dtype)
  local fill = random(0, 2)
  return function(at)
    local function evaluate(fn) return fn(at) end
    local value = source.tensor(table.unpack(map(indices, evaluate))):astype(dtype)
    if #conditions == 0 then return value end
    return te.if_then_else(te.all(table.unpack(map(conditions, evaluate))), value, fill)
  end
end

-- Reads any tensor along some of `axes`: directly where the extents agree, else with padding.
local function read_along(source, axes, dtype)
  local view = { conditions = {} }
  local indices = map(source.dims, function(dim)
    for _, axis in ipairs(shuffled(axes)) do
      if axis.like == (dim.like or dim) and chance(0.8) then
        return function(at) return axis.var and axis.var - axis.var.min or at[axis] end
      end
    end
    local axis, offset = #axes > 0 and pick(axes), random(-1, 1)
    return padded(view, dim, function(at)
      return te.convert(axis and (axis.var or at[axis]) + offset or offset)
    end)
  end)
  return read(source, indices, view.conditions, dtype)
end

local COMBINATIONS = {
  function(a, b) return a + b end,
  function(a, b) return a - b end,
  function(a, b) return a * b end,
  function(a, b) return a * b end,
  te.max,
  function(a, b) return te.if_then_else(a:lt(b), a + 1, b) end,
  function(a, b) return te.min(a, b) * 2 + a end,
}

-- Joins a term with an earlier tensor, a new input, a scalar or an index.
local function combined(case, term, axes, dtype)
  local kind = random(8)
  local other
  if kind <= 3 then
    other = read_along(pick(case.tensors), axes, dtype)
  elseif kind <= 6 then
    local dims = { table.unpack(shuffled(axes), 1, random(0, math.min(#axes, 3))) }
    other = read_along(new_input(case, dims, dtype), axes, dtype)
  elseif kind == 7 or #axes == 0 then
    local scalar = te.var("x" .. #case.args, { dtype = dtype })
    add_argument(case, scalar, random(0, 3))
    other = function() return scalar end
  else
    local axis = pick(axes)
    other = function(at) return ((axis.var or at[axis]) % 5):astype(dtype) end
  end
  local combine = pick(COMBINATIONS)
  return function(at) return combine(term(at), other(at)) end
end

-- Each reduces { position, value }.
local PAIRED_REDUCERS = {
  te.argmin, te.argmax,
  te.comm_reducer(function(a, b) return a[1] + b[1], te.max(a[2], b[2]) end,
    function(_, dtype) return 0, te.min_value(dtype) end),
}

local function reduction(stage, term, dtype)
  local all_axes = { table.unpack(stage.dims) }
  table.move(stage.reduce_dims, 1, #stage.reduce_dims, #all_axes + 1, all_axes)
  if chance(0.6) then term = combined(stage.case, term, all_axes, dtype) end
  -- A 16-bit float has too few bits for a sum.
  local reducer = not dtype:find("float16") and chance(0.75) and te.sum or pick({ te.min, te.max })
  local paired = chance(0.2) and pick(PAIRED_REDUCERS)
  local axes = map(shuffled(stage.reduce_dims), function(dim) return dim.var end)
  local is_filtered = chance(0.1)
  return function(at)
    local where = is_filtered and (axes[1] % 3):ne(1) or nil
    if not paired then return reducer(term(at), { axis = axes, where = where }) end
    local position, value = paired({ axes[#axes], term(at) }, { axis = axes, where = where })
    stage.position = te.min(position, LARGEST_STORED) % LARGEST_STORED
    return value
  end, paired or reducer ~= te.sum
end

local function limited(term)
  return function(at)
    local value = term(at)
    local low = value.dtype:find("uint") and 0 or -LARGEST_STORED
    return te.max(te.min(value, LARGEST_STORED), low)
  end
end

local function dtype_after(source)
  return source.tensor.dtype ~= "bool" and chance(0.75) and source.tensor.dtype or pick(DTYPES)
end

-- Each maker of an operation returns its dimensions and its results, or nil if they do not suit.
local function new_stage(case, source, is_last)
  local stage = { case = case, dims = {}, reduce_dims = {}, conditions = {} }
  local dtype = dtype_after(source)
  local term = read(source, view_axes(stage, source.dims), stage.conditions, dtype)
  if #stage.dims < 3 and chance(0.3) then new_axis(stage, new_dim(case)) end
  if chance(0.3) then stage.dims = shuffled(stage.dims) end
  local work = count_of(stage.dims) * count_of(stage.reduce_dims)
  if #stage.dims > MOST_AXES or work > MOST_ELEMENTS then return nil end

  local is_reduction, may_be_infinite = #stage.reduce_dims > 0, false
  if is_reduction then term, may_be_infinite = reduction(stage, term, dtype) end
  if chance(0.6) then
    term = combined(case, (may_be_infinite or is_reduction and chance(0.5)) and limited(term)
      or term, stage.dims, dtype)
  end
  if not is_last then term = limited(term) end
  local is_bool, second = chance(0.04), chance(0.1) and pick(case.tensors)
  second = second and read_along(second, stage.dims, dtype_after(second))
  return stage.dims, te.compute(extents_of(stage.dims), function(...)
    local at = {}
    for i, dim in ipairs(stage.dims) do at[dim] = select(i, ...) end
    local values = { is_bool and term(at):gt(1) or term(at) }
    values[2] = stage.position or second and second(at) or nil
    return table.unpack(values)
  end, { name = "T" .. #case.tensors })
end

-- Along the source's first axis, with one or two states, and cells that may hold a reduction.
local function new_scan(case, source)
  local dims, dtype, first = source.dims, dtype_after(source), random(2)
  if #dims == 0 or dims[1].size < first or count_of(dims) > MOST_ELEMENTS / 8 then return nil end
  local shape, name, made = extents_of(dims), "T" .. #case.tensors, 0
  local function step(formula, steps)
    made = made + 1
    return te.compute({ steps or shape[1], table.unpack(shape, 2) }, function(...)
      return limited(function(at) return formula(table.unpack(at)) end)({ ... })
    end, { name = name .. "_part" .. made })
  end
  local function input(...) return source.tensor(...):astype(dtype) end
  local inits, updates, states = {}, {}, {}
  for i = 1, random(2) do
    states[i] = te.placeholder(shape, { name = "state" .. i, dtype = dtype })
  end
  for i in ipairs(states) do
    local state, back, combine = pick(states), random(first), pick(COMBINATIONS)
    local k = #dims > 1 and chance(0.4) and te.reduce_axis({ 0, shape[2] })
    local function earlier(t, j, ...)
      if not j then return state(t - back) end
      if not k then return state(t - back, shape[2] - 1 - j, ...) end
      return te.max(te.max(state(t - back, k, ...), { axis = k }), 0)
    end
    local cell, other = chance(0.6) and step(earlier) or earlier, pick({ input, updates[1] })
    inits[i] = step(input, first)
    updates[i] = step(function(...) return combine(cell(...), other(...)) end)
  end
  return dims, te.scan(inits, updates, states, { name = name })
end

tvm.register_func("spec.copy", function(from, to) to:copyfrom(from) end, { override = true })

local function new_extern(case, source)
  return source.dims, te.extern(source.tensor.shape, { source.tensor }, "spec.copy",
    { name = "T" .. #case.tensors, dtype = source.tensor.dtype })
end

-- The source backwards along its first axis, and a copy of it.
local function new_kernel(case, source)
  local shape, loops, rest = source.tensor.shape, "", ""
  if #shape == 0 then return nil end
  for axis = 2, #shape do
    loops = ("%s for i%d in range(#x[i]%s) do"):format(loops, axis, rest)
    rest = ("%s[i%d]"):format(rest, axis)
  end
  local text = ("function(x, y, z) for i in range(#x) do%s y[i]@ = x[#x - 1 - i]@ z[i]@ = x[i]@%s")
    :format(loops, (" end"):rep(#shape + 1)):gsub("@", rest)
  return source.dims, te.kernel({ shape, shape }, { source.tensor }, text,
    { name = "T" .. #case.tensors, dtype = source.tensor.dtype })
end

local function add_operation(case, is_last)
  local source = chance(0.85) and case.tensors[#case.tensors] or pick(case.tensors)
  local make = chance(0.15) and pick({ new_scan, new_scan, new_extern, new_kernel }) or new_stage
  local results = { make(case, source, is_last) }
  local dims = table.remove(results, 1)
  for _, tensor in ipairs(shuffled(results)) do
    table.insert(case.tensors, { tensor = tensor, dims = dims })
  end
  return dims ~= nil
end

-- Returns { args, inputs, outputs, output_shapes }: the outputs end `args`, after the inputs.
return function()
  local case = { args = {}, inputs = {}, tensors = {}, outputs = {}, output_shapes = {} }
  local dims
  repeat
    dims = {}
    for i = 1, pick({ 1, 2, 2, 2, 3 }) do dims[i] = new_dim(case) end
  until count_of(dims) <= MOST_ELEMENTS / 2
  case.tensors[1] = new_input(case, dims, chance(0.03) and "bool" or pick(DTYPES))
  for left = pick({ 1, 1, 2, 2, 3, 3, 4 }), 1, -1 do
    repeat until add_operation(case, left == 1)
  end
  for i = 2, #case.tensors do
    if i == #case.tensors or chance(i == #case.tensors - 1 and 0.2 or 0.1) then
      table.insert(case.args, case.tensors[i].tensor)
      table.insert(case.outputs, case.tensors[i].tensor)
      table.insert(case.output_shapes, sizes_of(case.tensors[i].dims))
    end
  end
  return case
end
