-- The case of ASCII letters. Lua's own functions follow the host's locale, and in a Turkish one the
-- capital of `i` is not `I`.

local ascii = {}

local LOWER, UPPER = {}, {}
for code = ("A"):byte(), ("Z"):byte() do
  local capital, small = string.char(code), string.char(code + 32)
  LOWER[capital], UPPER[small] = small, capital
end

---@param text string
---@return string
function ascii.lower(text) return (text:gsub("[A-Z]", LOWER)) end

---@param text string
---@return string
function ascii.upper(text) return (text:gsub("[a-z]", UPPER)) end

---A path's extension, in small letters and without its dot.
---@param path string
---@return string?
function ascii.extension(path) return ascii.lower(path):match("%.([^./\\]*)$") end

return ascii
