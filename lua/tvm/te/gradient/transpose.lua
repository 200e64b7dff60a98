-- Turn a read around: the tensor that sums, for each element, the terms of all who read it.
--
--   partial:  X(i + k) gets term(i, k)
--   result:   dX(j) = sum over k of term(j - k, k), where j - k is in range
--
-- Where the indices cannot be solved for, as when data gives them, the terms are scattered instead.
-- Either way the work is in proportion to that of the formula.

local arith = require("tvm.arith")
local formulas = require("tvm.te.gradient.formulas")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local reducer = require("tvm.te.reducer")
local solve = require("tvm.te.gradient.solve")
local tensor = require("tvm.te.tensor")
local tir = require("tvm.tir")

local transpose = { SCATTER = "adjoint_scatter" }

local SCATTER = [=[
  function(terms, places, sums)
    for n in range(#places) do
      if places[n] >= 0 then
        local row = sums[places[n]]
        for c in range(#row) do row[c] = row[c] + terms[n][c] end
      end
    end
  end
]=]

local function guarded(guards, value, otherwise)
  for position = #guards, 1, -1 do
    local guard = arith.simplify(guards[position])
    if tir.constant_value(guard) ~= 1 then value = tir.if_then_else(guard, value, otherwise) end
  end
  return value
end

local function working(dtype) return dtype:find("^b?float16") and "float32" or dtype end

local function summed(term, axes)
  if #axes == 0 then return term end
  local own = {}
  local summed_axes = lists.map(axes, function(axis)
    own[axis] = reducer.reduce_axis({ axis.min, axis.min + axis.extent }, { name = axis.name })
    return own[axis]
  end)
  local wide = ir.substitute(term, own):astype(working(term.dtype))
  return reducer.sum(wide, { axis = summed_axes }):astype(term.dtype)
end

---The run fails if the index is outside, as it would in the formula, which may itself not be run.
local function checked(index, extent)
  local args = { index, tir.convert(extent, "int64"), tir.const(true) }
  return ir.make("Call", { intrinsic = "checked_index", args = args, dtype = "int64" })
end

local function reads_data(index) return #ir.collect(index, "Read") > 0 end

local function by_solving(name, partial, indices, shape, axes)
  local element, plain, targets, tests = formulas.axes_over(shape), {}, {}, {}
  for position, index in ipairs(indices) do
    if reads_data(index) then
      tests[#tests + 1] = checked(index, shape[position]):eq(element[position])
    else
      plain[#plain + 1], targets[#targets + 1] = index, element[position]
    end
  end
  local solution = solve(plain, targets, axes)
  if not solution then return nil end
  local function solved(expression) return solution:apply(expression) end
  tests = lists.map(tests, solved)
  for _, test in ipairs(tests) do
    if #solution:unknowns_in(test) > 0 then return nil end
  end
  local guards = lists.join({ tir.all(true, table.unpack(solution.conditions)) },
    lists.map(partial.guards, solved), tests)
  local term = guarded(guards, solved(partial.term), 0)
  return formulas.tabulate(name, element, summed(term, solution.free))
end

local function count_of(axes)
  local count = 1
  for _, axis in ipairs(axes) do count = count * axis.extent end
  return arith.simplify(count)
end

local function offset_of(indices, shape)
  local offset = tir.const(0)
  for position, index in ipairs(indices) do offset = offset * shape[position] + index end
  return offset
end

---One axis in place of several, whose values it adds to `values`.
local function fuse(axes, values)
  local fused = reducer.reduce_axis({ 0, count_of(axes) })
  local rest = fused
  for position = #axes, 1, -1 do
    local axis = axes[position]
    values[axis] = axis.min + (position == 1 and rest or rest % axis.extent)
    rest = rest // axis.extent
  end
  return fused
end

local function mentioned(axis, expressions)
  for _, expression in ipairs(expressions) do
    if ir.mentions(expression, axis) then return true end
  end
  return false
end

---The last indices, as far as each is a whole axis of its own, make rows that move together.
local function split_rows(partial, indices, shape)
  local leading, row = lists.join(indices), {}
  while #leading > 0 do
    local axis = table.remove(leading)
    local is_whole = ir.kind(axis) == "Var" and axis.extent and arith.equal(axis.min, 0)
      and arith.equal(axis.extent, shape[#leading + 1])
    if not is_whole or mentioned(axis, lists.join(leading, partial.guards)) then
      return lists.join(leading, { axis }), row
    end
    table.insert(row, 1, axis)
  end
  return leading, row
end

local function by_scattering(name, partial, indices, shape, axes)
  local leading, row = split_rows(partial, indices, shape)
  local placing, others, values = {}, {}, {}
  for _, axis in ipairs(axes) do
    if mentioned(axis, lists.join(leading, partial.guards)) then
      placing[#placing + 1] = axis
    elseif not mentioned(axis, row) then
      others[#others + 1] = axis
    end
  end
  for position, index in ipairs(leading) do leading[position] = checked(index, shape[position]) end
  local item, column = fuse(placing, values), fuse(row, values)
  local place = guarded(partial.guards, offset_of(leading, shape), -1)
  local term = summed(guarded(partial.guards, partial.term, 0), others)
  local element = formulas.axes_over(shape)
  local outer, inner =
    { table.unpack(element, 1, #leading) }, { table.unpack(element, #leading + 1) }
  local sums = tensor.kernel({ count_of(outer), count_of(inner) }, {
    formulas.tabulate("terms", { item, column }, ir.substitute(term, values)),
    formulas.tabulate("places", { item }, ir.substitute(place, values)),
  }, SCATTER, { name = transpose.SCATTER, dtype = working(term.dtype) })
  local sum = sums(offset_of(outer, shape), offset_of(inner, formulas.extents_of(inner)))
  return formulas.tabulate(name, element, sum:astype(term.dtype))
end

---@param partial tvm.Partial
---@param prefix tvm.Expr[] Axes of the term that the result has too, before the tensor's.
---@param axes tvm.Expr[] The formula's.
---@return tvm.TeTensor
function transpose.read(partial, prefix, axes)
  local source = partial.read.tensor
  local name, shape = source.name .. "_grad", lists.join(formulas.extents_of(prefix), source.shape)
  local indices, all = lists.join(prefix, partial.read.indices), lists.join(prefix, axes)
  return by_solving(name, partial, indices, shape, all)
    or by_scattering(name, partial, indices, shape, all)
end

return transpose
