-- The workloads of a compile that tuning knows: kernels, layers and whole graphs.
--
-- A workload's key is in stored records, so it must not change from release to release. It is the
-- digest of a text that lists operators, attributes and types, and holds no name and no weight.

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")

local sites = {}

---Sizes are numbered in the order of their first mention.
---@param sizes table Both that list, and each size's stand-in.
local function expression_text(expression, sizes)
  local renamed = {}
  for _, var in ipairs(ir.collect(expression, "Var")) do
    if not sizes[var] then
      sizes[#sizes + 1] = var
      sizes[var] = ir.make("Var", { name = "n" .. #sizes, role = "size", dtype = var.dtype })
    end
    renamed[var] = sizes[var]
  end
  return tostring(ir.substitute(expression, renamed))
end

---In the order of their bytes, which the host's locale cannot change as it does that of `<`.
local function precedes(a, b)
  if type(a) ~= "string" then return a < b end
  for position = 1, math.min(#a, #b) do
    if a:byte(position) ~= b:byte(position) then return a:byte(position) < b:byte(position) end
  end
  return #a < #b
end

local function text_of(value, sizes)
  if select(2, native.type_of(value)) == "Expr" then return expression_text(value, sizes) end
  if type(value) == "userdata" then return native.type_of(value) end
  if type(value) ~= "table" then return ("%q"):format(value) end
  local names, parts = lists.sorted_keys(value), {}
  table.sort(names, precedes)
  for position, name in ipairs(names) do
    parts[position] = (name == position and "" or name .. "=") .. text_of(value[name], sizes)
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

---@param declared any A default, or a `tvm.Attribute`.
local function is_default(value, declared)
  if getmetatable(declared) and type(declared) == "table" then declared = declared.default end
  return declared ~= nil and text_of(value, {}) == text_of(declared, {})
end

---Attributes at their defaults are left out, so that a new one changes no key.
local function call_text(call, sizes)
  local declared, attrs = require("tvm.topi.operator").get(call.op).attrs or {}, {}
  for name, value in pairs(call.attrs) do
    if not is_default(value, declared[name]) then attrs[name] = value end
  end
  return call.op .. text_of(attrs, sizes)
end

local function head_of(value, sizes)
  local kind = ir.kind(value)
  if kind == "GraphCall" and type(value.op) == "string" then return call_text(value, sizes) end
  if ir.kind(value.type) == "TensorType" then return value.dtype .. text_of(value.shape, sizes) end
  return kind == "Item" and "item" .. value.index or "other"
end

---@param is_leaf? fun(value: tvm.Value): boolean For those that count only by their types.
local function key_of(prefix, roots, is_leaf)
  local order, args = graph.order(roots, is_leaf)
  local lines, numbers, sizes = { prefix }, {}, {}
  for number, value in ipairs(order) do
    numbers[value] = number
    lines[number + 1] = is_leaf and is_leaf(value) and value.dtype .. text_of(value.shape, sizes)
      or head_of(value, sizes) .. text_of(graph.look_up(args[value], numbers), sizes)
  end
  return require("tvm.records").key(table.concat(lines, "\n"))
end

---Call `action(...)`, which lowers a fused group.
---@param step { group: tvm.Function, name: string }
---@param has_gaps boolean
---@param action function
---@param ... any
---@return any
function sites.kernel(step, has_gaps, action, ...)
  return knobs.within(function()
    local key = key_of(has_gaps and "kernel with gaps" or "kernel", graph.outputs(step.group))
    local subject = { group = step.group, has_gaps = has_gaps, name = step.name }
    return { kind = "kernel", key = key, subject = subject }
  end, action, ...)
end

---Let the tuner know of a step whose group has been lowered already.
---@param step { group: tvm.Function, name: string }
---@param has_gaps boolean
function sites.again(step, has_gaps)
  local tuning = knobs.tuning()
  if tuning and tuning.observe then sites.kernel(step, has_gaps, function() end) end
end

---Call `action(...)`, which chooses how to compute a layer with constant weights.
---@param layer tvm.Value
---@param action function
---@param ... any
---@return any
function sites.layer(layer, action, ...)
  return knobs.within(function()
    local key = key_of("layer", { layer }, function(value) return not rawequal(value, layer) end)
    return { kind = "layer", key = key, subject = layer }
  end, action, ...)
end

---@param module tvm.Module Before any pass.
---@param given tvm.GraphOptions
---@return fun(): tvm.Site describe For `knobs.within`, as often as need be.
function sites.of_graph(module, given)
  local key
  return function()
    key = key or key_of("graph", graph.outputs(module.functions.main))
    return { kind = "graph", key = key, subject = { module = module, given = given } }
  end
end

return sites
