-- Trials on this machine, or on a device that it reaches: make both sides' code, and have a child
-- process check and time it.

local Workshop = require("tvm.export.workshop")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local json = require("tvm.formats.json")
local lfs = require("lfs")
local plugin = require("tvm.plugin")
local process = require("tvm.process")
local recipes = require("tvm.recipes")
local system = require("tvm.system")
local workloads = require("tvm.autotvm.workloads")

---Longer than any sound kernel takes to compile and time.
local LONGEST_KERNEL_SECONDS = 20

---@class tvm.TuningTrial
---@field workload tvm.Workload
---@field holder table The choices to beat.
---@field challenger? table Without one, the holder is only profiled.
---@field wants_steps? boolean
---@field codes? table<table, tvm.Code> By its choices, code that need not be made again.

---@class tvm.CodeFile
---@field kind "kernel"|"model"
---@field path string
---@field samples tvm.Argument[][]|string As in a request.
---@field digest? string Of a kernel.

---What runs trials. A fleet has the same methods.
---@class tvm.Judge
---@field ring tvm.Ring
---@field width integer How many trials it can run at once.
---@field private remote? string
---@field private workshop tvm.Workshop
---@field private made table<string, table<string, tvm.CodeFile>> By workload, and by choices.
---@field private child? tvm.process.Child
---@field private scratch? string The folder for that child's own files.
---@field private waiting tvm.TuningTrial[]
local Judge = {}
Judge.__index = Judge

---@param ring tvm.Ring
---@param remote? string The command that reaches a device.
---@return tvm.Judge
function Judge.new(ring, remote)
  return setmetatable({ ring = ring, remote = remote, width = 1, waiting = {},
    workshop = Workshop.new(), made = {} }, Judge)
end

local function remove_tree(path)
  if lfs.symlinkattributes(path, "mode") == "directory" then
    for name in lfs.dir(path) do
      if name ~= "." and name ~= ".." then remove_tree(path .. "/" .. name) end
    end
  end
  os.remove(path)
end

---A child that is killed in the middle of a compile cannot remove its files.
---@private
function Judge:dismiss()
  if self.child then self.child:kill() end
  if self.scratch then remove_tree(self.scratch) end
  self.child, self.scratch = nil, nil
end

function Judge:__close()
  local _ <close> = self.workshop
  self:dismiss()
end
Judge.__gc = Judge.__close

---@private
function Judge:start()
  self.scratch = self.workshop:file("child")
  lfs.mkdir(self.scratch)
  local env = { LUA_PATH_5_4 = package.path, LUA_CPATH_5_4 = package.cpath, LUA_INIT_5_4 = "",
    TMPDIR = self.scratch, TVM_REDIS_PASSWORD = false }
  env.TVM_NUM_THREADS = not self.remote and tostring(require("tvm.native").get_threads()) or nil
  self.child = process.spawn({ "lua5.4", "-e", "require('tvm.autotvm.child').serve()" },
    { env = env })
  local ring = { target = ir.save_json(self.ring.target), threads = self.ring.threads,
    remote = self.remote }
  self.child:write(json.encode(ring) .. "\n")
end

---@private
---@param request tvm.Request
---@return tvm.Outcome? outcome Nil at the deadline or on Ctrl-C.
function Judge:ask(request, deadline)
  local own_deadline =
    request.kind == "kernel" and process.now() + LONGEST_KERNEL_SECONDS or deadline
  local prefix = require("tvm.autotvm.child").PREFIX
  local is_open, reason = self.child:try_write(json.encode(request) .. "\n")
  while is_open and not reason do
    local line
    line, reason = self.child:read_line(math.min(deadline, own_deadline) - process.now())
    if line and line:sub(1, #prefix) == prefix then
      return json.decode(line, #prefix + 1) --[[@as tvm.Outcome]]
    end
  end
  self:dismiss()
  if reason == "closed" then return { failure = "it crashed" } end
  return reason == "timeout" and own_deadline < deadline and { failure = "it took too long" } or nil
end

---@private
---@param code tvm.Code
---@return tvm.CodeFile
function Judge:write(code)
  if code.func then
    local text = ir.save_json(code.func)
    return { kind = "kernel", path = self.workshop:file("json", text), samples = code.samples,
      digest = system.digest(text) }
  end
  local path = self.workshop:file("so")
  if self.remote then
    code.model:export(path, { target = self.ring.target })
  else
    local recipe = recipes.of(code.model.executable) --[[@as tvm.Recipe]]
    local notes = { calls = plugin["codegen.callees"](recipe.parts) }
    require("tvm.export.library").write_bare(recipe, notes, path)
  end
  local samples = self.workshop:file("json", code.samples --[[@as string]])
  return { kind = "model", path = path, samples = samples }
end

local function remove(file)
  os.remove(file.path)
  if file.kind == "model" then os.remove(file.samples) end
end

---A model's file holds its weights, so of each workload only the latest trial's two are kept.
---@private
---@return tvm.CodeFile holder
---@return tvm.CodeFile? challenger
function Judge:files_for(trial)
  local made = self.made[trial.workload.key] or {}
  self.made[trial.workload.key] = made
  local names = { json.encode(trial.holder), trial.challenger and json.encode(trial.challenger) }
  for name, file in pairs(made) do
    if name ~= names[1] and name ~= names[2] then
      made[name] = nil
      remove(file)
    end
  end
  for side, choices in ipairs({ trial.holder, trial.challenger }) do
    made[names[side]] = made[names[side]] or self:write(trial.codes and trial.codes[choices]
      or workloads.make(trial.workload, choices, self.ring))
  end
  return made[names[1]], names[2] and made[names[2]]
end

local function is_same_kernel(file, other)
  return file ~= other and file.digest ~= nil and file.digest == other.digest
end

---@private
function Judge:try(trial, deadline)
  local holder, challenger = self:files_for(trial)
  if challenger and is_same_kernel(holder, challenger) then return { ratio = 1, is_win = false } end
  return self:ask({ kind = holder.kind, holder = holder.path, samples = holder.samples,
    challenger = challenger and challenger.path, wants_steps = trial.wants_steps }, deadline)
end

---@param trial tvm.TuningTrial
function Judge:submit(trial) table.insert(self.waiting, trial) end

---Forget the trials that have no outcome yet.
function Judge:withdraw() self.waiting = {} end

---@param deadline number On the clock of `process.now`.
---@return tvm.TuningTrial? trial Nil at the deadline, on Ctrl-C, or if there is none.
---@return tvm.Outcome? outcome
function Judge:collect(deadline)
  local trial = table.remove(self.waiting, 1)
  if not trial or process.now() >= deadline then return nil end
  if not self.child then self:start() end
  local ok, outcome = pcall(self.try, self, trial, deadline)
  if not ok then outcome = { failure = errors.message(outcome) } end
  return outcome and trial, outcome
end

return Judge
