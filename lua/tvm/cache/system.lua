-- The functions of csrc/cache/keys.c, by name. Its library loads with this file.

local native = require("tvm.native")

native.open_library(assert(package.searchpath("tvm.cache_keys", package.cpath)))

---@type table<string, function>
local system = {}

for _, name in ipairs({ "digest", "digest_file", "stamp", "now", "processor", "open_folder",
  "close_folder", "hold_file" }) do
  system[name] = native.find_function("cache." .. name)
end

return system
