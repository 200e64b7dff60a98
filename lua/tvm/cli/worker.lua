-- tvm worker: join a fleet, and run the trials that tuners give it.

local console = require("tvm.cli.console")

---@class tvm.WorkerCommand: tvm.Command
local worker = {
  summary = "Run tuning trials for a fleet.",
  description = "Take tuning jobs from a Redis server, until Ctrl-C. They are data, and are "
    .. "compiled here. A password may be in TVM_REDIS_PASSWORD, where other users cannot see it.",
}

function worker.declare(parser)
  parser:option("--redis", "The server, as in redis://host:6379."):argname("URL"):count(1)
  parser:option("--device", "The kind of device whose jobs to take. By default 'cpu'.")
    :argname("KIND")
  parser:option("--remote", "Time on the device that this command reaches, as in "
    .. "'ssh pi ./tvm-server'."):argname("COMMAND")
end

function worker.execute(args)
  local handle, about =
    require("tvm.autotvm.worker").handler({ device = args.device, remote = args.remote })
  require("tvm.fleet").work({
    url = args.redis, device = args.device, handle = handle, about = about, report = console.note,
  })
  return true
end

return worker
