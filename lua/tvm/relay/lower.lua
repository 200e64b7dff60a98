-- Lower a fused function to a Program: a buffer for each tensor, and a kernel for each group.
--
--   before:  function(x) return reshape(group2(group1(x, const(w)))) end
--   after:   kernel1(x, w, t); kernel2(t, output)
--
-- Values share buffers as memory/plan.lua says, and a group writes straight into the output that it
-- becomes.

local Plan = require("tvm.relay.memory.plan")
local caches = require("tvm.relay.memory.caches")
local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")
local key = require("tvm.relay.key")
local make = require("tvm.relay.make")
local padded = require("tvm.relay.padded")
local shapes = require("tvm.topi.shapes")
local sites = require("tvm.relay.sites")
local view = require("tvm.relay.memory.view")

local function buffer_for(value, name)
  local dtype = dtypes.storage(value.dtype)
  return ir.make("Buffer", { name = name, dtype = dtype, shape = value.shape })
end

local function port_for(value, name, plan, is_padded)
  local buffer, cache = buffer_for(value, name), plan:cache_place(value)
  if cache then return caches.port(buffer, cache) end
  return is_padded[name] and padded.buffer(buffer) or buffer
end

local function copying_group(value)
  local param = make.var_of_type("input", value.type)
  return make.func({ param }, make.call("copy", { param }))
end

---A step of the program, before its group is lowered.
---@class tvm.PendingInvoke
---@field name string
---@field group tvm.Function
---@field homes tvm.Home[] Of its arguments, and then of its results.
---@field copies_prefix? boolean It copies a cache's past to its present.

---Gives the outputs' buffers to the groups that compute them. The rest need a copy.
local function place_outputs(func, flow, plan, buffers, is_padded)
  local names, outputs, copied = func.attrs.output_names or {}, {}, {}
  for position, value in ipairs(flow.outputs) do
    local owner = plan:home_of(value).owner
    local name = names[position] or ("output%d"):format(position - 1)
    outputs[position] = port_for(value, name, plan, is_padded)
    local kind = ir.kind(owner)
    if (kind == "GraphCall" or kind == "Item") and not buffers[owner] then
      buffers[owner] = outputs[position]
    elseif extents.count(value.shape) > 0 then
      copied[#copied + 1] = position
    end
  end
  return outputs, copied
end

---@return tvm.PendingInvoke
local function copying_step(name, source, home, plan)
  return { name = name, group = copying_group(source), homes = { plan:home_of(source), home } }
end

---Nil if every result is empty.
---@return tvm.PendingInvoke?
local function step_for(call, plan)
  local homes, has_elements = {}, false
  for position, value in ipairs(shapes.join(call.args, plan.results[call])) do
    homes[position] = plan:home_of(value)
  end
  for _, result in ipairs(plan.results[call]) do
    has_elements = has_elements or extents.count(result.shape) > 0
  end
  return has_elements and { name = call.name, group = call.op, homes = homes } or nil
end

local function place_values(flow, plan, buffers)
  local weights, steps = {}, {}
  for _, value in ipairs(flow.order) do
    local kind = ir.kind(value)
    if kind == "GraphVar" and not buffers[value] then
      errors.raise("variable '%s' is used, but is not a parameter of main", value.name)
    elseif kind == "Constant" then
      buffers[value] = buffer_for(value, "weight" .. #weights)
      weights[#weights + 1] = ir.make("Weight", { buffer = buffers[value], data = value.data })
    elseif plan.results[value] then
      for _, result in ipairs(plan.results[value]) do
        buffers[result] = buffers[result] or buffer_for(result, value.name)
      end
      for _, copy in ipairs(plan.copies[value] or {}) do
        steps[#steps + 1] = copying_step(value.name, copy.source, copy.home, plan)
        steps[#steps].copies_prefix = rawequal(copy.source, plan.pasts[value])
      end
      if not plan.copies[value] then steps[#steps + 1] = step_for(value, plan) end
    end
  end
  return weights, steps
end

---Whether one of a step's tensors lies in separate runs of a larger one.
local function has_gaps(step)
  for _, home in ipairs(step.homes) do
    if home.place and home.place.pitch then return true end
  end
  return false
end

local function lower_or_raise(step, target)
  local note = has_gaps(step) and kernel.note_gaps or nil
  local ok, func = pcall(sites.kernel, step, note ~= nil, kernel.lower, step.group, target, note)
  if ok then return func end
  local name = step.name ~= "" and step.name or select(3, kernel.formula(step.group))
  errors.raise("cannot compile '%s': %s", name, errors.message(func))
end

---The function that takes a step's buffers, and its arguments.
---@param adapted table<string, tvm.Node> Its forms so far, by the layouts of their views.
local function bind(func, homes, buffers, adapted)
  local args, scalars, views, layouts = {}, {}, {}, {}
  for position, home in ipairs(homes) do
    args[position] = buffers[home.owner]
    if home.place then
      views[position] = { place = home.place, buffer = args[position] }
      local layout, values = view.describe(views[position])
      layouts[#layouts + 1], scalars = { position, layout }, shapes.join(scalars, values)
    end
  end
  if #layouts == 0 then return func, args end
  local layout = key.of(layouts)
  adapted[layout] = adapted[layout] or view.adapt(func, views)
  return adapted[layout], shapes.join(args, scalars)
end

---Equal groups are lowered once.
---@param steps tvm.PendingInvoke[]
local function lower_steps(steps, buffers, target, progress, lowered_by_hash)
  local invokes, adapted = {}, {}
  for position, step in ipairs(steps) do
    progress((position - 1) / #steps)
    local hash, func = ir.structural_hash(step.group) ~ (has_gaps(step) and 1 or 0), nil
    lowered_by_hash[hash] = lowered_by_hash[hash] or {}
    for group, lowered in pairs(lowered_by_hash[hash]) do
      if ir.structural_equal(group, step.group) then func = lowered end
    end
    if padded.is_used(step, buffers) then
      func = padded.lower(step, buffers, target)
    elseif not func then
      func = lower_or_raise(step, target)
      lowered_by_hash[hash][step.group] = func
    else
      sites.again(step, has_gaps(step))
    end
    local name = step.name ~= "" and step.name or func.name
    adapted[func] = adapted[func] or {}
    local bound, args = bind(func, step.homes, buffers, adapted[func])
    invokes[position] = ir.make("Invoke", { name = name, func = bound, args = args,
      copies_prefix = step.copies_prefix, is_on_host = kernel.is_left_to_host(func, target) })
  end
  return invokes
end

---@param func tvm.Function It has been through FuseOps.
---@param target tvm.Target
---@param progress fun(fraction: number)
---@param usage? tvm.Usage
---@param lowered? table One table for all functions of a model, which then share their kernels.
---@return tvm.Node program
return function(func, target, progress, usage, lowered)
  local flow, buffers, is_padded = graph.dataflow(func), {}, usage and usage.padded or {}
  local plan = Plan.new(flow, caches.wanted(func, flow.outputs, usage))
  for _, param in ipairs(func.params) do
    buffers[param] = port_for(param, param.name, plan, is_padded)
  end
  local outputs, copied = place_outputs(func, flow, plan, buffers, is_padded)
  local weights, steps = place_values(flow, plan, buffers)
  for _, position in ipairs(copied) do
    local output = outputs[position]
    buffers[output] = output
    steps[#steps + 1] = copying_step(output.name, flow.outputs[position], { owner = output }, plan)
  end
  return ir.make("Program", {
    name = "model",
    params = shapes.join(graph.look_up(func.params, buffers), outputs),
    output_count = #outputs,
    weights = weights,
    requirements = graph.requirements(func, flow.order),
    invokes = lower_steps(steps, buffers, target, progress, lowered or {}),
  })
end
