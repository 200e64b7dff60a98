-- A redis-server of a spec's own, on the loopback interface, which keeps nothing on disk.

local process = require("tvm.process")

local Redis = {}
Redis.__index = Redis

-- False if its port is taken.
local function launch(self)
  self.child = process.spawn({ "redis-server", "--bind", "127.0.0.1", "--port", tostring(self.port),
    "--save", "", "--appendonly", "no", "--dir", self.folder, table.unpack(self.arguments) })
  repeat
    local line = self.child:read_line()
    if line and line:find("eady to accept connections") then return true end
  until not line
  return false
end

-- The other arguments are the server's.
function Redis.start(folder, ...)
  local self = setmetatable({ folder = folder, arguments = { ... } }, Redis)
  for attempt = 1, 20 do
    self.port = 20000 + (math.floor(process.now() * 1e6) + attempt) % 10000
    self.place = "127.0.0.1:" .. self.port
    self.url = "redis://" .. self.place
    if launch(self) then return self end
  end
  error("redis-server does not start")
end

function Redis:kill() self.child:kill() end
Redis.__close = Redis.kill

function Redis:revive() assert(launch(self), "redis-server does not start again") end

-- What redis-cli prints for a command.
function Redis:ask(...)
  local child <close> = process.spawn({ "redis-cli", "-h", "127.0.0.1", "-p", tostring(self.port),
    ... })
  local lines = {}
  for line in function() return child:read_line() end do lines[#lines + 1] = line end
  return table.concat(lines, " ")
end

return Redis
