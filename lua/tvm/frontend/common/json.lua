-- The JSON in a model's file.

local dkjson = require("dkjson")
local errors = require("tvm.runtime.errors")

local json = {}

---dkjson takes `{ "a" 1 }` for a list and `[ "a": 1 ]` for an object. Damage would pass unseen.
local function with_keys_of(kind)
  return {
    __newindex = function(container, key, value)
      assert(type(key) == kind)
      rawset(container, key, value)
    end,
  }
end

---@param text string An object or a list.
---@param null? any What stands for a null, which is otherwise left out.
---@return table
function json.decode(text, null)
  local objects, lists = with_keys_of("string"), with_keys_of("number")
  local ok, value = pcall(dkjson.decode, text, 1, null, objects, lists)
  objects.__newindex, lists.__newindex = nil, nil
  if value == "not enough memory" and not ok then error(value, 0) end
  if not (ok and type(value) == "table") then errors.raise("its description is not valid JSON") end
  return value
end

return json
