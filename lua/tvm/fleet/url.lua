-- Reading a Redis server's URL. No message quotes it, since any part may be a misplaced password.

local errors = require("tvm.runtime.errors")

local DEFAULT_PORT = 6379

---@class tvm.fleet.Server
---@field name string For messages.
---@field address [string, integer] A host and a port, or a socket's path and 0.
---@field login string[][] The commands that each connection starts with.

local function refuse()
  errors.raise("fleet: the URL must be like redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] or "
    .. "unix://[[USER]:PASSWORD@]/PATH")
end

local function unescaped(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---A lone word before the @ is the password, as for redis-cli, unless the variable has that.
local function authentication(credentials)
  local from_variable = os.getenv("TVM_REDIS_PASSWORD") or ""
  local user, password = credentials:match("^(.-):(.*)$")
  if not user then
    user, password = credentials, ""
    if from_variable == "" then user, password = "", credentials end
  end
  password = password ~= "" and unescaped(password) or from_variable
  if user ~= "" then return { "AUTH", unescaped(user), password } end
  return password ~= "" and { "AUTH", password } or nil
end

local function on_network(place, login)
  local host, rest = place:match("^%[([%x:.]+)%](.*)$")
  if not host then host, rest = place:match("^([%w._-]+)(.*)$") end
  if not host then refuse() end
  local digits, path = rest:match("^:(%d+)(.*)$")
  local port = digits and math.tointeger(tonumber(digits)) or not digits and DEFAULT_PORT
  local database = (path or rest):match("^/(%d*)$") or (path or rest) == "" and ""
  if not (port and database) or port < 1 or port > 0xFFFF then refuse() end
  login[#login + 1] = database ~= "" and { "SELECT", database } or nil
  local name = (host:find(":") and "[%s]:%d" or "%s:%d"):format(host, port)
  return { name = name, address = { host, port }, login = login }
end

---@param url any
---@return tvm.fleet.Server
return function(url)
  if type(url) ~= "string" or url:find("\0") then refuse() end
  local scheme, rest = url:match("^(%a+)://(.*)$")
  if scheme == "rediss" then
    errors.raise("fleet: TLS (rediss://) is not supported; reach the server through a tunnel")
  elseif scheme ~= "redis" and scheme ~= "unix" then
    refuse()
  end
  local credentials, place = rest:match("^(.*)@(.*)$")
  local login = { authentication(credentials or "") }
  place = place or rest
  if scheme == "redis" then return on_network(place, login) end
  if not place:find("^/[^?]+$") then refuse() end
  return { name = place, address = { unescaped(place), 0 }, login = login }
end
