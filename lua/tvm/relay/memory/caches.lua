-- An output that is an input with more at the end of one axis: a key-value cache.
--
--   present = concatenate(past, new)       { heads, length, size }
--
-- Both ports take any pitch between heads, so the two can be views of one buffer with room to grow.
-- The runtime then skips the copy of `past`, and only `new` is written.

local arith = require("tvm.arith")
local view = require("tvm.relay.memory.view")

local caches = {}

---Which outputs the options allow to share memory with which inputs.
---@param func tvm.Function
---@param outputs tvm.Value[]
---@param usage? tvm.Usage
---@return fun(input: tvm.Value, output: tvm.Value): boolean
function caches.wanted(func, outputs, usage)
  local state, padded = usage and usage.state or {}, usage and usage.padded or {}
  local names = {}
  for position, name in ipairs(func.attrs.output_names or {}) do names[outputs[position]] = name end
  return function(input, output)
    local name = names[output]
    if not name then return false end
    return state[input.name] == name or padded[input.name] and padded[name] or false
  end
end

---The place of a whole port whose runs, along an axis and those inside it, have an open pitch.
---@param value tvm.Value
---@param position integer
---@return tvm.View
function caches.place_of(value, position)
  local place = view.of_range(value.shape, position, 0, value.shape[position])
  place.pitch = place.pitch and view.scalar("pitch")
  return place
end

---The port, with the strides that put it at its place.
---@param buffer tvm.Node
---@param place tvm.View
---@return tvm.Node
function caches.port(buffer, place)
  if not place.pitch then return buffer end
  local shape, strides = buffer.shape, {}
  local outer = view.count_outer_axes(place, shape) --[[@as integer]]
  for position = #shape, 1, -1 do
    strides[position] = position == outer and place.pitch
      or position == #shape and 1
      or arith.simplify(strides[position + 1] * shape[position + 1])
  end
  return buffer:with({ strides = strides })
end

return caches
