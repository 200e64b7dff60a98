-- tvm.compile: from a model file, or a function of graph values, to a model that runs.

local bounds = require("tvm.relay.bounds")
local errors = require("tvm.runtime.errors")
local importers = require("tvm.frontend.importers")
local inputs = require("tvm.frontend.common.inputs")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local recipes = require("tvm.recipes")
local record_sources = require("tvm.records.sources")
local relay = require("tvm.relay")
local specialize = require("tvm.specialize")
local stretching = require("tvm.stretching")
local tables = require("tvm.tables")
local target = require("tvm.target")

local set_of = tables.set_of

---@class tvm.CompileOptions: tvm.ImportOptions
---@field dims? table<string, { max: integer }> Bounds open dimensions, by their names.
---@field state? table<string, string> For each input that is state, the output that feeds it.
---@field signature? string Of a TensorFlow Lite model or a SavedModel: the one to compile.
---@field variables? "keep"|"reset" Whether such a model's variables last from run to run.
---@field dtypes? table<string, string> Of the inputs of TorchScript, which does not state them.
---@field inputs? { name: string?, shape: (integer|string)[], dtype: string? }[] Of a function.
---@field target? string|table|tvm.Target
---@field threads? integer
---@field exact? boolean Use no identity that holds only in real arithmetic.
---@field padded? string[] Inputs and outputs whose rows may have padding, with no copy.
---@field realtime? boolean Fail unless no run can allocate or lock, and flush denormals.
---@field external? string[] Code generators, such as "dnnl", that take what they can.
---@field datatype? string|{ dtype: string, skip: string[]? } What the floats are computed in.
---@field quantize? tvm.Samples|tvm.QuantizeOptions
---@field records? tvm.RecordFiles Of tuning. By default the user's own, and those beside the file.
---@field progress? tvm.Progress

local OPTIONS = {
  shapes = "table",
  dtypes = "table",
  constants = "table",
  outputs = "table",
  dims = "table",
  state = "table",
  operators = "table",
  signature = "string",
  variables = "string",
  inputs = "table",
  target = "string|table|Target",
  threads = "integer",
  exact = "boolean",
  realtime = "boolean",
  padded = "table",
  external = "table",
  datatype = "string|table",
  quantize = "Tensor|table|function",
  records = "string|table|boolean",
  progress = "function",
}

---The file's name, without its folder and extension. A SavedModel goes by its folder.
local function name_of(path)
  local file = path:match("([^/.][^/]*)/+saved_model%.pb$") or path:match("([^/]*)/*$")
  return file:match("^(.+)%.[^.]*$") or file
end

local function check_options(given, path)
  given = options.check("tvm.compile", given, OPTIONS)
  given.records = record_sources.files(given.records, type(path) == "string" and path or nil)
  if given.quantize and given.exact then
    errors.raise("tvm.compile: `quantize` changes the results, so it cannot be `exact`")
  end
  if given.quantize and given.datatype then
    errors.raise("tvm.compile: give `quantize` or `datatype`, not both")
  end
  given.quantize = given.quantize
    and require("tvm.relay.quantize.settings").read("quantize", given.quantize)
  if given.realtime and (given.threads or 1) ~= 1 then
    errors.raise("tvm.compile: `realtime` waits for no other thread, so `threads` must be 1")
  end
  if given.realtime then given.threads = 1 end
  local names = given.outputs
  if names and #names == 0 then errors.raise("tvm.compile: `outputs` lists no name") end
  for _, name in ipairs(names or {}) do
    if type(name) ~= "string" then
      errors.raise("tvm.compile: `outputs` must list names, not %s", errors.describe(name))
    end
  end
  return given
end

local function open(importer, path, given)
  for name, more in pairs({ signature = " and SavedModels", variables = "" }) do
    if given[name] and not (importer and importer.options or {})[name] then
      errors.raise("tvm.compile: `%s` is for TensorFlow Lite models%s", name, more)
    end
  end
  if given.dtypes and not (importer and importer.options or {}).dtypes then
    errors.raise("tvm.compile: `dtypes` is for TorchScript models")
  end
  if not importer then return require("tvm.frontend.traced")(path, given) end
  if given.inputs then errors.raise("tvm.compile: `inputs` is for a function; see `shapes`") end
  return require("tvm.frontend.common.sources").open(importer, path, given)
end

local function open_dims(source)
  local names, seen = {}, {}
  for _, input in ipairs(source.inputs) do
    for position, dim in ipairs(input.shape or {}) do
      local name = type(dim) ~= "number" and tostring(inputs.dim_name(input, position))
      if name and not seen[name] then names[#names + 1], seen[name] = name, true end
    end
  end
  return names
end

---Those that are asked for, and then any others that feed the state.
local function outputs_to_compute(source, given)
  local names, outputs, declared = {}, native.list({}), {}
  for position, output in ipairs(source.outputs) do
    names[position], declared[output.name] = output.name, output
  end
  names = { table.unpack(given.outputs or names) }
  local is_listed, links = set_of(names), given.state
  inputs.check_names("state", links, source)
  for _, input in ipairs(source.inputs) do
    local name = links[input.name]
    if name ~= nil and type(name) ~= "string" then
      errors.raise("state: '%s' must name an output, not %s", input.name, errors.describe(name))
    end
    if name and not is_listed[name] then names[#names + 1], is_listed[name] = name, true end
  end
  for position, name in ipairs(names) do outputs[position] = declared[name] or { name = name } end
  return names, outputs
end

local function padded_set(wanted, source, output_names)
  local ports = lists.join(lists.map(source.inputs, function(input) return input.name end),
    output_names)
  for key, name in pairs(wanted) do
    if type(key) ~= "number" or not set_of(ports)[name] then
      errors.raise("padded: expected a list of names from %s, not %s", table.concat(ports, ", "),
        errors.describe(name))
    end
  end
  return set_of(wanted)
end

local FLOATS = { "float16", "bfloat16", "float32", "float64" }

---Weights are bound first, so that they are known for constants.
local function build_in_datatype(module, wanted, settings)
  wanted = options.check("datatype", type(wanted) == "string" and { dtype = wanted } or wanted,
    { dtype = "string", skip = "table" })
  local change = relay.transform.ChangeDatatype(FLOATS, wanted.dtype, { skip = wanted.skip })
  local bound = relay.transform.BindParams(settings.params or {})(module)
  settings.params = nil
  return relay.build(change(bound), settings)
end

local function build_module(module, given, settings)
  if given.datatype then return build_in_datatype(module, given.datatype, settings) end
  if not given.quantize then return relay.build(module, settings) end
  return require("tvm.relay.quantize.model")(module, given.quantize, settings)
end

local function compile(source, name, given)
  local machine, threads, exact = given.target, given.threads, given.exact
  local most = next(given.dims or {}) and bounds.read(given.dims, open_dims(source))
  local names, outputs = outputs_to_compute(source, given)
  local usage = { state = given.state, shown = set_of(given.outputs or {}), limits = most or nil }
  usage.realtime, usage.padded = given.realtime, padded_set(given.padded or {}, source, names)
  usage.scales = source.scales
  local function build(facts, progress, dropped)
    local module, params, assumes, links = source.import(facts, names, dropped)
    if not module then return nil, params end
    local built = build_module(most and bounds.require(module, most) or module, given, {
      name = name,
      params = params,
      target = machine,
      threads = threads,
      exact = exact,
      external = given.external,
      records = given.records,
      progress = progress,
      usage = tables.with(usage, { state = tables.with(usage.state, links) }),
    })
    local recipe = recipes.of(built.executable) --[[@as tvm.Recipe]]
    recipe.files = source.files
    if next(assumes or {}) and not (given.realtime or given.quantize) then
      function recipe.without(broken)
        -- A state takes its sizes from the names, so a run may not part them.
        local is_binding = broken == "names" and (next(given.state) or next(links or {}))
        if is_binding or not assumes[broken] then return nil end
        local more = set_of({ broken, broken == "names" and "broadcast" or nil })
        return (build(facts, nil, tables.with(more, dropped)))
      end
      stretching(built, recipe.without)
    end
    return built
  end
  local built, demands = build({}, given.progress)
  if not built and (given.realtime or given.quantize) then
    local demand = (demands --[[@as tvm.Demand[] ]])[1]
    errors.raise("%s cannot be %s: it would compile for each new %s of input '%s'; fix that "
      .. "with `shapes` or `constants`", name, given.realtime and "realtime" or "quantised",
      demand.kind == "unit" and "extent" or demand.kind, demand.input)
  end
  return built or specialize({
    name = name,
    inputs = source.inputs,
    outputs = outputs,
    demands = demands --[[@as table]],
    compile = build,
    files = source.files,
    may_find_state = source.may_find_state,
    usage = usage,
  })
end

local APPLIES_TO_TEXT =
  set_of({ "constants", "target", "threads", "exact", "external", "quantize", "records",
    "progress", "datatype" })

---A file in the text format says its own shapes and outputs.
local function compile_text(path, given)
  given = check_options(given, path)
  for name, value in pairs(given) do
    if not APPLIES_TO_TEXT[name] and value and (type(value) ~= "table" or next(value)) then
      errors.raise("tvm.compile: `%s` does not apply to a program in the text format", name)
    end
  end
  return build_module(relay.parse_file(path), given, {
    name = name_of(path),
    params = given.constants,
    target = given.target,
    threads = given.threads,
    exact = given.exact,
    external = given.external,
    records = given.records,
    progress = given.progress,
  })
end

---@param path string|function
---@param given? tvm.CompileOptions
---@return tvm.Model
return function(path, given)
  if type(path) == "table" and require("tvm.jit").is_callable(path) then path = path.func end
  if type(path) == "string" and path:lower():find("%.rly$") then
    return compile_text(path, given)
  end
  local importer = type(path) ~= "function" and importers.for_file("tvm.compile", path) or nil
  given = check_options(given, path)
  target.create(given.target)
  if given.progress then given.progress("importing", 0) end
  local name = type(path) == "string" and name_of(path) or "model"
  local source = open(importer, path, given)
  given.state = tables.with(source.state or {}, given.state)
  return compile(source, name, given)
end
