-- What there is to tune in one version of a model, and how much of its time each part takes.

local Candidates = require("tvm.autotvm.candidates")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local multiply_adds = require("tvm.relay.multiply_adds")
local shapes = require("tvm.topi.shapes")
local workloads = require("tvm.autotvm.workloads")

local tasks = {}

---Even the fastest kernel of a model is taken to have this much of its time to lose.
local LEAST_ROOM = 0.15

---@class tvm.Task
---@field key string
---@field kind string
---@field about string
---@field subject any Its site's.
---@field knobs tvm.Knob[]
---@field count integer How many of the model's steps or layers it is.
---@field names table<string, integer> Of a kernel's steps, with how many have each.
---@field seconds number In one run of the model.
---@field room number The share of those that might be saved.
---@field workload? tvm.Workload
---@field candidates? tvm.Candidates

local function gather(sites, kind)
  local found, by_key = {}, {}
  for _, site in ipairs(sites) do
    if site.kind == kind and not by_key[site.key] then
      by_key[site.key] = { key = site.key, kind = kind, subject = site.subject, knobs = {},
        names = {}, count = 0, seconds = 0, room = 1, has_knob = {} }
      found[#found + 1] = by_key[site.key]
    end
    local task = site.kind == kind and by_key[site.key]
    for _, knob in ipairs(task and site.knobs or {}) do
      if not task.has_knob[knob.name] then table.insert(task.knobs, knob) end
      task.has_knob[knob.name] = true
    end
    if task then task.count = task.count + 1 end
    if task and kind == "kernel" then
      task.formula_name = task.formula_name
        or select(3, require("tvm.relay.kernel").formula(site.subject.group))
      local name = site.subject.name ~= "" and site.subject.name or task.formula_name
      task.names[name] = (task.names[name] or 0) + 1
    end
  end
  return found
end

---The profile names steps, so the time under a name is shared among the kernels that have it.
---@param kernels tvm.Task[]
---@param steps [string, number][]
---@return table<tvm.Task, number> seconds
function tasks.seconds_in(kernels, steps)
  local by_name, sharing, seconds = {}, {}, {}
  for _, step in ipairs(steps) do by_name[step[1]] = (by_name[step[1]] or 0) + step[2] end
  for _, task in ipairs(kernels) do
    for name, count in pairs(task.names) do sharing[name] = (sharing[name] or 0) + count end
  end
  for _, task in ipairs(kernels) do
    seconds[task] = 0
    for name, count in pairs(task.names) do
      seconds[task] = seconds[task] + (by_name[name] or 0) * count / sharing[name]
    end
  end
  return seconds
end

local function work_of(func, task, sizes)
  return (workloads.extent(multiply_adds(func), sizes) or 0) * task.count
end

---The fastest kernel shows what the machine can do.
local function estimate_room(kernels, sizes)
  local rates, best = {}, 0
  for _, task in ipairs(kernels) do
    rates[task] = task.seconds > 0 and work_of(task.subject.group, task, sizes) / task.seconds or 0
    best = math.max(best, rates[task])
  end
  for _, task in ipairs(kernels) do
    task.room = math.max(LEAST_ROOM, best > 0 and 1 - rates[task] / best or 1)
  end
end

---@param version tvm.Version
---@param steps [string, number][] Its profile.
---@param sizes table<string, integer>[]
---@return tvm.Task[]
function tasks.kernels(version, steps, sizes)
  local kernels = gather(version.sites, "kernel")
  for task, seconds in pairs(tasks.seconds_in(kernels, steps)) do
    local group = task.subject.group
    task.seconds = seconds
    task.about = task.formula_name
      .. (group.params[1] and " " .. shapes.text(group.params[1].shape) or "")
    task.workload = { key = task.key, kind = "kernel", graph = ir.save_json(group), sizes = sizes,
      has_gaps = task.subject.has_gaps }
  end
  estimate_room(kernels, sizes[1])
  return kernels
end

local function alone(layer)
  local data, weight = make.var_of_type("data", layer.args[1].type), layer.args[2]
  local made_up = workloads.random_weight(weight.shape, weight.dtype, 0.1)
  return make.func({ data }, make.call(layer.op, { data, made_up }, layer.attrs))
end

---A layer may be several kernels, so its time is guessed from its share of the arithmetic.
---@param version tvm.Version
---@param seconds number The model's.
---@param sizes table<string, integer>[]
---@return tvm.Task[]
function tasks.layers(version, seconds, sizes)
  local layers, total = gather(version.sites, "layer"), 1
  for _, task in ipairs(layers) do
    local layer = task.subject
    local func = alone(layer)
    task.seconds = work_of(func, task, sizes[1])
    total = total + task.seconds
    task.about = ("%s %s by %s"):format(layer.op, shapes.text(layer.args[1].shape),
      shapes.text(layer.args[2].shape))
    task.workload = { key = task.key, kind = "layer", sizes = sizes,
      graph = ir.save_json(make.module({ main = func })) }
  end
  for _, task in ipairs(layers) do task.seconds = seconds * task.seconds / total end
  return layers
end

---@param version tvm.Version
---@return tvm.Task? graph Nil if its passes are not run again.
function tasks.graph(version)
  local task = gather(version.sites, "graph")[1]
  if task then task.about = "the graph of " .. version.model.name end
  return task
end

---Give each its search, from the model's choices or from an earlier run's unsettled win.
---@param listed tvm.Task[]
---@param choices table<string, tvm.Choices>
---@param journal tvm.Journal
---@return tvm.Task[] listed
function tasks.begin(listed, choices, journal)
  for _, task in ipairs(listed) do
    local history, own = journal:of(task.key), choices[task.key] or {}
    local search = Candidates.new(own, task.knobs, history)
    for _, entry in ipairs(history) do
      if entry.is_win or entry.is_refuted then
        search.best, search.gain =
          entry.is_win and entry.choices or own, entry.is_win and entry.gain or 1
      end
    end
    if journal.name_of(search.best) == journal.name_of(own) then
      search.best, search.gain = own, 1
    end
    task.candidates = search
  end
  return lists.join(listed)
end

return tasks
