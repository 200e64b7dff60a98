-- The Fourier transform of any length in n log n steps, by Bluestein's rule: as j * k is
-- (j^2 + k^2 - (k - j)^2) / 2, it is a convolution with a chirp, which transforms of a power of two
-- compute. Those leave their frequencies in bit-reversed order, which the product does not mind.

local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

local LOOPS = [[
  function(x, y)
    local n, size = x:dim(1), 1
    while size < 2 * n - 1 do size = size * 2 end
    local roots = allocate({ 2 * x:dim(1), 2 }, "float64")
    local chirp = allocate({ x:dim(1), 2 }, "float64")
    local filter = allocate({ 4 * x:dim(1), 2 }, "float64")
    local function set(z, re, im) z[0], z[1] = re, im end
    local function turn(z, by, sign)
      set(z, z[0] * by[0] - sign * z[1] * by[1], z[1] * by[0] + sign * z[0] * by[1])
    end
    local function butterflies(z, half, is_forward)
      local stride = size // (2 * half)
      for block in range(stride) do
        for j in range(half) do
          local a, b = z[2 * half * block + j], z[2 * half * block + j + half]
          if not is_forward then turn(b, roots[j * stride], -1) end
          local re, im = a[0] - b[0], a[1] - b[1]
          set(a, a[0] + b[0], a[1] + b[1])
          set(b, re, im)
          if is_forward then turn(b, roots[j * stride], 1) end
        end
      end
    end
    local function fft(z, is_forward)
      local span = 1
      while span < size do
        butterflies(z, is_forward and size // (2 * span) or span, is_forward)
        span = span * 2
      end
    end
    for j in range(size // 2) do
      set(roots[j], math.cos(2 * math.pi * j / size), -math.sin(2 * math.pi * j / size))
    end
    for j in range(n) do
      local angle = SIGN * math.pi * (j * j % (2 * n)) / n
      set(chirp[j], math.cos(angle), math.sin(angle))
      set(filter[j], chirp[j][0] / size, -chirp[j][1] / size)
      set(filter[(size - j) % size], filter[j][0], filter[j][1])
    end
    fft(filter, true)
    for row in parallel(#x) do
      local z = allocate({ 4 * x:dim(1), 2 }, "float64")
      for j in range(n) do
        for part in range(x:dim(2)) do z[j][part] = x[row][j][part] end
        turn(z[j], chirp[j], 1)
      end
      fft(z, true)
      for j in range(size) do turn(z[j], filter[j], 1) end
      fft(z, false)
      for j in range(n) do
        turn(z[j], chirp[j], 1)
        set(y[row][j], z[j][0], z[j][1])
      end
    end
  end
]]

-- { rows, length, 1 or 2 } gives { rows, length, 2 }.
operator.define("signal.chirp_transform", {
  attrs = { sign = -1 },
  check = function(x) shapes.expect(x, { false, false, false }, "the data") end,
  compute = function(x, attrs)
    return te.kernel(shapes.with(x.shape, 3, 2), { x }, LOOPS,
      { name = "chirp_transform", dtype = x.dtype, env = { SIGN = attrs.sign } })
  end,
})
