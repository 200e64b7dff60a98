-- ONNX's operators that change the size of an image.

local layout = require("tvm.topi.layout")
local operator = require("tvm.topi").operator

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function all_axes(x) return layout.axes("channels_first", #x.shape) end

local function unless_empty(list) return list and #list > 0 and list or nil end

-- Upsample, and Resize at opset 10, have one convention, with no attribute for it.
local function resize_by_old_rules(node, x)
  local scales, method = node:required_setting("scales", 2), node.attributes.mode or "nearest"
  local function resize(value, factors, rounding)
    return node:call("image.resize", { value }, {
      axes = all_axes(x),
      scales = factors,
      method = method == "bilinear" and "linear" or method,
      coordinate_transformation_mode = "asymmetric",
      rounding_method = rounding,
    })
  end
  local growing, shrinking, shrinks = {}, {}, false
  for position, scale in ipairs(scales) do
    growing[position], shrinking[position] = math.max(scale, 1), math.min(scale, 1)
    shrinks = shrinks or scale < 1
  end
  if method ~= "nearest" or not shrinks then return resize(x, scales, "floor") end
  -- The nearest pixel is the one before on an axis that grows, and after on one that shrinks.
  return resize(resize(x, shrinking, "ceil"), growing, "floor")
end

operators.Upsample = {
  inputs = { 1, 2 },
  attributes = { mode = { "nearest", "linear", "bilinear" }, scales = "floats" },
  translate = resize_by_old_rules,
}

local function words(attribute) return operator.get("image.resize").attrs[attribute].words end

operators.Resize = {
  inputs = { 1, 4 },
  attributes = {
    antialias = "int",
    axes = "ints",
    coordinate_transformation_mode = words("coordinate_transformation_mode"),
    cubic_coeff_a = "float",
    exclude_outside = "int",
    extrapolation_value = "float",
    keep_aspect_ratio_policy = words("keep_aspect_ratio_policy"),
    mode = words("method"),
    nearest_mode = words("rounding_method"),
  },
  translate = function(node, x)
    if node.opset < 11 then return resize_by_old_rules(node, x) end
    local given = node.attributes
    local crops = given.coordinate_transformation_mode == "tf_crop_and_resize"
    return node:call("image.resize", { x }, {
      axes = given.axes or all_axes(x),
      roi = crops and unless_empty(node:known(2)) or nil,
      scales = unless_empty(node:known(3)),
      size = unless_empty(node:sizes(4)),
      method = given.mode or "nearest",
      coordinate_transformation_mode = given.coordinate_transformation_mode,
      rounding_method = given.nearest_mode,
      keep_aspect_ratio_policy = given.keep_aspect_ratio_policy,
      cubic_alpha = given.cubic_coeff_a,
      exclude_outside = node:flag("exclude_outside"),
      antialias = node:flag("antialias"),
      extrapolation_value = given.extrapolation_value,
    })
  end,
}

for name, op in pairs({ DepthToSpace = "nn.depth_to_space", SpaceToDepth = "nn.space_to_depth" }) do
  operators[name] = {
    inputs = { 1, 1 },
    attributes = { blocksize = "int", mode = { "DCR", "CRD" } },
    translate = function(node, x)
      local attrs = { block_size = node:required("blocksize"), mode = node.attributes.mode }
      return node:call(op, { x }, attrs)
    end,
  }
end

return operators
