-- Lower a fused function to a Program: a buffer for each tensor, and a kernel for each group.
--
--   before:  function(x) return reshape(group2(group1(x, const(w)))) end
--   after:   kernel1(x, w, t); kernel2(t, output)
--
-- A reshape is its source's buffer, and a group writes straight into the output that it becomes.

local access = require("tvm.relay.access")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local kernel = require("tvm.relay.kernel")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")

local function buffer_for(value, name)
  return ir.make("Buffer", { name = name, dtype = value.dtype, shape = value.shape })
end

---@return table<tvm.Value, tvm.Value> owners For each value, the one whose memory it is.
---@return table<tvm.Value, tvm.Value[]> results For each group's call, an owner for each result.
local function find_owners(flow)
  local owners, results = {}, {}
  for _, value in ipairs(flow.order) do
    local kind, source = ir.kind(value), flow.args[value][1]
    if kind == "Item" then
      owners[value] = results[source][value.index + 1]
    elseif access.of(value).is_reshape then
      owners[value] = owners[source]
    else
      owners[value], results[value] = value, kind == "GraphCall" and make.items(value) or nil
    end
  end
  return owners, results
end

local function copying_group(value)
  local param = make.var_of_type("input", value.type)
  return make.func({ param }, make.call("copy", { param }))
end

---A step of the program, before its group is lowered.
---@class tvm.PendingInvoke
---@field name string
---@field group tvm.Function
---@field args tvm.Node[]

---Gives the outputs' buffers to the groups that compute them. The rest need a copy.
local function place_outputs(func, flow, owners, buffers)
  local names, outputs, copied = func.attrs.output_names or {}, {}, {}
  for position, value in ipairs(flow.outputs) do
    local owner = owners[value]
    outputs[position] = buffer_for(value, names[position] or ("output%d"):format(position - 1))
    local kind = ir.kind(owner)
    if (kind == "GraphCall" or kind == "Item") and not buffers[owner] then
      buffers[owner] = outputs[position]
    elseif extents.count(value.shape) > 0 then
      copied[#copied + 1] = position
    end
  end
  return outputs, copied
end

---Nil if every result is empty.
---@return tvm.PendingInvoke?
local function step_for(call, args, results, buffers)
  local has_elements = false
  for _, result in ipairs(results) do
    buffers[result] = buffers[result] or buffer_for(result, call.name)
    args[#args + 1] = buffers[result]
    has_elements = has_elements or extents.count(result.shape) > 0
  end
  return has_elements and { name = call.name, group = call.op, args = args } or nil
end

local function place_values(flow, owners, results, buffers)
  local weights, steps = {}, {}
  for _, value in ipairs(flow.order) do
    local kind = ir.kind(value)
    if kind == "GraphVar" and not buffers[value] then
      errors.raise("variable '%s' is used, but is not a parameter of main", value.name)
    elseif kind == "Constant" then
      buffers[value] = buffer_for(value, "weight" .. #weights)
      weights[#weights + 1] = ir.make("Weight", { buffer = buffers[value], data = value.data })
    elseif results[value] then
      local args = graph.look_up(graph.look_up(flow.args[value], owners), buffers)
      steps[#steps + 1] = step_for(value, args, results[value], buffers)
    end
  end
  return weights, steps
end

local function lower_or_raise(step, target)
  local ok, func = pcall(kernel.lower, step.group, target)
  if ok then return func end
  errors.raise("cannot compile '%s': %s", step.name, errors.message(func))
end

---Equal groups are lowered once.
---@param steps tvm.PendingInvoke[]
local function lower_steps(steps, target, progress)
  local invokes, lowered_by_hash = {}, {}
  for position, step in ipairs(steps) do
    progress((position - 1) / #steps)
    local hash, func = ir.structural_hash(step.group), nil
    lowered_by_hash[hash] = lowered_by_hash[hash] or {}
    for group, lowered in pairs(lowered_by_hash[hash]) do
      if ir.structural_equal(group, step.group) then func = lowered end
    end
    if not func then
      func = lower_or_raise(step, target)
      lowered_by_hash[hash][step.group] = func
    end
    local name = step.name ~= "" and step.name or func.name
    invokes[position] = ir.make("Invoke", { name = name, func = func, args = step.args })
  end
  return invokes
end

---@param func tvm.Function It has been through FuseOps.
---@param target tvm.Target
---@param progress fun(fraction: number)
---@return tvm.Node program
return function(func, target, progress)
  local flow, buffers = graph.dataflow(func), {}
  for _, param in ipairs(func.params) do
    buffers[param] = buffer_for(param, param.name)
  end
  local owners, results = find_owners(flow)
  local outputs, copied = place_outputs(func, flow, owners, buffers)
  local weights, steps = place_values(flow, owners, results, buffers)
  for _, position in ipairs(copied) do
    local value, output = flow.outputs[position], outputs[position]
    local args = { buffers[owners[value]], output }
    steps[#steps + 1] = { name = output.name, group = copying_group(value), args = args }
  end
  return ir.make("Program", {
    name = "model",
    params = shapes.join(graph.look_up(func.params, buffers), outputs),
    output_count = #outputs,
    weights = weights,
    requirements = graph.requirements(func, flow.order),
    invokes = lower_steps(steps, target, progress),
  })
end
