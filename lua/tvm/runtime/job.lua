-- A run that outlasts the call that began it: on the model's own thread, or in slices on this one.

local errors = require("tvm.runtime.errors")

---The native half; see csrc/lua/job.c. It keeps the model and the tensors alive.
---@class tvm.NativeJob
---@field done fun(self: tvm.NativeJob): boolean
---@field advance fun(self: tvm.NativeJob, seconds: number): boolean
---@field wait fun(self: tvm.NativeJob, args: any[]) Leaves the outputs in `args`.
---@field cancel fun(self: tvm.NativeJob)

---@class tvm.Job
---@field package native tvm.NativeJob
---@field package args any[]
---@field package deliver fun(args: any[]): tvm.Tensors
local Job = { __name = "Job" }
Job.__index = Job

local function native_of(self, name)
  if getmetatable(self) == Job then return self.native end
  errors.raise("%s is a method; write job:%s(...)", name, name)
end

---Whether it has succeeded, failed or been cancelled. It never waits.
---@return boolean
function Job:done()
  return native_of(self, "done"):done()
end

---Return when it is done. Raises if it failed or was cancelled.
---@return tvm.Tensors out
function Job:wait()
  native_of(self, "wait"):wait(self.args)
  return self.deliver(self.args)
end

---Work for about that long, on the calling thread. Only for a job from `model:steps`.
---@param seconds number
---@return boolean is_complete
function Job:advance(seconds)
  local native = native_of(self, "advance")
  if type(seconds) ~= "number" then
    errors.raise("advance: expected a time in seconds, not %s", errors.describe(seconds))
  end
  local is_complete = native:advance(seconds)
  if is_complete then self:wait() end
  return is_complete
end

---Stop it, unless it is done. The model's state is as before it, and its outputs are undefined.
function Job:cancel()
  native_of(self, "cancel"):cancel()
end

Job.__close = Job.cancel

---@param native tvm.NativeJob
---@param args any[]
---@param deliver fun(args: any[]): tvm.Tensors Gives the table of outputs.
---@return tvm.Job
return function(native, args, deliver)
  return setmetatable({ native = native, args = args, deliver = deliver }, Job)
end
