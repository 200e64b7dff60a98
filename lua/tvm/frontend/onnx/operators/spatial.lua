-- ONNX's further operators on images: pools and their inverses, regions, grids and crops.

local Window = require("tvm.topi.nn.window")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")
local windows = require("tvm.frontend.onnx.windows")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.LpPool = {
  inputs = { 1, 1 },
  attributes = windows.attributes({ ceil_mode = "int", p = "int" }),
  translate = function(node, x)
    return windows.pool(node, "nn.lp_pool%dd", x, { p = node.attributes.p })
  end,
}

operators.GlobalLpPool = {
  inputs = { 1, 1 },
  attributes = { p = "int" },
  translate = function(node, x)
    return node:call(windows.op("nn.lp_pool%dd", x), { x },
      { pool_size = shapes.slice(x.shape, 3), p = node.attributes.p })
  end,
}

local function unpooled_shape(node, x)
  local shape, count, given = shapes.slice(x.shape, 1), #x.shape - 2, node.attributes
  local strides = Window.per_axis(given.strides or 1, count, "strides")
  local window = Window.per_axis(node:required("kernel_shape"), count, "kernel_shape")
  for number, taps in ipairs(window) do
    local before, after = Window.explicit_padding(given.pads or 0, number, count)
    shape[number + 2] = (shape[number + 2] - 1) * strides[number] + taps - before - after
  end
  return shape
end

operators.MaxUnpool = {
  inputs = { 2, 3 },
  attributes = { kernel_shape = "ints", pads = "ints", strides = "ints" },
  translate = function(node, x, indices)
    local shape = node:sizes(3) or unpooled_shape(node, x)
    return node:call("nn.max_unpool", { x, indices }, { shape = shape })
  end,
}

operators.Col2Im = {
  inputs = { 3, 3 },
  attributes = { dilations = "ints", pads = "ints", strides = "ints" },
  translate = function(node, x)
    local attrs = { size = node:sizes(2), block_size = node:known(3) }
    return node:call("nn.col2im", { x }, windows.attrs(node, attrs))
  end,
}

operators.DeformConv = {
  inputs = { 3, 5 },
  attributes = windows.attributes({ group = "int", offset_group = "int" }),
  translate = function(node, x, weight, offsets, bias, mask)
    return windows.convolve(node, "nn.deformable_conv%dd", { x, weight, offsets, mask }, bias,
      { deformable_groups = node.attributes.offset_group })
  end,
}

operators.MaxRoiPool = {
  inputs = { 2, 2 },
  attributes = { pooled_shape = "ints", spatial_scale = "float" },
  translate = function(node)
    return node:call("vision.roi_pool", node.inputs, {
      pooled_size = node:required("pooled_shape"),
      spatial_scale = node.attributes.spatial_scale,
    })
  end,
}

operators.RoiAlign = {
  inputs = { 3, 3 },
  attributes = {
    coordinate_transformation_mode = { "half_pixel", "output_half_pixel" },
    mode = { "avg", "max" },
    output_height = "int",
    output_width = "int",
    sampling_ratio = "int",
    spatial_scale = "float",
  },
  translate = function(node, x, boxes, items)
    local ops, given = node:composer(), node.attributes
    local dtype = boxes.dtype == "float64" and "float64" or "float32"
    local regions = ops:join({ ops:along(ops:cast(items, dtype), 0, 2), ops:cast(boxes, dtype) }, 1)
    return node:call("vision.roi_align", { x, regions }, {
      pooled_size = { given.output_height or 1, given.output_width or 1 },
      spatial_scale = given.spatial_scale,
      sample_ratio = given.sampling_ratio,
      mode = given.mode,
      half_pixel = node.opset >= 16 and given.coordinate_transformation_mode ~= "output_half_pixel",
    })
  end,
}

operators.GridSample = {
  inputs = { 2, 2 },
  attributes = {
    align_corners = "int",
    mode = { "linear", "nearest", "cubic", "bilinear", "bicubic" },
    padding_mode = { "zeros", "border", "reflection" },
  },
  translate = function(node)
    return node:call("image.grid_sample", node.inputs, {
      method = (node.attributes.mode or "linear"):gsub("^bi", ""),
      padding_mode = node.attributes.padding_mode,
      align_corners = node:flag("align_corners"),
    })
  end,
}

operators.AffineGrid = {
  inputs = { 2, 2 },
  attributes = { align_corners = "int" },
  translate = function(node, theta)
    local size = shapes.slice(assert(node:sizes(2)), 3)
    return node:call("image.affine_grid", { theta },
      { target_shape = size, align_corners = node:flag("align_corners") })
  end,
}

-- An odd element is added or removed at the end.
operators.CenterCropPad = {
  inputs = { 2, 2 },
  attributes = { axes = "ints" },
  translate = function(node, x)
    local positions, before, after = shapes.positions(node.attributes.axes, #x.shape), {}, {}
    shapes.expect(node.inputs[2], { #positions }, "the shape")
    for position in ipairs(x.shape) do before[position], after[position] = 0, 0 end
    for number, size in ipairs(assert(node:sizes(2))) do
      local position = positions[number]
      local growth = size - x.shape[position]
      before[position] = tir.max(growth, 0) // 2 - tir.max(-growth, 0) // 2
      after[position] = growth - before[position]
    end
    return node:call("nn.pad", { x }, { pad_before = before, pad_after = after })
  end,
}

return operators
