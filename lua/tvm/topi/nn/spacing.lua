-- Layers that only move elements: spreading, mirroring, enlarging and queueing.

local Window = require("tvm.topi.nn.window")
local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local layout = require("tvm.topi.layout")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Puts stride - 1 zeros between neighbours. `strides` has an entry for every axis.
operator.define("nn.dilate", {
  attrs = { strides = operator.required },
  compute = function(x, attrs)
    local strides, shape = Window.per_axis(attrs.strides, #x.shape, "strides"), {}
    for position, dim in ipairs(x.shape) do
      shape[position] = tir.max((dim - 1) * strides[position] + 1, 0)
    end
    return shapes.compute("dilate", shapes.dims(shape, "shape"), function(index)
      local exists = tir.const(true)
      for position, stride in ipairs(strides) do
        exists = tir.all(exists, tir.eq(index[position] % stride, 0))
        index[position] = index[position] // stride
      end
      return tir.if_then_else(exists, shapes.read(x, index), 0)
    end)
  end,
})

composite.define("nn.mirror_pad", {
  attrs = {
    pad_before = operator.required,
    pad_after = operator.required,
    mode = operator.one_of("symmetric", "reflect"),
  },
  expand = function(ops, x, attrs)
    return ops:call("nn.pad", { x },
      { pad_before = attrs.pad_before, pad_after = attrs.pad_after, pad_mode = attrs.mode })
  end,
})

for name, count in pairs({ ["nn.upsampling"] = 2, ["nn.upsampling3d"] = 3 }) do
  composite.define(name, {
    attrs = {
      scale = operator.required,
      method = operator.one_of("nearest", "linear", "cubic"),
      align_corners = false,
      layout = layout.attribute,
    },
    check = function(x) layout.expect_spatial(x, count) end,
    expand = function(ops, x, attrs)
      local scale = attrs.scale
      if type(scale) ~= "table" then scale = shapes.slice({ scale, scale, scale }, 1, count) end
      return ops:call("image.resize", { x }, {
        scales = scale,
        method = attrs.method,
        coordinate_transformation_mode = attrs.align_corners and "align_corners" or "asymmetric",
        rounding_method = attrs.align_corners and "round_prefer_ceil" or "floor",
        layout = attrs.layout,
      })
    end,
  })
end

-- The buffer, with `data` pushed onto its end and as much dropped from its start.
composite.define("nn.fifo_buffer", {
  attrs = { axis = 0 },
  expand = function(ops, data, buffer, attrs)
    local position = shapes.position(attrs.axis, #data.shape)
    local joined = ops:join({ buffer, data }, attrs.axis)
    return ops:slice(joined, attrs.axis, data.shape[position], joined.shape[position])
  end,
})

-- As in inference, nothing is dropped.
composite.define("nn.dropout", {
  attrs = { rate = 0.5 },
  check = function(x) dtypes.expect("float", x) end,
  expand = function(ops, x, _) return ops:call("copy", { x }) end,
})
