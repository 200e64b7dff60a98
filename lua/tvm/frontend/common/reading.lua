-- The errors with which every format's reader refuses a file.

local errors = require("tvm.runtime.errors")

local reading = {}

---@param path any
---@param what string Such as "a Keras model".
function reading.expect_path(path, what)
  if type(path) ~= "string" then
    errors.raise("the path of %s must be a string, not a %s", what, type(path))
  end
end

---`read(...)`, whose errors then name the file.
---@param path string
---@param what string
---@param read function
---@param ... any
---@return any
function reading.attempt(path, what, read, ...)
  local ok, result = pcall(read, ...)
  if not ok then errors.raise("cannot read %s as %s: %s", path, what, errors.message(result)) end
  return result
end

return reading
