-- The option `padded`: inputs and outputs whose rows may lie any distance apart.
--
--   before:  frame: uint8[h, w, 3]     frame[y, x, c] is at (y * w + x) * 3 + c
--   after:   strides { pitch, 3, 1 }   frame[y, x, c] is at y * pitch + x * 3 + c

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")

---A last axis this short is a pixel's channels, and belongs to the row.
local MOST_CHANNELS = 4

local padded = {}

---The buffer, with a stride that each call binds for every axis outside its rows.
---@param buffer tvm.Node
---@return tvm.Node
function padded.buffer(buffer)
  local shape, strides = buffer.shape, {}
  local last = shape[#shape]
  local has_channels = #shape >= 3 and type(last) == "number" and last <= MOST_CHANNELS
  for position, extent in ipairs(shape) do
    local name = ("%s_stride%d"):format(buffer.name, position - 1)
    strides[position] = position == #shape and 1 or position == #shape - 1 and has_channels and last
      or extent == 1 and 0 or ir.make("Var", { name = name, role = "scalar", dtype = "int64" })
  end
  return buffer:with({ strides = strides })
end

local function long_axes(shape)
  local positions = {}
  for position, extent in ipairs(shape) do
    if extent ~= 1 then positions[#positions + 1] = position end
  end
  return positions
end

local function is_same(a, b)
  if type(a) == "number" or type(b) == "number" then return rawequal(a, b) end
  return ir.structural_equal(a, b)
end

---The buffer's strides, for a shape that differs from its own only in axes of extent 1.
---@return tvm.Dim[]? strides
---@return integer? row_position
local function strides_for(shape, buffer)
  local own, wanted, strides, row_position = long_axes(buffer.shape), long_axes(shape), {}, nil
  if #own ~= #wanted then return nil end
  for position = 1, #shape do strides[position] = 0 end
  for number, position in ipairs(wanted) do
    if not is_same(shape[position], buffer.shape[own[number]]) then return nil end
    strides[position] = buffer.strides[own[number]]
    if ir.kind(strides[position]) == "Var" then row_position = position end
  end
  return strides, row_position
end

---Whether a step reads or writes a padded buffer.
---@param step tvm.PendingInvoke
---@param buffers table<any, tvm.Node>
---@return boolean
function padded.is_used(step, buffers)
  for _, home in ipairs(step.homes) do
    if #buffers[home.owner].strides > 0 and not home.is_in_cache then return true end
  end
  return false
end

---Lower a step for the strides of its buffers.
---@param step tvm.PendingInvoke
---@param buffers table<any, tvm.Node>
---@param target tvm.Target
---@return tvm.Node func
function padded.lower(step, buffers, target)
  local strides = {}
  local func = kernel.lower(step.group, target, function(position, tensor)
    local home = step.homes[position]
    local buffer, row_position = buffers[home.owner], nil
    if #buffer.strides == 0 or home.is_in_cache then return end
    if not home.place then strides[position], row_position = strides_for(tensor.shape, buffer) end
    if not strides[position] then
      errors.raise("padded: '%s' is reshaped, sliced or joined in place, so its rows cannot "
        .. "have padding; leave it out, and they are copied", buffer.name)
    end
    if row_position then require("tvm.schedule.rows").pad(tensor, row_position) end
  end)
  local params, replacements = func.params, {}
  for position, own in pairs(strides) do
    replacements[params[position]] = params[position]:with({ strides = own })
    params[position] = replacements[params[position]]
  end
  return ir.substitute(func, replacements):with({ params = params })
end

return padded
