-- The flag --remote: compiling for another machine, and running there.

local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local native = require("tvm.native")
local number_option = require("tvm.cli.number_option")
local progress = require("tvm.cli.progress")
local tables = require("tvm.tables")

local remote = {}

---@param parser table An argparse command.
function remote.declare(parser)
  parser:option("--remote", "Run on the device that this command reaches, as in "
    .. "'ssh pi ./tvm-server'. Its processor is then the default target."):argname("COMMAND")
  number_option(parser, "--remote-timeout", "a positive number of seconds",
    "How long that device may stay silent. By default 60."):argname("SECONDS")
end

---Where a command's models run: here, or on the device that --remote reaches.
---@class tvm.cli.Place
---@field package args table
---@field package device? tvm.remote.Device
local Place = {}
Place.__index = Place

---@param args table What argparse gave.
---@return tvm.cli.Place
function remote.place(args) return setmetatable({ args = args }, Place) end

function Place:__close()
  if self.device then self.device:close() end
end

---It connects on first use, and again after a model has brought the server down.
local function device_of(self)
  if not (self.device and self.device:is_connected()) then
    self.device = progress.during("the device", "connecting", require("tvm.remote").connect,
      self.args.remote,
      { timeout = self.args.remote_timeout, foreground = require("term").isatty(io.stdin) })
  end
  return self.device
end

---Whether it runs only the export that is linked into it.
---@return boolean
function Place:is_bare() return self.args.remote ~= nil and device_of(self).is_bare end

---@return integer
function Place:threads()
  return self.device and self.device.threads or self.args.threads or native.get_threads()
end

local function load_on(device, path, options)
  if device.is_bare then
    local linked = device:load()
    console.note(("the device runs '%s', which is linked into it, in place of %s")
      :format(linked.name, path))
    return linked
  end
  if options.threads then device:set_threads(options.threads) end
  if compiler.is_export(path) then
    compiler.check_unchanged(path, options)
    return progress.during(path, "uploading", device.load, device, path)
  end
  local settings = tables.with({ target = device.target }, options)
  local here = compiler.compile(path, settings)
  local there =
    progress.during(path, "uploading", device.load, device, here, { target = settings.target })
  there.quantization = here.quantization
  return there
end

---As compiler.compile. For a device, the time includes the upload.
---@param path string
---@param options tvm.CompileOptions
---@return tvm.Model model
---@return number seconds
function Place:compile(path, options)
  if not self.args.remote then return compiler.compile(path, options) end
  local device = device_of(self)
  local started = native.seconds()
  local model = compiler.expect_model(path, load_on(device, path, options))
  return model, native.seconds() - started
end

return remote
