-- What the name of a dtype says. A custom one, like "custom[float8]8", may have any word in it.

local dtypes = {}

---@param dtype string? A tuple has none.
---@return string? name "posit", of "custom[posit]16"; nil unless it is custom.
function dtypes.custom_name(dtype) return dtype and dtype:match("^custom%[(.*)%]") end

---@param dtype string?
---@return boolean
function dtypes.is_custom(dtype) return dtypes.custom_name(dtype) ~= nil end

---The number rules and the operators take every custom type for a float.
---@param dtype string
---@return boolean
function dtypes.is_float(dtype) return dtype:find("^b?float") ~= nil or dtypes.is_custom(dtype) end

---@param dtype string
---@return integer bits Of one lane.
function dtypes.bits(dtype)
  return math.tointeger(tonumber(dtype:match("%](%d+)") or dtype:match("%d+"))) or 8
end

---The dtype of the tensors that hold such elements: for a custom one, an unsigned integer.
---@param dtype string
---@return string
function dtypes.storage(dtype) return (dtype:gsub("^custom%[.*%]", "uint")) end

return dtypes
