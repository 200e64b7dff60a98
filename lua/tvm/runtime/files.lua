-- Reading and writing whole files.

local errors = require("tvm.runtime.errors")

local files = {}

---Lua's message starts with the name that it was given, which may be a temporary one.
local function raise(action, path, message)
  errors.raise("cannot %s '%s': %s", action, path, message:match("^.*: (.*)$") or message)
end

local function open(action, path, name, mode)
  if path:find("\0", 1, true) then raise(action, path, "the path contains a zero byte") end
  local file, message = io.open(name, mode)
  if not file then raise(action, path, message) end
  return file --[[@as file*]]
end

---@param path string
---@return string
function files.read(path)
  local file = open("read", path, path, "rb")
  local content, message = file:read("*a")
  file:close()
  if not content then raise("read", path, message) end
  return content
end

---Replace the file in one step, so that a failure or a reader never finds part of it.
---@param path string
---@param content string
function files.write(path, content)
  -- A live table's address sets this apart from other threads and, all but surely, processes.
  local token = {}
  local temporary = ("%s.%p.tmp"):format(path, token)
  local file = open("write", path, temporary, "wb")
  local _, write_failure = file:write(content)
  local _, close_failure = file:close()
  local failure = write_failure or close_failure or select(2, os.rename(temporary, path))
  if failure then
    os.remove(temporary)
    raise("write", path, failure)
  end
end

return files
