-- What the decomposition to core ATen spells out, put together again so that attention is one
-- kernel.

local extents = require("tvm.relay.extents")
local op_of = require("tvm.relay.quantized").op_of
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local spellings = {}

---The first argument of the last of a chain of calls, if a value is such a chain.
---@return any
local function beneath(value, ...)
  for _, op in ipairs({ ... }) do
    if op_of(value) ~= op then return nil end
    value = value.args[1]
  end
  return value
end

local function is_last_axis(call)
  local positions = shapes.positions(call.attrs.axis, #call.args[1].shape)
  return #positions == 1 and positions[1] == #call.args[1].shape
end

---The scores, if this is `where(all(scores == -inf), 0, softmax(scores))`.
---@param condition tvm.Value
---@param zeros tvm.Value
---@param weights tvm.Value
---@return tvm.Value?
function spellings.masked_softmax(condition, zeros, weights)
  local is_hidden = beneath(condition, "logical_not", "any", "logical_not")
  local scores = is_hidden and beneath(is_hidden, "equal")
  if not (scores and rawequal(beneath(weights, "nn.softmax"), scores)) then return nil end
  local any, compared = condition.args[1], relay.known_values(is_hidden.args[2]) or {}
  return op_of(zeros) == "full" and zeros.attrs.value == 0 and #compared == 1
    and compared[1] == -math.huge and extents.same_shape(zeros.shape, scores.shape)
    and any.attrs.keepdims and is_last_axis(any) and is_last_axis(weights) and scores or nil
end

---The two stacks of matrices, if these are them with their first axes made into one.
---@param a tvm.Value
---@param b tvm.Value
---@return tvm.Value[]?
function spellings.unflattened(a, b)
  local sources = {}
  for position, flat in ipairs({ a, b }) do
    local source = beneath(flat, "reshape")
    local rank = source and #source.shape or 0
    if rank <= 3 or #flat.shape ~= 3
      or not extents.same_shape(shapes.slice(source.shape, rank - 1), shapes.slice(flat.shape, 2))
    then
      return nil
    end
    sources[position] = source
  end
  local function batch_of(source) return shapes.slice(source.shape, 1, #source.shape - 2) end
  return extents.same_shape(batch_of(sources[1]), batch_of(sources[2])) and sources or nil
end

return spellings
