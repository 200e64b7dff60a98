-- Where a tensor's elements lie inside a larger tensor's, and kernels that reach them there.
--
--   before:  kernel(X, Y)        Y[i][j] = f(X[i][j])            Y is columns 8 to 23 of Z, 4x32
--   after:   kernel(X, Z, 8)     Z[start + 32 * i + j] = f(X[i][j])
--
-- A view says nothing of axes, so it holds for every reshape of its tensor. The start is an
-- argument, so that equal layers at different places share their code.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

---A kernel may make one loop of several short axes. Its vectors then straddle two runs, and are
---gathered, unless each run is whole lines of this size.
local LINE_BYTES = 64
---No schedule merges a view's axis of this size with the one outside it.
local LONG_ROW_BYTES = 256

---Runs of elements at equal distances.
---@class tvm.View
---@field start tvm.Dim
---@field run tvm.Dim
---@field pitch? tvm.Dim From one run to the next. Nil if there is only one.

local view = {}

---@param name string
---@return tvm.Expr variable One that a call binds, to a start or a pitch.
function view.scalar(name)
  return ir.make("Var", { name = name, role = "scalar", dtype = "int64" })
end

---A range of one axis, in a tensor of this shape.
---@param shape tvm.Dim[]
---@param position integer
---@param first tvm.Dim
---@param length tvm.Dim
---@return tvm.View
function view.of_range(shape, position, first, length)
  local inner = shapes.product(shapes.slice(shape, position + 1))
  local has_one_run = extents.count(shapes.slice(shape, 1, position - 1)) == 1
  return {
    start = arith.simplify(first * inner),
    run = arith.simplify(length * inner),
    pitch = not has_one_run and arith.simplify(shape[position] * inner) or nil,
  }
end

---Where `inner` is, when the tensor that it is a view of lies at `outer`.
---@param outer tvm.View? Nil if that tensor has memory of its own.
---@param inner tvm.View
---@return tvm.View? view Nil if its runs would not be at equal distances.
function view.within(outer, inner)
  if not outer then return inner end
  if outer.pitch and not (inner.pitch and extents.equal(inner.pitch, outer.run)) then return nil end
  local start = arith.simplify(outer.start + inner.start)
  return { start = start, run = inner.run, pitch = outer.pitch or inner.pitch }
end

---How many leading axes of a shape count the runs. Nil if an axis crosses from run to run.
---@param place tvm.View
---@param shape tvm.Dim[]
---@return integer?
function view.count_outer_axes(place, shape)
  if not place.pitch then return 0 end
  for count = 0, #shape do
    local inner = shapes.product(shapes.slice(shape, count + 1))
    if extents.equal(inner, place.run) then return count end
  end
  return nil
end

---Whether a kernel can use a tensor at this place as fast as a compact one.
---@param place tvm.View
---@param tensor { shape: tvm.Dim[], dtype: string }
---@return boolean
function view.suits(place, tensor)
  if not place.pitch then return true end
  if not view.count_outer_axes(place, tensor.shape) then return false end
  local bytes = dtypes.bytes(tensor.dtype)
  local row = tir.constant_value(tensor.shape[#tensor.shape] or 1) or 0
  return arith.equal(place.run * bytes % LINE_BYTES, 0)
    or row * bytes >= LONG_ROW_BYTES and not extents.equal(place.run, 1)
end

local function offset_of(indices, shape, place)
  local count = view.count_outer_axes(place, shape) --[[@as integer]]
  local within = shapes.ravel(shapes.slice(indices, count + 1), shapes.slice(shape, count + 1))
  if count == 0 then return within end
  local run = shapes.ravel(shapes.slice(indices, 1, count), shapes.slice(shape, 1, count))
  return run * place.pitch + within
end

---A kernel's argument that is a view.
---@class tvm.ViewArgument
---@field place tvm.View
---@field buffer tvm.Node Of the whole tensor. If it has strides, the place's pitch is a variable.

---What a kernel's code depends on, and the values that it takes in each call.
---@param argument tvm.ViewArgument
---@return table layout
---@return tvm.Dim[] scalars
function view.describe(argument)
  local place, buffer = argument.place, argument.buffer
  local start = tir.convert(place.start, "int64")
  if #buffer.strides > 0 then return { buffer.shape, place.run }, { start, place.pitch } end
  return { shapes.product(buffer.shape), place.run, place.pitch }, { start }
end

---The parameters that stand for a view.
local function target_for(param, argument)
  local place, buffer, start = argument.place, argument.buffer, view.scalar("start")
  if #buffer.strides == 0 then
    local whole = param:with({ shape = { shapes.product(buffer.shape) } })
    return { whole = whole, place = place, scalars = { start } }
  end
  local pitch, strides = view.scalar("pitch"), {}
  for position, stride in ipairs(buffer.strides) do
    strides[position] = type(stride) == "number" and stride
      or ir.substitute(stride, { [place.pitch] = pitch })
  end
  local whole = param:with({ shape = buffer.shape, strides = strides })
  return { whole = whole, place = { run = place.run, pitch = pitch }, scalars = { start, pitch } }
end

---The kernel with whole tensors in place of some buffers, and their scalars as its last parameters.
---@param func tvm.Node A PrimFunc that only loads, stores and prefetches those buffers.
---@param arguments table<integer, tvm.ViewArgument> By position.
---@return tvm.Node
function view.adapt(func, arguments)
  local params, targets = func.params, {}
  for position = 1, #params do
    if arguments[position] then
      local target = target_for(params[position], arguments[position])
      targets[params[position]] = target
      params[position] = target.whole
      params = shapes.join(params, target.scalars)
    end
  end
  local function redirect(access)
    local target = targets[access.buffer]
    if not target then return nil end
    local offset = offset_of(access.indices, access.buffer.shape, target.place)
    return access:with({ buffer = target.whole, indices = { target.scalars[1] + offset } })
  end
  local body = tir.rewrite(func.body, { Load = redirect, Store = redirect, Prefetch = redirect })
  return func:with({ params = params, body = body })
end

return view
