-- One ONNX node while it is translated: what a translation may ask of it.

local errors = require("tvm.runtime.errors")
local model_file = require("tvm.frontend.onnx.model_file")
local relay = require("tvm.relay")
local translations = require("tvm.frontend.onnx.translations")

---@class tvm.OnnxCall
---@field name string
---@field opset integer
---@field attributes table<string, any> Those that the node gives.
---@field inputs table<integer, tvm.Value> By position; an optional one may be nil.
---@field input_names string[]
---@field output_names string[]
local Call = {}
Call.__index = Call

---@param node tvm.OnnxNode
---@param inputs table<integer, tvm.Value>
---@param opset integer
---@return tvm.OnnxCall
function Call.new(node, inputs, opset)
  return setmetatable({
    name = node.name,
    opset = opset,
    attributes = translations.attribute_values(node),
    inputs = inputs,
    input_names = node.inputs,
    output_names = node.outputs,
  }, Call)
end

---Add a call of one of our operators, under this node's name.
---@param op string
---@param args tvm.Value[]
---@param attrs? table
---@return tvm.Value ... One for each result.
function Call:call(op, args, attrs) return relay.call(op, args, attrs, self.name) end

---@param value tvm.Value
---@param dtype string
---@return tvm.Value
function Call:cast(value, dtype)
  return value.dtype == dtype and value or self:call("cast", { value }, { dtype = dtype })
end

---@param value tvm.Value
---@param shape tvm.Dim[] In which 0 means 0.
---@return tvm.Value
function Call:reshape(value, shape)
  return self:call("reshape", { value }, { newshape = shape, allowzero = true })
end

---An attribute that has no default.
---@param name string
---@return any
function Call:required(name)
  return self.attributes[name] or errors.raise("attribute '%s' is missing", name)
end

---An integer attribute that stands for a boolean.
---@param name string
---@param default? boolean
---@return boolean
function Call:flag(name, default)
  if self.attributes[name] == nil then return default or false end
  return self.attributes[name] ~= 0
end

---The dtype that an attribute names, if it is given.
---@param name string
---@return string?
function Call:dtype(name)
  if not self.attributes[name] then return nil end
  local dtype, supported = model_file.element_type(self.attributes[name])
  if not supported then errors.raise("attribute '%s': %s is not supported", name, dtype) end
  return dtype
end

---The tensor that an attribute holds, if it is given.
---@param name string
---@return tvm.NDArray?
function Call:tensor(name)
  local stored = self.attributes[name]
  if stored and stored.problem then errors.raise("attribute '%s': %s", name, stored.problem) end
  return stored and stored.data
end

---The elements of an input that must be known at compile time; nil if it is left out.
---@param position integer
---@return (number|tvm.Expr)[]?
function Call:known(position)
  local input = self.inputs[position]
  if not input then return nil end
  return relay.known_values(input) or errors.raise(
    "the elements of '%s' are needed at compile time, but depend on an input of the model; "
      .. "bind that input with the `constants` option", self.input_names[position])
end

---A setting that is an attribute in older opsets and an input in newer ones; nil if neither.
---@param attribute string
---@param position integer
---@return any
function Call:setting(attribute, position)
  return self.attributes[attribute] or self:known(position)
end

---The same for one that has no default.
---@param attribute string
---@param position integer
---@return any
function Call:required_setting(attribute, position)
  return self:setting(attribute, position) or errors.raise("'%s' is missing", attribute)
end

---@param position integer
---@return boolean
function Call:wants_output(position) return (self.output_names[position] or "") ~= "" end

return Call
