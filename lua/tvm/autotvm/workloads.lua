-- A workload is plain data, which can cross a network. With some choices, it becomes code.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local recipes = require("tvm.recipes")
local relay = require("tvm.relay")
local te = require("tvm.te")

local workloads = {}

---Smaller constants may be scales or bounds, whose values matter.
local LEAST_RANDOM_WEIGHTS = 1024
local RANDOM_WEIGHT = "random weight"

---@class tvm.Workload
---@field key string
---@field kind "kernel"|"layer"|"graph"|"template"
---@field graph? string Saved IR: a group, or a module with a scale in place of each large weight.
---@field sizes? table<string, integer>[] For each sample, the open sizes by name.
---@field has_gaps? boolean
---@field inputs? string Of a graph, saved: for each sample, tensors by name.
---@field is_fused? boolean
---@field exact? boolean
---@field name? string Of a template.
---@field args? any[]

---@class tvm.Argument
---@field shape? integer[]
---@field dtype? string
---@field value? number Of a scalar.

---@param dim tvm.Dim
---@param sizes table<string, integer>
---@return integer? extent Nil if it mentions another size.
function workloads.extent(dim, sizes)
  local values = {}
  for _, var in ipairs(ir.collect(dim, "Var")) do
    if not sizes[var.name] then return nil end
    values[var] = sizes[var.name]
  end
  return te.constant_value(require("tvm.arith").simplify(ir.substitute(dim, values)))
end

---@param params { shape: tvm.Dim[], dtype: string }[]
---@return tvm.Argument[]
local function arguments_for(params, sizes)
  local function extent(dim)
    return workloads.extent(dim, sizes) or errors.raise("the size %s is not known", tostring(dim))
  end
  return lists.map(params, function(param)
    if ir.kind(param) == "Var" then return { value = sizes[param.name] or 1 } end
    return { shape = lists.map(param.shape, extent), dtype = param.dtype }
  end)
end

local function root_mean_square(tensor)
  local bytes, sum = tensor:tobytes(), 0
  local sample = nd.frombytes(bytes:sub(1, #bytes // tensor.size * LEAST_RANDOM_WEIGHTS),
    { LEAST_RANDOM_WEIGHTS }, { dtype = tensor.dtype })
  for _, value in ipairs(sample:totable()) do sum = sum + value * value end
  return math.sqrt(sum / LEAST_RANDOM_WEIGHTS)
end

---@param shape integer[]
---@param dtype string
---@param scale number Its root mean square.
---@return tvm.Value
function workloads.random_weight(shape, dtype, scale)
  return make.call("full", {}, { shape = shape, dtype = dtype, value = scale }, RANDOM_WEIGHT)
end

---The module without its large weights, which a worker makes up.
local function hollow(module)
  return graph.rewrite_all(module, function(value)
    if ir.kind(value) ~= "Constant" then return nil end
    local data = value.data
    local is_large = data.ndim > 1 and data.size > LEAST_RANDOM_WEIGHTS
    if not (is_large and data.dtype:find("float")) then return nil end
    return workloads.random_weight(value.shape, data.dtype, root_mean_square(data))
  end)
end

---@param version tvm.Version
---@return { module: tvm.Module, given: tvm.GraphOptions }? source Nil if its passes did not run.
function workloads.source_of(version)
  local source
  for _, site in ipairs(version.sites) do
    if site.kind == "graph" then source = site.subject end
  end
  return source
end

---A whole model, for workers. On this machine each version's own code is timed.
---@param version tvm.Version
---@return tvm.Workload
function workloads.of_model(version)
  local workload = { key = "model", kind = "graph", inputs = version.code.samples }
  local source = workloads.source_of(version)
  local module
  if source then
    module = relay.transform.BindParams(source.given.params or {})(source.module)
    workload.exact = source.given.exact
  else
    local recipe = recipes.of(version.code.model.executable) --[[@as tvm.Recipe]]
    local main = recipe.graph --[[@as tvm.Function]]
    module = ir.kind(main) == "Module" and main or make.module({ main = main })
    workload.is_fused = true
  end
  workload.graph = ir.save_json(hollow(module))
  return workload
end

local function filled(module)
  local count = 0
  return graph.rewrite_all(module, function(value)
    if ir.kind(value) ~= "GraphCall" or value.name ~= RANDOM_WEIGHT then return nil end
    local reach = math.sqrt(3) * value.attrs.value + 1e-6
    count = count + 1
    return make.const(nd.random(value.shape,
      { dtype = value.dtype, seed = count, low = -reach, high = reach }))
  end)
end

---What a workload becomes.
---@class tvm.Code
---@field func? tvm.Node Lowered loops.
---@field model? tvm.Model
---@field samples tvm.Argument[][]|string As in a request, but a model's are the saved IR itself.
---@field knobs? tvm.Knob[]

local function samples_of(params, workload)
  return lists.map(workload.sizes or { {} }, function(sizes)
    return arguments_for(params, sizes)
  end)
end

local function build_model(workload, choices, ring)
  local module = filled(ir.load_json(workload.graph))
  local given = { target = ring.target, threads = ring.threads, exact = workload.exact,
    progress = function() end }
  local main, tuning = module.functions.main, { choices = choices }
  if not workload.is_fused then
    return knobs.under(tuning, relay.build, module, given), main.params
  end
  local lowered = main.attrs.is_program and module or main
  return knobs.under(tuning, require("tvm.relay.generate"), lowered, given), main.params
end

local MAKERS = {}

function MAKERS.kernel(workload, choices, ring)
  local func, seen = knobs.with(choices, kernel.lower, ir.load_json(workload.graph), ring.target,
    workload.has_gaps and kernel.note_gaps or nil)
  return { func = func, knobs = seen, samples = samples_of(func.params, workload) }
end

function MAKERS.template(workload, choices, ring)
  local func = require("tvm.autotvm.template").lower(workload.name, workload.args, choices,
    ring.target)
  return { func = func, samples = samples_of(func.params, workload) }
end

-- Whatever the layer turns into, its choices apply.
function MAKERS.layer(workload, choices, ring)
  local everywhere = setmetatable({}, { __index = function() return choices end })
  local model, params = build_model(workload, everywhere, ring)
  local inputs = lists.map(samples_of(params, workload), function(arguments)
    return { [params[1].name] = require("tvm.autotvm.contestants").arguments(arguments)[1] }
  end)
  return { model = model, samples = ir.save_json(inputs) }
end

function MAKERS.graph(workload, choices, ring)
  return { model = build_model(workload, choices, ring), samples = workload.inputs }
end

---@param workload tvm.Workload
---@param choices table For a graph, those of each of its workloads.
---@param ring tvm.Ring
---@return tvm.Code
function workloads.make(workload, choices, ring)
  if not MAKERS[workload.kind] then errors.raise("there is no such kind of workload") end
  return MAKERS[workload.kind](workload, choices, ring)
end

return workloads
