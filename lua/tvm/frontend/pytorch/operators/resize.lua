-- PyTorch's operators that resize and resample images.

local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")
local spatial = require("tvm.frontend.pytorch.spatial")

local NEAREST = { method = "nearest", rounding_method = "floor", mode = "asymmetric" }
local CENTRED = { method = "nearest", rounding_method = "floor", mode = "tf_half_pixel_for_nn" }
local LINEAR, CUBIC = { method = "linear" }, { method = "cubic" }

---Where a scale is given, it places the pixels, though the size that it gives is rounded down.
local function resize(node, filter, x, size, aligns, scales)
  local attrs = { method = filter.method, rounding_method = filter.rounding_method }
  attrs.coordinate_transformation_mode = aligns and "align_corners" or filter.mode or "half_pixel"
  attrs.antialias, attrs.exclude_outside, attrs.cubic_alpha =
    filter.smooths, filter.smooths, filter.alpha
  if not (size or scales) then errors.raise("it needs a size or scales") end
  attrs.scales = scales and spatial.spread(scales, #x.shape - 2)
  if scales and not (size and aligns) then
    local resized = node:apply("image.resize", x, attrs)
    if not aligns then return resized end
    size = shapes.slice(resized.shape, 3)
  end
  attrs.size, attrs.scales = spatial.spread(size, #x.shape - 2), nil
  return node:apply("image.resize", x, attrs)
end

local SCALES = { "float scales=None", "float scales_h=None, float scales_w=None",
  "float scales_d=None, float scales_h=None, float scales_w=None" }

for name, filter in pairs({
  upsample_nearest1d = NEAREST,
  upsample_nearest2d = NEAREST,
  upsample_nearest3d = NEAREST,
  _upsample_nearest_exact1d = CENTRED,
  _upsample_nearest_exact2d = CENTRED,
  _upsample_nearest_exact3d = CENTRED,
  upsample_linear1d = LINEAR,
  upsample_bilinear2d = LINEAR,
  upsample_trilinear3d = LINEAR,
  upsample_bicubic2d = CUBIC,
  _upsample_bilinear2d_aa = { method = "linear", smooths = true },
  _upsample_bicubic2d_aa = { method = "cubic", smooths = true, alpha = -0.5 },
}) do
  local is_nearest = filter.method == "nearest"
  local traits = { quantized = is_nearest and "moves" or "same" }
  local corners = is_nearest and "" or "bool align_corners, "
  local function translate(node, x, size, aligns, first, ...)
    return resize(node, filter, x, size, aligns,
      type(first) == "number" and { first, ... } or first)
  end
  local function without_corners(node, x, size, ...) return translate(node, x, size, false, ...) end
  for _, params in ipairs({ "input, size[]? output_size, " .. corners .. "float[]? scale_factors",
    "self, size[] output_size, " .. corners .. SCALES[tonumber(name:match("%d"))] }) do
    define(name, params, is_nearest and without_corners or translate, traits)
  end
end

local METHODS = { [0] = "linear", "nearest", "cubic" }
local PADDINGS = { [0] = "zeros", "border", "reflection" }

define("grid_sampler grid_sampler_2d grid_sampler_3d",
  "input, grid, int interpolation_mode, int padding_mode, bool align_corners",
  function(node, x, grid, method, padding, aligns)
    return node:apply("image.grid_sample", x, grid,
      { method = METHODS[method] or method, padding_mode = PADDINGS[padding] or padding,
      align_corners = aligns })
  end)

define("affine_grid_generator", "theta, size[] size, bool align_corners",
  function(node, theta, size, aligns)
    return node:apply("image.affine_grid", theta,
      { target_shape = shapes.slice(size, 3), align_corners = aligns })
  end)
