-- What an ONNX translation may ask of its node, beyond what every format's may.

local errors = require("tvm.runtime.errors")
local model_file = require("tvm.frontend.onnx.model_file")

---@class tvm.OnnxCall: tvm.ImportCall
local Call = require("tvm.frontend.common.call").subclass()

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

return Call
