-- `tvm.remote`: running models and kernels on another machine, through a command that reaches its
-- tvm-server.

local Connection = require("tvm.remote.connection")
local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local kernel = require("tvm.remote.kernel")
local model = require("tvm.remote.model")
local nd = require("tvm.runtime.nd")
local options = require("tvm.runtime.options")
local process = require("tvm.process")
local specializing = require("tvm.remote.specializing")
local target_of = require("tvm.remote.processor")
local tensors = require("tvm.remote.tensors")

local remote = {}

local DEFAULT_TIMEOUT = 60
local IS_EXPORT = { so = true, dll = true, dylib = true }

---@class tvm.remote.Device
---@field target string For its processor.
---@field threads integer
---@field is_bare boolean It has no operating system, and runs only the export that is linked in.
---@field package extension string Of its exports.
---@field package connection tvm.remote.Connection
local Device = {}
Device.__index = Device

local function connection_of(self, method)
  if getmetatable(self) == Device then return self.connection end
  errors.raise("%s is a method; write device:%s(...)", method, method)
end

local function exported(self, compiled, target)
  local workshop <close> = require("tvm.export.workshop").new()
  local path = workshop:file(self.extension)
  compiled:export(path, { target = target or self.target })
  return files.read(path)
end

---A module that names a file of weights gets the one beside it.
local function upload_file(connection, path)
  local bytes = files.read(path)
  local described = connection:request("load", bytes, "")
  if type(described) ~= "string" then return described end
  local beside = path:match("^(.-)[^/]*$") .. described:match("[%g ]*$"):match("[^/\\]*$")
  local weights = files.read(beside)
  -- The device chose the name, and must not get just any file.
  if weights:sub(1, #files.MODULE_MARK) ~= files.MODULE_MARK then
    errors.raise("load: '%s' is not a file of weights", beside)
  end
  return connection:request("load", bytes, weights)
end

local function adopt(self, described)
  if type(described) == "string" then self.connection:reject("it asks for weights") end
  local held = self.connection:hold(described.handle, self.is_bare)
  return (described.kind == "model" and model or kernel).new(held, described)
end

---@return any loaded
local function upload(self, what, target)
  if type(what) == "string" then
    if IS_EXPORT[ascii.extension(what)] then
      return adopt(self, upload_file(self.connection, what))
    end
    what = require("tvm.cache")(what, { target = target or self.target })
  end
  if type(what) ~= "table" or not what.export then
    errors.raise("load: expected a model, a kernel or a path, not %s", errors.describe(what))
  end
  if what.version_for and not what.state[1] then
    return specializing(what, function(version) return upload(self, version, target) end)
  end
  return adopt(self, self.connection:request("load", exported(self, what, target), ""))
end

---Put a model or a kernel on the device, compiled anew for its processor.
---@param what? tvm.Model|tvm.Kernel|string Or the path of an export or of a model's file. Nothing,
---for the export that is linked into a board's server.
---@param given? { target?: tvm.TargetLike } In place of the device's own.
---@return any loaded A tvm.remote.Model or a tvm.remote.Kernel.
function Device:load(what, given)
  local connection = connection_of(self, "load")
  local settings = options.check("load", given, { target = "any" })
  if self.is_bare and what ~= nil then
    errors.raise("load: the device has no operating system; link the export into its server, and "
      .. "call device:load()")
  end
  if self.is_bare then return adopt(self, connection:request("linked")) end
  return upload(self, what, settings.target)
end

---A function that is registered in the server, or in a library that it was started with.
---@param name string
---@return tvm.remote.Kernel
function Device:get_function(name)
  local connection = connection_of(self, "get_function")
  if type(name) ~= "string" then
    errors.raise("get_function: the name must be a string, not %s", errors.describe(name))
  end
  return kernel.new(connection:hold(connection:request("find_function", name)), { name = name })
end

---A copy of a tensor on the device. Models, kernels and functions there take it for a local one.
---@param tensor tvm.NDArray
---@return tvm.remote.Tensor
function Device:upload(tensor)
  local connection = connection_of(self, "upload")
  if not nd.is_tensor(tensor) then
    errors.raise("upload: expected a tensor, not %s", errors.describe(tensor))
  end
  return tensors.upload(connection, tensor)
end

---Limit the device's threads.
---@param count integer The most that a run on the device uses.
function Device:set_threads(count)
  local connection = connection_of(self, "set_threads")
  count = options.check("set_threads", { count = count or false }, { count = "integer" }).count
  if count ~= self.threads then connection:request("set_threads", count) end
  self.threads = count
end

local function checked_timeout(seconds)
  if type(seconds) == "number" and seconds > 0 then return seconds end
  errors.raise("remote: the timeout must be a positive number, not %s", errors.describe(seconds))
end

---Change how long the device may stay silent.
---@param seconds number How long later requests wait for their answers.
function Device:set_timeout(seconds)
  connection_of(self, "set_timeout").timeout = checked_timeout(seconds)
end

---Whether it can still be used.
---@return boolean is_connected False once it is closed, or its line has failed.
function Device:is_connected() return not connection_of(self, "is_connected").failure end

---End the command. Collecting the device, and all that was loaded on it, does the same.
function Device:close() connection_of(self, "close"):close(not self.is_bare) end
Device.__close = Device.close

function Device:__tostring() return "remote device " .. self.target end

---The device at the other end of a connection.
---@param connection tvm.remote.Connection
---@return tvm.remote.Device
function remote.greet(connection)
  local machine = connection:request("hello")
  return setmetatable({
    connection = connection, target = target_of(machine), threads = machine.threads,
    is_bare = machine.is_bare == true, extension = machine.system == "windows" and "dll" or "so",
  }, Device)
end

local function show(text) io.stderr:write(text) end

---@class tvm.remote.Options
---@field timeout? number How long the device may stay silent: 60 seconds by default.
---@field foreground? boolean Let the command ask at the terminal, as for a password. Ctrl-C then
---ends it too.
---@field log? string A file for the command's standard error.

---Start a command whose standard input and output reach a tvm-server.
---@param command string|string[] A line for the shell, or a program and its arguments.
---@param given? tvm.remote.Options
---@return tvm.remote.Device
function remote.connect(command, given)
  local settings = options.check("connect", given,
    { timeout = "number", foreground = "boolean", log = "string" })
  if type(command) ~= "table" and (type(command) ~= "string" or not command:find("%S")) then
    errors.raise("connect: expected a command, like 'ssh pi ./tvm-server', not %s",
      errors.describe(command))
  end
  local timeout = checked_timeout(settings.timeout or DEFAULT_TIMEOUT)
  local words = type(command) == "table" and command or { "sh", "-c", command }
  local child = process.spawn(words, { foreground = settings.foreground, log = settings.log })
  local is_greeted, device =
    pcall(function() return remote.greet(Connection.open(child, timeout, show)) end)
  if is_greeted then return device end
  child:kill()
  error(device, 0)
end

return remote
