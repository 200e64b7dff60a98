-- Discrete Fourier transforms. The last axis holds a real number, or a real and an imaginary part.
--
-- A short transform is one matrix product. A longer one splits into such products, by Cooley and
-- Tukey's rule; a length that is open or has no small factor goes to `signal.chirp_transform`.

local arith = require("tvm.arith")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local LONGEST_PRODUCT = 128
local LARGEST_RADIX = 32

-- { rows, 2, columns, parts }: the matrices that multiply by exp(sign * 2 pi i * row * column / n).
operator.define("signal.roots_of_unity", {
  attrs = { shape = operator.required, length = operator.required, sign = -1, dtype = "float32" },
  compute = function(attrs)
    return te.compute(attrs.shape, function(row, part, column, from)
      local turns = (row * column % attrs.length):astype("float64") / attrs.length
      local angle = turns * (attrs.sign * 2 * math.pi)
      local across = tir.sin(angle) * (part - from):astype("float64")
      return tir.if_then_else(part:eq(from), tir.cos(angle), across):astype(attrs.dtype)
    end, { name = "roots_of_unity" })
  end,
})

local function roots(ops, shape, length, sign, dtype)
  return ops:call("signal.roots_of_unity", {},
    { shape = shape, length = length, sign = sign, dtype = dtype })
end

local function radix_of(length)
  for radix = LARGEST_RADIX, 2, -1 do
    if length % radix == 0 then return radix end
  end
end

local transform

local function by_product(ops, x, count, sign)
  local rows, length, parts = table.unpack(x.shape)
  local matrix = roots(ops, { count, 2, length, parts }, length, sign, x.dtype)
  return ops:reshape(ops:call("nn.dense", {
    ops:reshape(x, { rows, length * parts }),
    ops:reshape(matrix, { count * 2, length * parts }),
  }), { rows, count, 2 })
end

local function by_splitting(ops, x, radix, sign)
  local rows, length, parts = table.unpack(x.shape)
  local rest = length // radix
  local function swapped(value, shape)
    return ops:transpose(ops:reshape(value, shape), { 0, 2, 1, 3 })
  end
  local columns =
    ops:reshape(swapped(x, { rows, radix, rest, parts }), { rows * rest, radix, parts })
  local partial = swapped(by_product(ops, columns, radix, sign), { rows, rest, radix, 2 })
  local twiddles = roots(ops, { radix, 2, rest, 2 }, length, sign, x.dtype)
  twiddles = swapped(twiddles, twiddles.shape)
  local function term(part)
    return ops:multiply(ops:slice(partial, 3, part, part + 1), ops:pick(twiddles, 3, part))
  end
  local turned = ops:reshape(ops:add(term(0), term(1)), { rows * radix, rest, 2 })
  local spectrum = swapped(transform(ops, turned, rest, sign), { rows, radix, rest, 2 })
  return ops:reshape(spectrum, { rows, length, 2 })
end

---The first `count` frequencies of each row of { rows, length, parts }.
function transform(ops, x, count, sign)
  local length = tir.constant_value(x.shape[2])
  if length and length <= LONGEST_PRODUCT then return by_product(ops, x, count, sign) end
  local radix = length and radix_of(length)
  local spectrum = radix and by_splitting(ops, x, radix, sign)
    or ops:call("signal.chirp_transform", { x }, { sign = sign })
  return ops:slice(spectrum, 1, 0, count)
end

---Axis 1, cut or filled with zeros to a length.
local function fitted(ops, x, length)
  if arith.equal(length, x.shape[2]) then return x end
  return ops:call("nn.pad", { x },
    { pad_before = { 0, 0, 0 }, pad_after = { 0, length - x.shape[2], 0 } })
end

---The whole spectrum of a real signal, but for imaginary parts of the result: each frequency that
---has a mirror image counts twice.
local function doubled(ops, half, length)
  local count = arith.simplify(length // 2 + 1)
  local bins = ops:call("arange", {}, { stop = count, dtype = "int64" })
  local twice = ops:call("floor_mod", { ops:add(bins, bins), ops:full({}, length, "int64") })
  local weights = ops:add(ops:cast(ops:call("not_equal", { twice, 0 }), half.dtype), 1)
  return ops:multiply(fitted(ops, half, count), ops:along(weights, 1, 3))
end

local function transform_rows(ops, rows, attrs)
  local given, to_real = rows.shape[2], attrs.inverse and attrs.onesided
  local length = shapes.dims(attrs.length or to_real and 2 * (given - 1) or given, "length")[1]
  operator.require(tir.gt(length, 0), "the length must be at least 1")
  local signal = fitted(ops, to_real and doubled(ops, rows, length) or rows, length)
  if not attrs.inverse then
    return transform(ops, signal, attrs.onesided and arith.simplify(length // 2 + 1) or length, -1)
  end
  local result = ops:divide(transform(ops, signal, length, 1), ops:full({}, length, rows.dtype))
  return to_real and ops:slice(result, 2, 0, 1) or result
end

-- With `onesided`, a spectrum has only length // 2 + 1 frequencies, and an inverse is real.
composite.define("signal.dft", {
  attrs = { axis = -2, length = operator.optional, inverse = false, onesided = false },
  check = function(x, attrs)
    dtypes.expect("float", x)
    local parts = x.shape[#x.shape]
    if parts ~= 1 and parts ~= 2 then
      errors.raise("the last extent of %s must be 1 (real) or 2 (complex)", shapes.text(x.shape))
    end
    if shapes.position(attrs.axis, #x.shape) == #x.shape then
      errors.raise("the last axis holds the parts of a number, and cannot be transformed")
    end
  end,
  expand = function(ops, x, attrs)
    local rank = #x.shape
    local position, swap = shapes.position(attrs.axis, rank), shapes.axes_from(0, rank)
    swap[position], swap[rank - 1] = swap[rank - 1], swap[position]
    local moved = ops:transpose(ops:cast(x, dtypes.working(x.dtype)), swap)
    local outer, inner = shapes.slice(moved.shape, 1, rank - 2), shapes.slice(moved.shape, rank - 1)
    local rows = ops:reshape(moved, shapes.join({ shapes.product(outer) }, inner))
    local result = transform_rows(ops, rows, attrs)
    local unfolded = ops:reshape(result, shapes.join(outer, shapes.slice(result.shape, 2)))
    return ops:cast(ops:transpose(unfolded, swap), x.dtype)
  end,
})

-- { batch, samples, parts } gives { batch, frames, frequencies, 2 }. The window spans a frame.
composite.define("signal.stft", {
  attrs = { step = operator.required, onesided = true },
  check = function(signal, window)
    shapes.expect(signal, { false, false, false }, "the signal")
    shapes.expect(window, { false }, "the window")
  end,
  expand = function(ops, signal, window, attrs)
    local length, step = window.shape[1], shapes.dims(attrs.step, "step")[1]
    operator.require(tir.gt(step, 0), "step must be at least 1")
    local function places(stop)
      return ops:call("arange", {}, { stop = arith.simplify(stop), dtype = "int64" })
    end
    local frames = places((signal.shape[2] - length) // step + 1)
    local starts = ops:along(ops:multiply(frames, ops:full({}, step, "int64")), 0, 2)
    local framed = ops:call("take", { signal, ops:add(starts, places(length)) }, { axis = 1 })
    return ops:call("signal.dft", { ops:multiply(framed, ops:along(window, 2, 4)) },
      { onesided = attrs.onesided })
  end,
})
