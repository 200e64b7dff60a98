-- The places of a tensor's elements that are not zero: an operator whose size depends on data.

local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local COMPACT = [[
  function(is_set, offsets, count)
    local found = 0
    for i in range(#is_set) do
      if is_set[i] then
        offsets[found] = i
        found = found + 1
      end
    end
    count:set(found)
  end
]]

-- A row of indices for each, in row-major order; and how many there are.
operator.define("argwhere", {
  trim = function() return { 0 } end,
  compute = function(x)
    local total = shapes.product(x.shape)
    local is_set = shapes.compute("is_set", { total }, function(index)
      return shapes.read(x, shapes.unravel(index[1], x.shape)):astype("bool")
    end)
    local offsets, count =
      te.kernel({ { total }, {} }, { is_set }, COMPACT, { name = "argwhere", dtype = "int64" })
    local places = shapes.compute("argwhere", { total, #x.shape }, function(index)
      local place = tir.const(0, "int64")
      for position, coordinate in ipairs(shapes.unravel(offsets(index[1]), x.shape)) do
        place = tir.if_then_else(index[2]:eq(position - 1), coordinate, place)
      end
      return place
    end)
    return places, count
  end,
})
