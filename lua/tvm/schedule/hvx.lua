-- What schedules must know of Hexagon's vectors, which have 128 bytes and hold only integers of up
-- to 32 bits. LLVM computes any other vector lane by lane.

local ir = require("tvm.ir")

---As on any processor with no vectors.
local SCALAR_FIGURES = { vector_bytes = 16, vector_registers = 8 }
---The code that finishes a tile in floats is a copy for each lane, so the tile is kept small.
local SMALL_TILE = { vector_registers = 8 }
local WORDS = 32

local hvx = {}

local function has_floats(expr)
  for _, kind in ipairs({ "Read", "Cast" }) do
    for _, node in ipairs(ir.collect(expr, kind)) do
      if node.dtype:find("float") then return true end
    end
  end
  return expr.dtype:find("float") ~= nil
end

---The target as one formula finds it.
---@param target tvm.Target
---@param body tvm.Expr
---@param reduce tvm.Expr? The reduction within the body.
---@param element_bytes integer
---@return tvm.Target
function hvx.target_for(target, body, reduce, element_bytes)
  if target.byte_dot ~= "hvx" then return target end
  if element_bytes > 4 or has_floats(reduce or body) then return target:with(SCALAR_FIGURES) end
  return has_floats(body) and target:with(SMALL_TILE) or target
end

---Whether a vector of a few lanes is better off whole, under a mask: a short one leaves the
---vector registers.
---@param target tvm.Target
---@param extent integer?
---@return boolean
function hvx.wants_whole_vectors(target, extent)
  return target.vector_bytes == 4 * WORDS and extent ~= 1
end

---The block of an integer layer's packed weights: a vector's worth, unless vectors run along the
---sum.
---@param target tvm.Target
---@param usual integer
---@return integer
function hvx.block_for(target, usual)
  return target.byte_dot == "hvx" and usual > 1 and WORDS or usual
end

return hvx
