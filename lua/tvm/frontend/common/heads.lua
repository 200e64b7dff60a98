-- The two forms of attention's tensors: { batch, time, heads * size }, and with an axis of heads.

local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

local heads = {}

local SWAP = { 0, 2, 1, 3 }

---To { batch, time, heads, size }.
---@param ops tvm.Composer
---@param x tvm.Value
---@param count integer
---@return tvm.Value
function heads.unpack(ops, x, count)
  shapes.expect(x, { false, false, false }, "a tensor of packed heads")
  if count < 1 then errors.raise("the number of heads must be at least 1, not %d", count) end
  return ops:reshape(x, { x.shape[1], x.shape[2], count, x.shape[3] // count })
end

---From { batch, time, heads, size }.
---@param ops tvm.Composer
---@param x tvm.Value
---@return tvm.Value
function heads.pack(ops, x)
  return ops:reshape(x, { x.shape[1], x.shape[2], x.shape[3] * x.shape[4] })
end

---To { batch, heads, time, size }.
---@param ops tvm.Composer
---@param x tvm.Value
---@param count integer
---@return tvm.Value
function heads.split(ops, x, count) return ops:transpose(heads.unpack(ops, x, count), SWAP) end

---From { batch, heads, time, size }.
---@param ops tvm.Composer
---@param x tvm.Value
---@return tvm.Value
function heads.merge(ops, x) return heads.pack(ops, ops:transpose(x, SWAP)) end

---Keys or values { batch, heads, time, size }, after those of earlier calls.
---@param ops tvm.Composer
---@param past? tvm.Value
---@param x tvm.Value
---@return tvm.Value
function heads.after(ops, past, x) return past and ops:join({ past, x }, 2) or x end

return heads
