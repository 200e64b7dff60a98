-- Reading and writing whole files.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")

local MARKED_BYTES = 64

local files = {
  ---How a module starts, and so a file of weights.
  MODULE_MARK = "\x89TVM module",
}

---Lua's message starts with the name that it was given, which may be a temporary one.
local function raise(action, path, message)
  errors.raise("cannot %s '%s': %s", action, path, message:match("^.*: (.*)$") or message)
end

local function open(action, path, name, mode)
  if type(path) ~= "string" then
    errors.raise("the path to %s must be a string, not %s", action, errors.describe(path))
  end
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

---Raise if another program's file is there. Its name may be one that the user never thought of.
---@param path string
---@param mark string What the first line of each file of ours holds.
---@param what string Such a file, for the message.
function files.expect_ours(path, mark, what)
  local file = io.open(path, "rb")
  local start = file and file:read(MARKED_BYTES)
  if file then file:close() end
  if start and not start:match("[^\n]*"):find(mark, 1, true) then
    errors.raise("'%s' exists and is not %s; remove it, or choose another name", path, what)
  end
end

---Replace the file in one step, so that a failure or a reader never finds part of it.
---@param path string
---@param fill fun(temporary: string) Writes the new file under another name, at which one exists.
function files.replace(path, fill)
  -- A live table's address sets this apart from other threads, and the clock from forked processes.
  local token = {}
  local temporary = ("%s.%p%09d.tmp"):format(path, token, math.floor(native.seconds() % 1 * 1e9))
  open("write", path, temporary, "wb"):close()
  local is_filled, failure = pcall(fill, temporary)
  if is_filled then failure = native.replace_file(temporary, path) end
  if not failure then return end
  os.remove(temporary)
  if is_filled or tostring(failure):find(temporary, 1, true) then raise("write", path, failure) end
  error(failure, 0)
end

---@param path string
---@param content string
function files.write(path, content)
  files.replace(path, function(temporary)
    local file = open("write", path, temporary, "wb")
    local _, write_failure = file:write(content)
    local _, close_failure = file:close()
    if write_failure or close_failure then raise("write", path, write_failure or close_failure) end
  end)
end

return files
