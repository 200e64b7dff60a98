-- The decisions that tuning may overrule: tile sizes, orders of loops, implementations.
--
-- A schedule or a pass asks `knobs.choose` and gets its own default, unless a record or the tuner
-- has chosen otherwise for the workload at hand. Every alternative must give a right result. A
-- choice that is not among them is ignored, so a stale or mistyped record can do no harm.

---A model of costs is seldom wrong by more than this factor.
local WORTH_TRYING = 2.5

local knobs = {}

---@alias tvm.KnobValue number|boolean|string
---@alias tvm.Choices table<string, tvm.KnobValue> By the names of knobs.

---@class tvm.Knob
---@field name string
---@field value tvm.KnobValue The one in use.
---@field default tvm.KnobValue
---@field alternatives tvm.KnobValue[] The default first, and then the likelier ones.

---One workload, as a compile met it.
---@class tvm.Site
---@field key string
---@field kind "kernel"|"layer"|"graph"
---@field subject any What the tuner needs to make a trial of it.
---@field knobs? tvm.Knob[]

---@class tvm.Tuning
---@field choices table<string, tvm.Choices> By the keys of workloads.
---@field observe? fun(site: tvm.Site) Told of each workload once its knobs are known.

---@type { tuning: tvm.Tuning?, choices: tvm.Choices?, counts: table?, seen: tvm.Knob[]? }
local current = {}

local RESTORES = { __close = function(guard) current = guard.previous end }

local function run_in(state, action, ...)
  local _ <close> = setmetatable({ previous = current }, RESTORES)
  current = state
  return action(...)
end

local function distinct(default, alternatives)
  local values, is_listed = { default }, { [default] = true }
  for _, value in ipairs(type(alternatives) == "function" and alternatives() or alternatives) do
    if not is_listed[value] then values[#values + 1], is_listed[value] = value, true end
  end
  return values
end

---The second knob of one name in a workload is "name.2", and so on.
---@generic T: tvm.KnobValue
---@param name string
---@param default T
---@param alternatives T[]|fun(): T[] The likelier first. A function is called only if need be.
---@return T
function knobs.choose(name, default, alternatives)
  local counts = current.counts
  if not counts then return default end
  counts[name] = (counts[name] or 0) + 1
  if counts[name] > 1 then name = ("%s.%d"):format(name, counts[name]) end
  local wanted, value = current.choices[name], default
  if wanted == nil and not current.seen then return default end
  local values = distinct(default, alternatives)
  for _, other in ipairs(values) do
    if other == wanted then value = other end
  end
  if current.seen and #values > 1 then
    table.insert(current.seen,
      { name = name, value = value, default = default, alternatives = values })
  end
  return value
end

---@param name string
---@param default boolean
---@return boolean
function knobs.flag(name, default) return knobs.choose(name, default, { not default }) end

---A size, whose alternatives are a few times larger and smaller.
---@param name string
---@param default integer
---@param most? number
---@return integer
function knobs.size(name, default, most)
  return knobs.choose(name, default, function()
    local sizes = {}
    for position, factor in ipairs({ 2, 0.5, 4, 0.25, 1.5, 0.75 }) do
      sizes[position] = math.max(math.floor(math.min(default * factor, most or math.huge)), 1)
    end
    return sizes
  end)
end

---@class tvm.Costed
---@field name string
---@field cost number

---The names of those that are worth a trial, in order of cost.
local function likeliest(options, least, most)
  local near, names = {}, {}
  for _, option in ipairs(options) do
    if option.cost <= WORTH_TRYING * least then near[#near + 1] = option end
  end
  table.sort(near, function(a, b)
    return a.cost < b.cost or a.cost == b.cost and a.name < b.name
  end)
  for position = 1, math.min(#near, most) do names[position] = near[position].name end
  return names
end

---One of several options that a model of costs has rated. The default is the first of the cheapest.
---@generic T: tvm.Costed
---@param name string
---@param options T[]
---@param most integer How many may be tried.
---@param default? T In place of the cheapest.
---@return T? option Nil if there is none.
function knobs.cheapest(name, options, most, default)
  local best, by_name = options[1], {}
  ---@cast best tvm.Costed
  for _, option in ipairs(options --[[@as tvm.Costed[] ]]) do
    if option.cost < best.cost then best = option end
    by_name[option.name] = by_name[option.name] or option
  end
  return best and by_name[knobs.choose(name, (default or best).name, function()
    return likeliest(options, best.cost, most)
  end)]
end

---Call `action(...)` with these choices made.
---@param choices tvm.Choices
---@param action function
---@param ... any
---@return any result
---@return tvm.Knob[] knobs Those that it asked for.
function knobs.with(choices, action, ...)
  local state = { choices = choices, counts = {}, seen = {} }
  return run_in(state, action, ...), state.seen
end

---Call `action(...)`, in which each workload gets its own choices.
---@param tuning tvm.Tuning?
---@param action function
---@param ... any
---@return any ...
function knobs.under(tuning, action, ...)
  if not tuning then return action(...) end
  return run_in({ tuning = tuning }, action, ...)
end

---@return tvm.Tuning?
function knobs.tuning() return current.tuning end

---Call `action(...)` as the work of one site. Untuned, it is not even described.
---@param describe fun(): tvm.Site
---@param action function
---@param ... any
---@return any result
function knobs.within(describe, action, ...)
  local tuning = current.tuning
  if not tuning then return action(...) end
  local site = describe()
  site.knobs = tuning.observe and {}
  local choices = tuning.choices[site.key] or {}
  local result =
    run_in({ tuning = tuning, choices = choices, counts = {}, seen = site.knobs }, action, ...)
  if tuning.observe then tuning.observe(site) end
  return result
end

return knobs
