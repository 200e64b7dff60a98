-- The tvm-server of the build under test, and lines that end in one or only pretend to.

local frames = require("tvm.remote.frames")
local wire = require("tvm.remote.wire")

local servers = {}

servers.path = package.searchpath("tvm.native", package.cpath):gsub("lib/tvm/native.so$", "")
  .. "bin/tvm-server"

local function frame(magic, kind, sequence, payload)
  return frames.header(magic, frames.KIND[kind], sequence, payload) .. payload
end

function servers.request(sequence, ...)
  return frame(frames.REQUEST_MAGIC, "request", sequence, wire.encode(wire.list(...)))
end

function servers.reply(kind, sequence, payload)
  return frame(frames.REPLY_MAGIC, kind, sequence, payload or "")
end

-- What a small board would say first.
servers.GREETING = servers.reply("started", 0) .. servers.reply("result", 1,
  wire.encode({ target = "cortex-m4", threads = 1, is_bare = true }))

return servers
