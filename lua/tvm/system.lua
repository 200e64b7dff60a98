-- What is asked of the operating system without loading the compiler: the functions of
-- csrc/cache/keys.c, whose library loads with this file, and the folder of what compiles keep.

local lfs = require("lfs")
local native = require("tvm.native")

native.open_library(assert(package.searchpath("tvm.cache_keys", package.cpath)))

---@type table<string, function>
local system = {}

for _, name in ipairs({ "digest", "digest_file", "stamp", "now", "processor", "open_folder",
  "close_folder", "hold_file" }) do
  system[name] = native.find_function("cache." .. name)
end

---@param name string Of the environment.
---@return string? value Nil if it is empty.
function system.variable(name)
  local value = os.getenv(name)
  return value ~= "" and value or nil
end

---The folder for all that this user's compiles keep.
---@return string?
function system.own_folder()
  local home = system.variable("HOME")
  local usual = system.variable("XDG_CACHE_HOME") or home and home .. "/.cache"
  return system.variable("TVM_CACHE_DIR") or usual and usual .. "/tvm"
end

---Make each folder that a slash follows in the path, as far as that can be done.
---@param path string
function system.make_folders(path)
  for slash in path:gmatch(".()/") do lfs.mkdir(path:sub(1, slash - 1)) end
end

return system
