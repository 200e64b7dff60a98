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
  parser:option("--target", "What to compile for. By default that device, or this machine.")
    :argname("T")
  parser:option("--require", "Run a Lua file that defines templates or operators.")
    :argname("FILE"):count("*")
end

function worker.execute(args)
  require("tvm.cli.flags").run_required(args.require)
  local handle, about =
    require("tvm.autotvm.worker").handler({ target = args.target, remote = args.remote })
  require("tvm.fleet").work({
    url = args.redis, device = args.device, handle = handle, about = about, report = console.note,
  })
  return true
end

return worker
