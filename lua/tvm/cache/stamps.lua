-- Whether the compiler's files are as they were. Asking about each is much of the cost of a hit, so
-- an entry lists the Lua files that its process had loaded, and only those are asked about.

local system = require("tvm.system")

local stamps = {}

local SOURCES = debug.getinfo(1, "S").source:match("^@(.*)cache[/\\]stamps%.lua$") or ""

---@return integer stamp
---@return number changed When the latest of the files did.
local function stamp_of(folder, names) return table.unpack(system.stamp(folder, names)) end

---@return integer stamp
---@return number changed
function stamps.of_libraries()
  local native = package.searchpath("tvm.native", package.cpath) or ""
  return stamp_of(".", native .. "\0" .. (package.searchpath("tvm.compiler", package.cpath) or ""))
end

---@param names string As `loaded_sources` gave them.
---@return integer stamp
---@return number changed
function stamps.of_sources(names) return stamp_of(SOURCES, names) end

---@return string names
function stamps.loaded_sources()
  local names, template = {}, SOURCES .. "?.lua;" .. SOURCES .. "?/init.lua"
  for module in pairs(package.loaded) do
    local name = type(module) == "string" and module:match("^tvm%.(.+)")
    local path = name and package.searchpath(name, template)
    names[#names + 1] = path and path:sub(#SOURCES + 1) or nil
  end
  return table.concat(names, "\0")
end

return stamps
