-- What there is to tune in one version of a model, and how much of its time each part takes.

local Candidates = require("tvm.autotvm.candidates")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")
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
---@field has_knob table<string, boolean>
---@field formula_name? string Of a kernel.
---@field is_closed? boolean No trial can be made of it, since its sizes depend on data.
---@field running integer How many of its trials are under way.
---@field trials integer How many have ended.
---@field spent number The seconds that those took.
---@field has_run? boolean One of them has not failed.
---@field workload? tvm.Workload
---@field candidates? tvm.Candidates

---@return tvm.Task
local function new_task(site)
  return { key = site.key, kind = site.kind, about = "", subject = site.subject, knobs = {},
    has_knob = {}, names = {}, count = 0, seconds = 0, room = 1, running = 0, trials = 0,
    spent = 0 }
end

---@param task tvm.Task
local function add_site(task, site)
  task.count = task.count + 1
  for _, knob in ipairs(site.knobs) do
    if not task.has_knob[knob.name] then table.insert(task.knobs, knob) end
    task.has_knob[knob.name] = true
  end
  if site.kind ~= "kernel" then return end
  task.formula_name = task.formula_name or select(3, kernel.formula(site.subject.group))
  local name = site.subject.name ~= "" and site.subject.name or task.formula_name --[[@as string]]
  task.names[name] = (task.names[name] or 0) + 1
end

---@return tvm.Task[] found One for each workload of the kind.
local function gather(sites, kind)
  local found, by_key = {}, {}
  for _, site in ipairs(sites) do
    if site.kind == kind then
      if not by_key[site.key] then
        by_key[site.key] = new_task(site)
        found[#found + 1] = by_key[site.key]
      end
      add_site(by_key[site.key], site)
    end
  end
  return found
end

local function are_sizes_known(func, sizes)
  for _, param in ipairs(func.params) do
    for _, dim in ipairs(param.shape) do
      if not workloads.extent(dim, sizes) then return false end
    end
  end
  return true
end

---The profile names steps, so the time under a name is shared among the kernels that have it.
---@param kernels tvm.Task[]
---@param steps [string, number][]
---@return table<tvm.Task, number> seconds
function tasks.seconds_in(kernels, steps)
  local by_name, sharing, seconds = {}, {}, {}
  for _, task in ipairs(kernels) do
    for name, count in pairs(task.names) do sharing[name] = (sharing[name] or 0) + count end
  end
  for _, step in ipairs(steps) do
    -- A kernel of several steps adds each stage's name to its own.
    local name = sharing[step[1]] and step[1] or step[1]:match("^(.*): ") or step[1]
    by_name[name] = (by_name[name] or 0) + step[2]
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
    task.seconds, task.is_closed = seconds, not are_sizes_known(group, sizes[1])
    local result = graph.outputs(group)[1]
    task.about = task.formula_name
      .. (make.is_tensor(result) and " " .. shapes.text(result.shape) or "")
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
  local source = workloads.source_of(version)
  for _, task in ipairs(layers) do
    local layer = task.subject
    local func = alone(layer)
    task.seconds = work_of(func, task, sizes[1])
    total = total + task.seconds
    task.about = ("%s %s by %s"):format(layer.op, shapes.text(layer.args[1].shape),
      shapes.text(layer.args[2].shape))
    task.workload = { key = task.key, kind = "layer", sizes = sizes,
      graph = ir.save_json(make.module({ main = func })), exact = source and source.given.exact }
  end
  for _, task in ipairs(layers) do task.seconds = seconds * task.seconds / total end
  return layers
end

---@param version tvm.Version
---@return tvm.Task? task Nil if its passes are not run again.
function tasks.graph(version)
  local task = gather(version.sites, "graph")[1]
  if task then task.about = "the graph of " .. version.model.name end
  return task
end

---Give each its search, from the model's choices or from an earlier run's unsettled win.
---@param listed tvm.Task[]
---@param choices table<string, tvm.Choices>
---@param journal tvm.Journal
function tasks.begin(listed, choices, journal)
  for _, task in ipairs(listed) do
    local history, own = journal:of(task.key), choices[task.key] or {}
    local search, win = Candidates.new(own, task.knobs, history), nil
    for _, entry in ipairs(history) do
      if entry.is_win then win = entry elseif entry.is_refuted then win = nil end
    end
    if win and journal.name_of(win.choices) ~= journal.name_of(own) then
      search.best, search.gain = win.choices, win.gain
    end
    task.candidates = search
  end
end

return tasks
