-- Objects that stand for other processes, for callers whose arguments are generated. Once this is
-- loaded, no command is started but the build's own tvm-server, and no Redis server is reached.

local plugin = require("tvm.plugin")
local process = require("tvm.process")
local servers = require("spec.support.servers")
local tvm = require("tvm")

local fenced = {}

fenced.URL = "unix:///absent.socket"

local SERVER = { servers.path }
local spawn = process.spawn

function process.spawn(words, given)
  if words ~= SERVER then error("fenced", 0) end
  return spawn(words, given)
end

-- Redis is there, and empty, only while a queue is being made.
local is_redis_up = false

plugin["redis.connect"] = function() return not is_redis_up and "fenced" or nil end
plugin["redis.command"] = function() return not is_redis_up and { lost = "fenced" } end
plugin["redis.start_pulse"] = function() error("fenced", 0) end

function fenced.queue()
  is_redis_up = true
  local queue = tvm.fleet.connect(fenced.URL)
  is_redis_up = false
  return queue
end

local device, loaded

-- A remote device with a model and a kernel on it. They are made again only if a call has ended it.
function fenced.remote(model, kernel)
  if not (device and device:is_connected()) then
    device = tvm.remote.connect(SERVER)
    loaded = { device:load(model), device:load(kernel) }
  end
  device:set_timeout(60)
  return device, table.unpack(loaded)
end

return fenced
