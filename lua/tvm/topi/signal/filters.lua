-- Windows and mel filters: tensors made from their attributes alone.

local arith = require("tvm.arith")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local function real(value)
  return tir.is_expr(value) and value:astype("float64") or tir.const(value, "float64")
end

-- c1 - c2 * cos(angle) + c3 * cos(2 * angle) - ..., which is Hann's window by default.
operator.define("signal.cosine_window", {
  attrs = {
    size = operator.required,
    coefficients = { 0.5, 0.5 },
    periodic = true,
    dtype = "float32",
  },
  compute = function(attrs)
    local size = shapes.dims(attrs.size, "size")[1]
    return te.compute({ size }, function(place)
      local angle = real(place) * (2 * math.pi) / real(attrs.periodic and size or size - 1)
      local total = real(attrs.coefficients[1])
      for order = 1, #attrs.coefficients - 1 do
        total = total + tir.cos(angle * order) * (attrs.coefficients[order + 1] * (-1) ^ order)
      end
      return total:astype(attrs.dtype)
    end, { name = "cosine_window" })
  end,
})

-- { dft_length // 2 + 1, bands }: triangles between whole frequency bins, as ONNX defines them.
operator.define("signal.mel_weight_matrix", {
  attrs = {
    bands = operator.required,
    dft_length = operator.required,
    sample_rate = operator.required,
    low_hertz = operator.required,
    high_hertz = operator.required,
    dtype = "float32",
  },
  compute = function(attrs)
    local bands = shapes.dims(attrs.bands, "bands")[1]
    local length = shapes.dims(attrs.dft_length, "dft_length")[1]
    local low = tir.log1p(real(attrs.low_hertz) / 700)
    local high = tir.log1p(real(attrs.high_hertz) / 700)
    local edges = te.compute({ bands + 2 }, function(edge)
      local hertz = 700 * tir.expm1(low + real(edge) * (high - low) / real(bands + 2))
      return tir.floor(real(length + 1) * hertz / real(attrs.sample_rate))
    end, { name = "edges" })
    return te.compute({ arith.simplify(length // 2 + 1), bands }, function(bin, band)
      local place, left, peak, right = real(bin), edges(band), edges(band + 1), edges(band + 2)
      local slope = tir.if_then_else(place:lt(peak),
        (place - left) / (peak - left), (right - place) / (right - peak))
      return tir.if_then_else(place:eq(peak), 1, tir.max(slope, 0)):astype(attrs.dtype)
    end, { name = "mel_weight_matrix" })
  end,
})
