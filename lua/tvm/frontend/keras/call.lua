-- What a Keras translation may ask of its node, beyond what every format's may.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")

---@class tvm.KerasCall: tvm.ImportCall
---@field source tvm.KerasNode
---@field masks table<tvm.Value, tvm.Value> Of those of its inputs that have one.
---@field result_mask? tvm.Value What a translation gives as the mask of its first output.
local Call = require("tvm.frontend.common.call").subclass()

local INPUT = {}

---What stands for one of a node's inputs in its arguments.
---@param position integer
---@return table
function Call.input_at(position) return setmetatable({ position = position }, INPUT) end

---@param item any
---@return boolean
function Call.is_input(item) return getmetatable(item) == INPUT end

local function holds_fraction(literal)
  if type(literal) ~= "table" then return math.type(literal) == "float" end
  for _, item in ipairs(literal) do
    if holds_fraction(item) then return true end
  end
  return false
end

---A Python number takes the dtype of the tensors beside it, as far as that can hold it.
function Call:literal(value)
  local dtype = self.inputs[#self.inputs] and self.inputs[#self.inputs].dtype or "float32"
  if type(value) == "table" and type(value.config) == "table" then
    value, dtype = value.config.value, value.config.dtype
  elseif type(value) == "boolean" then
    dtype = "bool"
  elseif not dtypes.is_float(dtype) and holds_fraction(value) then
    dtype = "float32"
  elseif dtype == "bool" then
    dtype = "int32"
  end
  if type(value) == "string" or value == nil then errors.raise("an argument is no tensor") end
  return relay.const(type(value) == "table" and nd.array(value, { dtype = dtype })
    or nd.full({}, value, { dtype = dtype }))
end

---One of a call's arguments, as a tensor.
---@param item any
---@return tvm.Value
function Call:operand(item)
  if type(item) == "table" and #item == 1 and Call.is_input(item[1]) then item = item[1] end
  if Call.is_input(item) then return self.inputs[item.position] end
  if type(item) == "table" and #item > 0 then
    for _, entry in ipairs(item) do
      if Call.is_input(entry) then return (self:call("stack", self:operands(item))) end
    end
  end
  return self:literal(item)
end

---@param items any
---@return tvm.Value[]
function Call:operands(items)
  if type(items) ~= "table" or #items == 0 then items = { items } end
  return lists.map(items, function(item) return self:operand(item) end)
end

---Whether the file is of Keras 3 or later.
---@return boolean
function Call:is_modern() return self.source.layer.version >= 300 end

---Whether recurrent layers and TimeDistributed give their outputs a mask, as until Keras 3.16.
---@return boolean
function Call:passes_step_masks() return self.source.layer.version < 316 end

---In the dtype that the layer computes in. A policy of 16-bit floats is only about speed.
---@param x tvm.Value
---@return tvm.Value
function Call:real(x)
  return self:cast(x, self.attributes.dtype == "float64" and "float64" or "float32")
end

---@param name string
---@return tvm.Value weight Nil if the layer's settings leave it out.
function Call:weight(name)
  local position = self.source.weights[name]
  return position and self:real(self.inputs[position])
end

---@return "channels_first"|"channels_last"
function Call:layout() return self.attributes.data_format end

---@return integer
function Call:channel_axis() return self:layout() == "channels_first" and 1 or -1 end

---The axis that is first among those of an image.
---@return integer
function Call:first_spatial_axis() return self:layout() == "channels_first" and 2 or 1 end

---A setting that has one number for each of so many axes, or one for all.
---@param name string
---@param count integer
---@param default? integer[]
---@return integer[]
function Call:per_axis(name, count, default)
  local given, values = self.attributes[name] or default or self:required(name), {}
  if #given ~= 1 and #given ~= count then
    errors.raise("%s must have %d entries, not %d", name, count, #given)
  end
  for position = 1, count do values[position] = given[position] or given[1] end
  return values
end

---@param x tvm.Value
---@param rank integer
function Call.expect_rank(x, rank)
  if #x.shape ~= rank then errors.raise("needs data of rank %d, not %d", rank, #x.shape) end
end

---With an axis of 1 inserted.
---@param x tvm.Value
---@param axis integer
---@return tvm.Value
function Call:expanded(x, axis) return (self:call("expand_dims", { x }, { axis = axis })) end

---The tensors in the one dtype that can hold them all.
---@param values tvm.Value[]
---@return tvm.Value[]
function Call:promoted(values)
  local function rank_of(dtype)
    return dtypes.is_float(dtype) and 100 + dtypes.bits(dtype)
      or dtype == "bool" and 0 or dtypes.bits(dtype)
  end
  local dtype = values[1].dtype
  for _, value in ipairs(values) do
    if rank_of(value.dtype) > rank_of(dtype) then dtype = value.dtype end
  end
  return lists.map(values, function(value) return self:cast(value, dtype) end)
end

return Call
