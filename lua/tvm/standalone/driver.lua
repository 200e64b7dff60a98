-- What a standalone export does in place of the runtime, as a list of actions for c.lua or llvm.lua
-- to spell. All its memory is the caller's arena:
--
--   | seed, state | variant | next state | values | tensors | scratch |
--   '-- saved ----'
--
-- A run that succeeds copies the next state over the state, so one that fails changes no tensor.

local errors = require("tvm.runtime.errors")
local names = require("tvm.standalone.names")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")
local target = require("tvm.target")

local driver = { ALIGNMENT = 64 }

---The results of a driver's functions, from 0. A kernel's own are in csrc/runtime/kernel.h.
driver.STATUS = { OK = 0, BAD_INDEX = 1, BAD_SIZE = 2, FAILED_CHECK = 3, BAD_ARENA = 5,
  BAD_PROCESSOR = 6 }
driver.FAILED_INDEX_CHECK = 4

local RANDOM_KEY = "runtime.random_key"
local WORD_BYTES = 8
---The largest extent, and the largest arena, by the size of a pointer.
local MOST = { [4] = (1 << 31) - 1, [8] = 1 << 48 }

---@alias tvm.DriverPlace { base: "arena"|"weights"|integer, offset: integer } Or in that argument.
---@alias tvm.DriverValue integer|{ offset: integer } A constant, or an int64 in the arena.

---@class tvm.DriverArgument: tvm.Param
---@field identifier string
---@field role "in"|"out"|"io"|"dim" A tensor or scalar, or an open extent.
---@field offset? integer Where in the arena a number goes.
---@field most? integer A number must be from 0 to this.

---@class tvm.DriverAction
---@field kind "call"|"require"|"draw"|"copy"
---@field name? string
---@field symbol? string
---@field buffers? tvm.DriverPlace[] For a copy: to, and from.
---@field scalars? tvm.DriverValue[]
---@field value? tvm.DriverValue The tasks of a call, what must not be 0, or the bytes to copy.

---@class tvm.DriverVariant
---@field executable tvm.Executable
---@field target tvm.Target
---@field actions tvm.DriverAction[]
---@field most_buffers integer
---@field most_scalars integer

---@class tvm.Driver
---@field prefix string
---@field arguments tvm.DriverArgument[]
---@field variants tvm.DriverVariant[] From the one that needs least.
---@field requirements string[]
---@field scales table<string, tvm.Scale> By name.
---@field state_bytes integer
---@field variant_offset integer
---@field scratch_offset integer
---@field arena_bytes integer

---@class tvm.DriverSource
---@field executables tvm.Executable[] The variants, which have the same weights.
---@field links table<string, string> For each input that is state, the output that feeds it.
---@field scales table<string, tvm.Scale> By name.
---@field shown table<string, boolean> The outputs among those that the caller also gets.

local function aligned(bytes) return -(-bytes // driver.ALIGNMENT) * driver.ALIGNMENT end

---@param param tvm.Param
---@return integer? count Nil if a dimension is open.
function driver.element_count(param)
  local count = 1
  for _, dim in ipairs(param.shape or {}) do
    if type(dim) ~= "number" then return nil end
    count = count * dim
  end
  return count
end

---@param param tvm.Param Of a fixed shape.
---@return integer
function driver.bytes_of(param)
  return driver.element_count(param) * #nd.zeros({}, { dtype = param.dtype }):tobytes()
end

local function outside_call(plan)
  for _, step in ipairs(plan.steps) do
    if step.callee and step.callee ~= RANDOM_KEY then return step.callee end
  end
  for _, kernel in ipairs(plan.kernels) do
    if kernel.callee then return kernel.callee end
  end
end

local function plan_obstacle(plan)
  local callee = outside_call(plan)
  if callee then return ("it calls the registered function '%s'"):format(callee) end
  local is_planned = plan.arena_bytes
  for _, step in ipairs(plan.steps) do
    is_planned = is_planned and plan.values[step.scratch_bytes + 1]
  end
  if not is_planned then return "its working memory depends on open sizes" end
  for _, param in ipairs(plan.params) do
    if param.has_strides then return "a tensor of it has strides" end
  end
end

---Why the source cannot do without the runtime; nil if it can.
---@param source tvm.DriverSource
---@return string?
function driver.obstacle(source)
  for _, executable in ipairs(source.executables) do
    local obstacle = plan_obstacle(plugin["codegen.standalone_plan"](executable))
    if obstacle then return obstacle end
  end
  for _, param in ipairs(source.executables[1].params) do
    if source.links[param.name] and not driver.element_count(param) then
      return ("its state '%s' has an open size"):format(param.name)
    end
  end
end

---Hands out the arena from its start.
local function carver()
  local used = 0
  return function(bytes)
    local offset = used
    used = used + aligned(bytes)
    return offset
  end
end

local function in_arena(offset) return { base = "arena", offset = offset } end

---The pairs of params that make the state, by their positions.
local function find_feedbacks(source)
  local executable, feedbacks, outputs = source.executables[1], {}, {}
  local params = executable.params
  local input_count = #params - executable.summary.output_count
  for position = #params, input_count + 1, -1 do outputs[params[position].name] = position end
  for position = 1, input_count do
    local output = outputs[source.links[params[position].name]]
    if output then
      table.insert(feedbacks, { input = position, output = output,
        bytes = driver.bytes_of(params[position]), is_shown = source.shown[params[output].name] })
    end
  end
  return feedbacks
end

local function role_of(executable, position, details)
  if position > #executable.params - executable.summary.output_count then return "out" end
  return details.is_written and "io" or "in"
end

---List the params that have no place yet, and then the open extents. Tensors get their places.
local function list_arguments(executable, plan, places, values_offset)
  local arguments, identifier_for = {}, names.scope()
  local most = MOST[target.pointer_bytes(plan.target)]
  local function add(role, param, slot, is_size)
    table.insert(arguments, {
      name = param.name, dtype = param.dtype, shape = param.shape, role = role,
      identifier = identifier_for(role, param.name),
      offset = slot and values_offset + slot * WORD_BYTES, most = is_size and most or nil,
    })
  end
  for position, param in ipairs(executable.params) do
    local details = plan.params[position]
    if not param.shape then
      add("in", param, details.slot, details.is_size)
    elseif not places[position] then
      add(role_of(executable, position, details), param)
      places[position] = { base = #arguments, offset = 0 }
    end
  end
  for slot, binding in ipairs(plan.bindings) do
    local extent = { name = binding.name, dtype = "int64" }
    if binding.is_extent then add("dim", extent, slot - 1, true) end
  end
  return arguments
end

local function list_actions(plan, layout)
  local function value(slot)
    return plan.values[slot + 1] or { offset = layout.values + slot * WORD_BYTES }
  end
  local function place(number)
    local buffer = plan.buffers[number + 1]
    if buffer.weight then return { base = "weights", offset = buffer.weight } end
    if buffer.param then return layout.places[buffer.param + 1] end
    return in_arena(layout.tensors + buffer.arena)
  end
  local function each(list, convert)
    local converted = {}
    for position, item in ipairs(list) do converted[position] = convert(item) end
    return converted
  end

  local actions = {}
  if plan.plan_kernel >= 0 then
    local bound = {}
    for slot = 1, #plan.bindings do bound[slot] = value(slot - 1) end
    actions[1] = { kind = "call", name = "sizes", value = 1, scalars = bound,
      symbol = plan.kernels[plan.plan_kernel + 1].symbol, buffers = { in_arena(layout.values) } }
  end
  for _, requirement in ipairs(plan.requirements) do
    table.insert(actions, { kind = "require", value = value(requirement.slot) })
  end
  for _, step in ipairs(plan.steps) do
    table.insert(actions, {
      kind = step.callee and "draw" or "call", name = step.name, value = value(step.tasks),
      symbol = not step.callee and plan.kernels[step.kernel + 1].symbol or nil,
      buffers = each(step.buffers, place), scalars = each(step.scalars, value),
    })
  end
  for _, feedback in ipairs(layout.feedbacks) do
    table.insert(actions, { kind = "copy", value = feedback.bytes,
      buffers = { layout.places[feedback.input], layout.places[feedback.output] } })
  end
  return actions
end

local function make_variant(executable, plan, layout)
  local variant = { executable = executable, target = plan.target, most_buffers = 1,
    most_scalars = 1, actions = list_actions(plan, layout) }
  for _, action in ipairs(variant.actions) do
    variant.most_buffers = math.max(variant.most_buffers, #(action.buffers or {}))
    variant.most_scalars = math.max(variant.most_scalars, #(action.scalars or {}))
  end
  return variant
end

---The most that any variant needs of each stretch of the arena.
local function measure(plans)
  local values, tensors, scratch = 0, 0, 0
  for _, plan in ipairs(plans) do
    for slot, constant in ipairs(plan.values) do
      if not constant then values = math.max(values, slot * WORD_BYTES) end
    end
    tensors = math.max(tensors, plan.arena_bytes)
    for _, step in ipairs(plan.steps) do
      scratch = math.max(scratch, plan.values[step.scratch_bytes + 1])
    end
  end
  return values, tensors, scratch
end

---@param source tvm.DriverSource One that has no obstacle.
---@param prefix string Of its C names.
---@return tvm.Driver
function driver.new(source, prefix)
  local plans, carve = {}, carver()
  for position, executable in ipairs(source.executables) do
    plans[position] = plugin["codegen.standalone_plan"](executable)
  end
  local layout = { feedbacks = find_feedbacks(source), places = {} }
  local self = { prefix = prefix, variants = {}, requirements = {}, scales = source.scales }
  carve(WORD_BYTES) -- the seed
  for _, feedback in ipairs(layout.feedbacks) do
    layout.places[feedback.input] = in_arena(carve(feedback.bytes))
  end
  self.state_bytes, self.variant_offset = carve(0), carve(WORD_BYTES)
  for _, feedback in ipairs(layout.feedbacks) do
    if not (feedback.is_shown or layout.places[feedback.output]) then
      layout.places[feedback.output] = in_arena(carve(feedback.bytes))
    end
  end
  local values, tensors, scratch = measure(plans)
  layout.values, layout.tensors = carve(values), carve(tensors)
  self.scratch_offset, self.arena_bytes = carve(scratch), carve(0)
  if self.arena_bytes > MOST[target.pointer_bytes(plans[1].target)] then
    errors.raise("export: it needs an arena of %d bytes, too many for %s", self.arena_bytes,
      plans[1].target.triple)
  end

  self.arguments = list_arguments(source.executables[1], plans[1], layout.places, layout.values)
  for position, plan in ipairs(plans) do
    self.variants[position] = make_variant(source.executables[position], plan, layout)
  end
  for position, requirement in ipairs(plans[1].requirements) do
    self.requirements[position] = requirement.message
  end
  return self
end

return driver
