-- What a template sees: it defines knobs, and reads back the value chosen for each.

local entities = require("tvm.autotvm.entities")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local options = require("tvm.runtime.options")
local te = require("tvm.te")

---@class tvm.TemplateKnob
---@field name string
---@field entities tvm.Entity[] The first is the default.

---`cfg.name` and `cfg["name"]` give a knob's value.
---@class tvm.Config
---@field package choices tvm.Choices
---@field package defined tvm.TemplateKnob[]
---@field package chosen table<string, tvm.Entity>
---@field [string] any
local Config = {}

function Config:__index(name)
  local found = Config[name] or self.chosen[name]
  if found then return found end
  local nearest = errors.nearest(name, lists.sorted_keys(self.chosen))
  errors.raise("the template has defined no knob '%s'%s", tostring(name),
    nearest and "; did you mean '" .. nearest .. "'?" or "")
end

---@param choices tvm.Choices
---@return tvm.Config
function Config.new(choices)
  return setmetatable({ choices = choices, defined = {}, chosen = {} }, Config)
end

---@return tvm.TemplateKnob[] knobs Those defined so far.
function Config:knobs() return self.defined end

local function define(self, caller, name, values, filter)
  if getmetatable(self) ~= Config then errors.raise("write cfg:%s(...), with a colon", caller) end
  if type(name) ~= "string" or Config[name] or rawget(self, name) or self.chosen[name] then
    errors.raise("%s: %s cannot name a new knob", caller, errors.describe(name))
  end
  local kept, is_listed = {}, {}
  for _, entity in ipairs(values) do
    if not is_listed[entity.name] and (not filter or filter(entity)) then
      kept[#kept + 1], is_listed[entity.name] = entity, true
      if entity.name == self.choices[name] then self.chosen[name] = entity end
    end
  end
  if not kept[1] then errors.raise("%s: no value is left for '%s'", caller, name) end
  self.chosen[name] = self.chosen[name] or kept[1]
  table.insert(self.defined, { name = name, entities = kept })
  return self.chosen[name]
end

local function check_policy(caller, policy, known)
  for _, other in ipairs(known) do
    if policy == other then return end
  end
  errors.raise("%s: the policy must be one of %s, not %s", caller, table.concat(known, ", "),
    errors.describe(policy))
end

local function check_candidates(caller, given, count, is_valid)
  if (given.policy == "candidate") ~= (given.candidate ~= nil) then
    errors.raise('%s: `candidate` and policy = "candidate" go together', caller)
  end
  for position, own in ipairs(given.candidate or {}) do
    if type(own) ~= "table" or #own ~= count or not is_valid(own) then
      errors.raise("%s: candidate %d is not a list of %d that fits", caller, position, count)
    end
  end
end

local function check_list(caller, list, what)
  if type(list) ~= "table" or #list == 0 then
    errors.raise("%s: expected a list of %s, not %s", caller, what, errors.describe(list))
  end
end

---@class tvm.SplitKnobOptions
---@field num_outputs? integer 2 by default.
---@field policy? "factors"|"power2"|"verbose"|"candidate" "verbose" is both of the first two.
---@field max_factor? integer Of each part but the outermost.
---@field no_tail? boolean
---@field candidate? integer[][] Sizes, the first of which may be -1.
---@field filter? fun(entity: tvm.SplitEntity): boolean

---A knob for the sizes into which an axis is split.
---@param name string
---@param axis tvm.Axis|integer Or its extent.
---@param given? tvm.SplitKnobOptions
---@return tvm.SplitEntity
function Config:define_split(name, axis, given)
  given = options.check("define_split", given, { num_outputs = "integer", policy = "string",
    max_factor = "integer", no_tail = "boolean", candidate = "table", filter = "function" })
  local extent = math.tointeger(axis) or ir.kind(axis) == "Var" and axis.extent
    and te.constant_value(axis.extent)
  if not extent or extent < 1 then
    errors.raise("define_split: expected an axis of a fixed extent, not %s", errors.describe(axis))
  elseif (given.num_outputs or 2) < 1 then
    errors.raise("define_split: `num_outputs` must be positive")
  end
  check_policy("define_split", given.policy or "factors",
    { "factors", "power2", "verbose", "candidate" })
  check_candidates("define_split", given, given.num_outputs or 2, function(size)
    for position = 2, #size do
      if math.type(size[position]) ~= "integer" or size[position] < 1 then return false end
    end
    return true
  end)
  return define(self, "define_split", name, entities.splits(extent --[[@as integer]], given),
    given.filter)
end

---A knob for the order of some loops.
---@param name string
---@param axes tvm.Axis[]
---@param given? { policy: string?, candidate: tvm.Axis[][]?, filter: function? } "all" by default.
---@return tvm.ReorderEntity
function Config:define_reorder(name, axes, given)
  given = options.check("define_reorder", given,
    { policy = "string", candidate = "table", filter = "function" })
  check_list("define_reorder", axes, "axes")
  check_policy("define_reorder", given.policy or "all", { "all", "identity", "candidate" })
  local positions = {}
  for position, axis in ipairs(axes) do positions[axis] = position end
  local function perm_of(order)
    return lists.map(order, function(axis) return positions[axis] end)
  end
  check_candidates("define_reorder", given, #axes, function(order)
    local is_placed = {}
    for _, axis in ipairs(order) do is_placed[positions[axis] or 0] = true end
    return #lists.sorted_keys(is_placed) == #axes and not is_placed[0]
  end)
  local listed = given.candidate or given.policy == "identity" and { axes }
  local orders = listed and lists.map(lists.map(listed, perm_of), entities.order)
  return define(self, "define_reorder", name, orders or entities.orders(#axes), given.filter)
end

local ANNOTATIONS = {
  try_unroll = { "none", "unroll" },
  try_vec = { "none", "vec" },
  try_unroll_vec = { "none", "unroll", "vec" },
  try_parallel = { "none", "parallel" },
}

---A knob for which loops are unrolled, vectorized or parallel.
---@param name string
---@param axes tvm.Axis[]
---@param given? { policy: string?, filter: function? } "try_unroll_vec" by default.
---@return tvm.AnnotateEntity
function Config:define_annotate(name, axes, given)
  given = options.check("define_annotate", given, { policy = "string", filter = "function" })
  local policy = given.policy or "try_unroll_vec"
  check_list("define_annotate", axes, "axes")
  check_policy("define_annotate", policy, lists.sorted_keys(ANNOTATIONS))
  return define(self, "define_annotate", name, entities.annotations(#axes, ANNOTATIONS[policy]),
    given.filter)
end

---A knob with a list of values.
---@param name string
---@param values tvm.KnobValue[]
---@return tvm.Entity entity Its `val` is one of them.
function Config:define_knob(name, values)
  check_list("define_knob", values, "values")
  local plain = {}
  for position, value in ipairs(values) do
    local is_finite = type(value) == "number" and value - value == 0
    if not (is_finite or type(value) == "string" or type(value) == "boolean") then
      errors.raise("define_knob: value %d must be a string, a boolean or a finite number, not %s",
        position, errors.describe(value))
    end
    plain[position] = entities.plain(value, position)
  end
  return define(self, "define_knob", name, plain)
end

return Config
