-- PyTorch's Fourier transforms. A complex tensor is a real one with a last axis of 2, which only
-- the operators here can read.

local atan2 = require("tvm.frontend.common.tensorflow.elements").atan2
local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local slices = require("tvm.frontend.pytorch.slices")

local function complex(value) return { kind = "complex tensor", value = value } end
local function parts(node, z) return slices.pick(node, z, -1, 0), slices.pick(node, z, -1, 1) end
local function of_parts(node, real, imaginary)
  return complex(node:call("stack", { real, imaginary }, { axis = -1 }))
end

local function shape_of(z) return shapes.slice(z.shape, 1, #z.shape - 1) end

define("view_as_real", "Complex self", function(_, z) return z end)
define("real", "Complex self", function(node, z) return (parts(node, z)) end)
define("imag", "Complex self", function(node, z) return (select(2, parts(node, z))) end)
define("complex", "real, imag", of_parts)
define("size", "Complex self", function(_, z) return shape_of(z) end)

define("size sym_size", "Complex self, int dim", function(_, z, axis)
  return z.shape[shapes.position(axis, #z.shape - 1)]
end)

define("view_as_complex", "self", function(_, x)
  shapes.expect(x, lists.join(shape_of(x), { 2 }), "the tensor")
  return complex(x)
end)

define("reshape view", "Complex self, size[] shape", function(node, z, shape)
  return complex(node:reshape(z, lists.join(shape, { 2 })))
end)

define("abs", "Complex self", function(node, z)
  local a, b = parts(node, z)
  return node:apply("sqrt",
    node:apply("add", node:apply("multiply", a, a), node:apply("multiply", b, b)))
end)

define("angle", "Complex self", function(node, z)
  local real, imaginary = parts(node, z)
  return atan2(node, imaginary, real)
end)

define("polar", "abs, angle", function(node, length, angle)
  return of_parts(node, node:apply("multiply", length, node:apply("cos", angle)),
    node:apply("multiply", length, node:apply("sin", angle)))
end)

define("mul", "Complex self, Complex other", function(node, z, w)
  local ops, a, b = node:composer(), parts(node, z)
  local c, d = parts(node, w)
  return of_parts(node, ops:subtract(ops:multiply(a, c), ops:multiply(b, d)),
    ops:add(ops:multiply(a, d), ops:multiply(b, c)))
end)

define("mul", "Complex self, other", function(node, z, x)
  return complex(node:apply("multiply", z,
    node:apply("expand_dims", node:cast(x, z.dtype), { axis = -1 })))
end)

define("hann_window", "size window_length, periodic=True, *, dtype=None",
  function(node, size, is_periodic, dtype)
    if size == 1 then return node:full({ 1 }, 1, dtype or "float32") end
    return node:call("signal.cosine_window", {},
      { size = size, periodic = is_periodic, dtype = dtype })
  end)

---The power of the length by which each `norm` scales a forward transform.
local NORMS = { backward = 0, ortho = -0.5, forward = -1 }

local function normalized(node, x, norm, length, is_inverse)
  local power = NORMS[norm or "backward"] or errors.raise("there is no norm '%s'", norm)
  if power == 0 then return x end
  return node:apply("multiply", x,
    node:apply("power", node:value(length, x.dtype), is_inverse and -power or power))
end

local TRANSFORM = "self, size n=None, dim=-1, str norm=None"

define("fft_rfft", TRANSFORM, function(node, x, length, axis, norm)
  axis = shapes.position(axis, #x.shape) - 1
  local spectrum = node:apply("signal.dft", node:apply("expand_dims", x, { axis = -1 }),
    { axis = axis, length = length, onesided = true })
  return complex(normalized(node, spectrum, norm, length or x:dim(axis)))
end)

define("fft_irfft", "Complex " .. TRANSFORM, function(node, z, length, axis, norm)
  axis = shapes.position(axis, #z.shape - 1) - 1
  local signal =
    node:apply("signal.dft", z, { axis = axis, length = length, onesided = true, inverse = true })
  return normalized(node, slices.pick(node, signal, -1, 0), norm, signal:dim(axis), true)
end)

-- The caller has padded the signal.
define("stft", [[self, int n_fft, int hop_length=None, int win_length=None, window=None,
  normalized=False, bool onesided=None, bool return_complex=None, bool align_to_window=None]],
  function(node, x, length, step, width, window, is_normalized, is_one_sided, is_complex, aligns)
    if aligns then errors.raise("align_to_window is not supported") end
    window = window or node:full({ width or length }, 1, x.dtype)
    local before = (length - window:dim(0)) // 2
    window = node:apply("nn.pad", window,
      { pad_before = { before }, pad_after = { length - window:dim(0) - before } })
    local frames =
      node:apply("signal.stft", node:reshape(x, { #x.shape > 1 and x:dim(0) or 1, x:dim(-1), 1 }),
      window, { step = step or length // 4, onesided = is_one_sided ~= false })
    frames = normalized(node, node:swap(frames, 1, 2), is_normalized and "ortho" or nil, length)
    if #x.shape == 1 then frames = node:apply("squeeze", frames, { axis = 0 }) end
    return is_complex and complex(frames) or frames
  end)
