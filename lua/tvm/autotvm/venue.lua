-- Where trials run: on this machine, on a remote device, or on a fleet's workers.

local errors = require("tvm.runtime.errors")
local records = require("tvm.records")
local target = require("tvm.target")

local venue = {}

---@class tvm.VenueOptions
---@field remote? string The command that reaches a device, as for `tvm.remote.connect`.
---@field redis? string The URL of a fleet's server.
---@field device? string The kind of device whose workers take the trials.

---@param types table<string, string> A function's own options.
---@return table<string, string>
function venue.with_options(types)
  types.remote, types.redis, types.device = "string", "string", "string"
  return types
end

---The processor on which trials will run, if it is not this one.
---@param given tvm.VenueOptions
---@return tvm.Target?
function venue.target(given)
  if given.redis then return require("tvm.autotvm.fleet").target(given) end
  if not given.remote then return nil end
  local device <close> = require("tvm.remote").connect(given.remote)
  return target.create(device.target)
end

local function processor_of(machine) return records.place(machine).processor end

---Else what was timed on the device would be recorded for this machine.
local function check_remote(caller, given, ring)
  local own = processor_of(ring.target)
  if own ~= processor_of(target.create()) then return end
  local theirs = processor_of(venue.target(given))
  if theirs ~= own then
    errors.raise("%s: the device has the processor '%s', but the target is this machine's, '%s'; "
      .. "compile for the device's `target`", caller, theirs, own)
  end
end

---@param caller string
---@param given tvm.VenueOptions
---@param ring tvm.Ring
---@return tvm.Judge judge To be closed.
function venue.open(caller, given, ring)
  if given.redis and given.remote then
    errors.raise("%s: with `redis`, each worker is given its own `remote`", caller)
  elseif given.device and not given.redis then
    errors.raise("%s: `device` names a kind of worker, so it needs `redis`", caller)
  end
  if given.redis then return require("tvm.autotvm.fleet").new(ring, given) end
  if given.remote then check_remote(caller, given, ring) end
  return require("tvm.autotvm.judge").new(ring, given.remote)
end

return venue
