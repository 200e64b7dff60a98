-- A tensor intrinsic for one tile of a stage's formula, with random code that computes it.

local L = require("spec.support.loops")
local choices = require("spec.support.choices")
local tvm = require("tvm")

local arith, ir, nd, te, tir = tvm.arith, tvm.ir, tvm.nd, tvm.te, tvm.tir
local chance = choices.chance

tvm.register_func("spec.peek", function(address, offset, dtype)
  return nd.wrap(address, { offset + 1 }, { dtype = dtype }):get(offset)
end, { override = true })

-- The part of an index that moves within the tile, and its extent; nil if it is not linear.
local function moving_part(index, tile)
  local moving, extent = tir.convert(0), 1
  for _, part in ipairs(tile) do
    local _, stride = arith.split_linear(index, part.axis)
    stride = stride and tir.constant_value(stride)
    if not stride then return nil end
    moving = moving + part.axis * stride - math.min(stride, 0) * (part.extent - 1)
    extent = extent + math.abs(stride) * (part.extent - 1)
  end
  return arith.simplify(moving), extent
end

-- The term with a small placeholder for each read; nil if it uses anything else.
local function local_term(term, tile)
  local fits, is_tiled, count = true, {}, 0
  for _, part in ipairs(tile) do is_tiled[part.axis] = true end
  term = tir.rewrite(term, { Read = function(read)
    local indices, shape = {}, {}
    for _, index in ipairs(read.indices) do
      local moving, extent = moving_part(index, tile)
      if not moving then fits = false return end
      if moving ~= 0 then indices[#indices + 1], shape[#shape + 1] = moving, extent end
    end
    count = count + 1
    return te.placeholder(shape, { name = "x" .. count, dtype = read.dtype })(table.unpack(indices))
  end })
  for _, var in ipairs(ir.collect(term, "Var")) do fits = fits and is_tiled[var] end
  return fits and term or nil
end

-- An element, found by the registered function from the first one's address and the strides.
local function peek(buffer, indices)
  local first, offset = {}, 0
  for axis, index in ipairs(indices) do
    first[axis], offset = 0, offset + index * buffer.strides[axis]
  end
  return tir.call_pure_packed(buffer.dtype, "spec.peek",
    tir.address_of(buffer(table.unpack(first))), offset, buffer.dtype)
end

-- Loops over the axes, around body(variables by axis).
local function nest(axes, body, variables, depth)
  variables, depth = variables or {}, depth or 1
  local axis = axes[depth]
  if not axis then return body(variables) end
  local is_vector = depth == #axes and axis.role ~= "reduce" and chance(0.5)
  return L[is_vector and "vectorized" or "serial"](axis.extent, function(variable)
    variables[axis] = variable
    return nest(axes, body, variables, depth + 1)
  end)
end

local function code_for(tensor, ins, out)
  local op, buffers, uses_addresses = tensor.op, {}, chance(0.4)
  for i, input in ipairs(ir.collect(op.body, "TeTensor")) do buffers[input] = ins[i] end
  local function loaded(term)
    return tir.rewrite(term, { Read = function(read)
      local buffer = buffers[read.tensor]
      return uses_addresses and peek(buffer, read.indices) or buffer(table.unpack(read.indices))
    end })
  end
  local function storing(value, axes)
    return nest(axes, function(at) return ir.substitute(L.store(out, op.axis, value), at) end)
  end
  if #op.reduce_axis == 0 then return storing(loaded(op.body), op.axis) end
  local reducer, axes = op.body.reducer, { table.unpack(op.reduce_axis) }
  local reset = storing(reducer.identity, op.axis)
  local update = storing(ir.substitute(reducer.result, {
    [reducer.lhs[1]] = out(table.unpack(op.axis)), [reducer.rhs[1]] = loaded(op.body.source),
  }), table.move(op.axis, 1, #op.axis, #axes + 1, axes))
  return chance(0.5) and { reset, update } or nil, chance(0.5) and reset or nil, update
end

-- `tile` lists { axis, extent }. Returns nil if the formula does not suit.
return function(stage, tile)
  local reduce = ir.collect(stage.body, "Reduce")[1]
  local term = reduce and reduce.source or stage.body
  term = ir.kind(term) ~= "Group" and local_term(term, tile)
  local shape, spatial, reduce_axes, own = {}, {}, {}, {}
  for _, part in ipairs(tile) do
    if part.axis.role == "reduce" then
      own[part.axis] = te.reduce_axis({ 0, part.extent })
      table.insert(reduce_axes, own[part.axis])
    else
      shape[#shape + 1], spatial[#spatial + 1] = part.extent, part.axis
    end
  end
  if not term or reduce and #reduce_axes == 0 then return nil end
  local tensor = te.compute(shape, function(...)
    for i, axis in ipairs(spatial) do own[axis] = select(i, ...) end
    term = ir.substitute(term, own)
    return reduce and reduce:with({ axis = reduce_axes, source = term }) or term
  end, { name = "tile" })
  return te.decl_tensor_intrin(tensor,
    function(ins, outs) return code_for(tensor, ins, outs[1]) end)
end
