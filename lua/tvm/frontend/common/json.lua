-- The JSON in a model's file.

local dkjson = require("dkjson")
local errors = require("tvm.runtime.errors")

local json = {}

---@param text string An object or a list.
---@param null? any What stands for a null, which is otherwise left out.
---@return table
function json.decode(text, null)
  local ok, value = pcall(dkjson.decode, text, 1, null, nil, nil)
  if not (ok and type(value) == "table") then errors.raise("its description is not valid JSON") end
  return value
end

return json
