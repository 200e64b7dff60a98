-- From an optimized graph to a model that runs, and can be lowered again for other targets.

local bytecode = require("tvm.relay.bytecode")
local codegen = require("tvm.codegen")
local custom_dtypes = require("tvm.relay.custom_dtypes")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lower = require("tvm.relay.lower")
local model = require("tvm.runtime.model")
local plugin = require("tvm.plugin")
local recipes = require("tvm.recipes")
local records = require("tvm.records")
local target = require("tvm.target")
local usage = require("tvm.relay.usage")

local MOST_BYTES_UNCOLLECTED = 4 << 20

local function ignore(_, _) end

---@return tvm.Node[] programs
---@return fun(tables: tvm.Executable[]): any link
local function lower_main(main, machine, wanted, progress)
  if not bytecode.is_needed(main) then
    return { lower(main, machine, progress, wanted) }, function(tables) return tables[1] end
  elseif next(wanted and wanted.padded or {}) then
    errors.raise("padded: a model with branches, loops or sizes that depend on data copies padded "
      .. "rows; leave the option out")
  end
  return bytecode.lower(main, machine, progress)
end

---@param lenders tvm.Executable[] The tables of an earlier plan, whose weights these may share.
---@return tvm.Executable|tvm.Bytecode planned
---@return tvm.Executable[] tables
---@return table<tvm.NDArray, tvm.NDArray> views For each weight, its copy in a table's blob.
local function plan(main, machine, given, lenders)
  local progress = given.progress or ignore
  local programs, link = lower_main(main, machine, given.usage,
    function(done) progress("scheduling", done) end)
  local tables, views, bytes = {}, {}, 0
  for _, program in ipairs(lenders[1] and {} or programs) do
    for _, weight in ipairs(program.weights) do bytes = bytes + weight.data.size * 4 end
  end
  if bytes > MOST_BYTES_UNCOLLECTED then collectgarbage() end
  for position, program in ipairs(programs) do
    progress("generating code", (position - 1) / #programs)
    program = program:with({ name = given.name or "model" })
    if given.usage and given.usage.realtime then usage.check_realtime(program) end
    tables[position] = codegen.plan(program, machine, given.threads, lenders[position])
    local weights = program.weights
    for number, view in ipairs(plugin["codegen.weight_views"](program, tables[position])) do
      views[weights[number].data] = views[weights[number].data] or view
    end
  end
  local planned = link(tables)
  if given.usage then usage.record(planned, given.usage) end
  return planned, tables, views
end

local function is_alike(machine, other)
  if machine.gpu or other.gpu then return machine.kind == other.kind end
  return machine.vector_bytes == other.vector_bytes
    and target.family(machine) == target.family(other)
end

---An export's variant gets the records of its own processor, or else the model's, if it is alike.
local function tuning_for(machine, settings, choices)
  local own = target.create(settings.target)
  local is_other = records.place(machine).processor ~= records.place(own).processor
  return is_other and records.tuning(settings.records, machine, settings.threads)
    or next(choices) and is_alike(machine, own) and { choices = choices } or nil
end

---The graph that is kept reads its weights from the tables, so they are in memory once.
local function recipe_for(main, given, tables, views)
  local settings = { name = given.name, threads = given.threads, usage = given.usage,
    target = given.target, records = given.records }
  local choices = knobs.tuning() and knobs.tuning().choices or {}
  local kept = graph.rewrite_all(main, function(value)
    local view = ir.kind(value) == "Constant" and views[value.data]
    return view and value:with({ data = view }) or nil
  end)
  local function replaceable() return graph.rewrite_all(kept, require("tvm.relay.replaceable")) end
  return {
    kind = "model",
    target = given.target,
    usage = given.usage,
    graph = kept,
    settings = settings,
    choices = choices,
    plan = function(machine, is_replaceable)
      return { (knobs.under(tuning_for(machine, settings, choices), plan,
        is_replaceable and replaceable() or kept, machine, settings, tables)) }
    end,
    network = function(scales)
      local meaning = require("tvm.version") .. scales .. custom_dtypes.encodings(kept)
      return plugin["codegen.network"](replaceable(), meaning)
    end,
  }
end

-- A program that only runs its model makes no garbage, and so would keep dead weights for good.
-- This is reached by tail calls, which let go of what their callers held.
local function finish(planned, recipe, progress)
  recipe.objects = plugin["codegen.load"]({ planned })
  progress("generating code", 1)
  local built = model.new(planned)
  recipes.keep(built.executable, recipe)
  if built.memory.weights > MOST_BYTES_UNCOLLECTED then collectgarbage() end
  return built
end

---@param main tvm.Function|tvm.Module It has been through FuseOps. A module is a program.
---@param given tvm.GraphOptions
---@return tvm.Model
return function(main, given)
  local planned, tables, views = plan(main, target.create(given.target), given, {})
  local recipe = recipe_for(main, given, tables, views)
  recipe.parts = { planned }
  return finish(planned, recipe, given.progress)
end
