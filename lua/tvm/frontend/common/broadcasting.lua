-- Broadcasting between open extents, of which formats let either be 1 when the model runs.
--
-- An import takes them to be equal, which keeps the code fast, and notes that it has. An import
-- that `stretches` makes them equal instead; see stretching.lua for when each of the two runs.
-- A node whose assumption no run would check stretches in both.

local einsum = require("tvm.topi.einsum")
local extents = require("tvm.relay.extents")
local file = require("tvm.frontend.common.file")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

local broadcasting = {}

---`other`, aligned with `shape`, and with 1 wherever the two broadcast whatever their sizes are.
---@return tvm.Dim[]? doubtful Nil if that is everywhere.
local function doubtful_extents(shape, other, apart)
  local doubtful, has_any = {}, false
  for position, own in ipairs(shape) do
    local place = position + #other - #shape
    local extent = place >= 1 and position <= #shape - apart and other[place] or 1
    local is_fixed = type(own) == "number" and type(extent) == "number"
    local is_certain = is_fixed or own == 1 or extent == 1 or extents.equal(own, extent)
    doubtful[position], has_any = is_certain and 1 or extent, has_any or not is_certain
  end
  return has_any and doubtful or nil
end

---@param node tvm.ImportCall
---@return boolean
function broadcasting.stretches(node)
  return node.demands.dropped.broadcast or node.demands.stretched[node.name] or false
end

local function depends_on_data(shape)
  for _, extent in ipairs(shape) do
    for _, size in ipairs(ir.collect(extent, "Var")) do
      if size.origin then return true end
    end
  end
  return false
end

---Where one of two extents is fixed, the result has that one, whatever a run finds.
local function leaves_shape_in_doubt(shape, doubtful)
  for position, own in ipairs(shape) do
    if type(own) ~= "number" and type(doubtful[position]) ~= "number" then return true end
  end
  return false
end

---The value, ready to be broadcast with a shape.
---@param node tvm.ImportCall
---@param value tvm.Value
---@param other tvm.Dim[]
---@param apart? integer
---@return tvm.Value
function broadcasting.against(node, value, other, apart)
  local doubtful = doubtful_extents(value.shape, other, apart or 0)
  if not doubtful then return value end
  local on_data = depends_on_data(shapes.join(value.shape, doubtful))
  local is_unsafe = node:may_lose_checks(on_data) and leaves_shape_in_doubt(value.shape, doubtful)
  if is_unsafe or broadcasting.stretches(node) then
    return relay.call("stretch", { value }, { shape = doubtful }, node.name)
  end
  local assumed = node.demands.assumed
  assumed[node.name] = assumed[node.name] or on_data
  return value
end

---Make values ready to be broadcast with each other.
---@param node tvm.ImportCall
---@param inputs tvm.Value[] They are replaced.
---@param apart integer The number of last axes that take no part.
---@return tvm.Value[] inputs
function broadcasting.prepare(node, inputs, apart)
  local distinct, seen = {}, {}
  for _, input in ipairs(inputs) do
    local type_key = key.of_type(input.type)
    if not seen[type_key] then distinct[#distinct + 1], seen[type_key] = input.shape, true end
  end
  for position in ipairs(inputs) do
    for _, other in ipairs(distinct) do
      inputs[position] = broadcasting.against(node, inputs[position], other, apart)
    end
  end
  return inputs
end

---The same for the operands of an Einstein sum, in which axes meet by their labels.
---@param node tvm.ImportCall
---@param inputs tvm.Value[]
---@param equation string
---@return tvm.Value[]
function broadcasting.by_labels(node, inputs, equation)
  local operands, prepared = einsum.parse(equation, inputs), shapes.join(inputs)
  for _, other in ipairs(operands) do
    local by_label = {}
    for axis, label in ipairs(other.labels) do by_label[label] = other.tensor.shape[axis] end
    for number, own in ipairs(operands) do
      local shape = lists.map(own.labels, function(label) return by_label[label] or 1 end)
      prepared[number] = broadcasting.against(node, prepared[number], shape)
    end
  end
  return prepared
end

local function add_computed_names(names, roots)
  for _, value in ipairs((graph.order(roots))) do
    if ir.kind(value) == "GraphCall" then names[value.name] = true end
    for _, body in ipairs(graph.bodies(value)) do
      add_computed_names(names, graph.dataflow(body).outputs)
    end
  end
  return names
end

---Make the nodes stretch whose assumption nothing checks, because only their shapes are used.
---@param demands tvm.Demands Those of an import that has just ended.
---@param model tvm.FileGraph
---@param roots tvm.Value[] What that import computes.
---@param checked tvm.FileNode[] Those that `with_all_checks` will serve.
---@return boolean found If so, the import must be made again.
function broadcasting.stretch_unchecked(demands, model, roots, checked)
  if not next(demands.assumed) then return false end
  local is_computed, is_checked, counts, found = add_computed_names({}, roots), {}, {}, false
  for _, node in ipairs(checked) do is_checked[node.name] = true end
  for _, node in ipairs(file.all_nodes(model)) do
    counts[node.name] = (counts[node.name] or 0) + 1
  end
  for name, on_data in pairs(demands.assumed) do
    -- A name that several nodes have tells nothing about any one of them.
    local is_safe = counts[name] == 1 and (is_computed[name] or is_checked[name] and not on_data)
    if not is_safe then demands.stretched[name], found = true, true end
  end
  if found then demands.assumed = {} end
  return found
end

local function mentions_only(requirement, is_read)
  for _, size in ipairs(ir.collect(requirement, "Var")) do
    if size.origin and not is_read[size] then return false end
  end
  return true
end

---The function, with the checks of values whose elements it does not use. It may use their shapes,
---which are right only if the extents that were taken to be equal are so.
---@param main tvm.Function
---@param roots tvm.Value[]
---@return tvm.Function
function broadcasting.with_checks_of(main, roots)
  local attrs, is_read = main.attrs, {}
  for _, size in ipairs(attrs.sizes or {}) do is_read[size] = true end
  local order = graph.order(shapes.join(roots, graph.dataflow(main).outputs))
  attrs.requirements = {}
  for _, requirement in ipairs(graph.requirements(main, order)) do
    if mentions_only(requirement, is_read) then table.insert(attrs.requirements, requirement) end
  end
  return main:with({ attrs = attrs })
end

---The same, for all that a file's nodes compute.
---@param main tvm.Function
---@param model tvm.FileGraph
---@param values table<string, tvm.Value> By the file's names.
---@return tvm.Function
function broadcasting.with_all_checks(main, model, values)
  local roots = {}
  for _, node in ipairs(model.nodes) do
    for _, name in ipairs(node.outputs) do roots[#roots + 1] = values[name] or nil end
  end
  return broadcasting.with_checks_of(main, roots)
end

-- ---- Imports within a Lua function, which may use only the shapes of their results ----

---For each coroutine, those of the function that it is tracing.
local imports_by_thread = setmetatable({}, { __mode = "k" })

---@param demands tvm.Demands Those of an import that has just ended.
---@param results tvm.Value[]
---@return boolean is_checked False if it assumed something, and no function is being traced.
function broadcasting.note_import(demands, results)
  if not next(demands.assumed) then return true end
  local imports = imports_by_thread[coroutine.running()]
  if imports then imports[#imports + 1] = { assumed = demands.assumed, results = results } end
  return imports ~= nil
end

---Nodes that a branch or a loop computes are checked there, and only if it comes to them.
local function is_within_bodies(assumed, main)
  local names = {}
  for _, value in ipairs(graph.dataflow(main).order) do
    for _, body in ipairs(graph.bodies(value)) do add_computed_names(names, graph.roots(body)) end
  end
  for name in pairs(assumed) do
    if not names[name] then return false end
  end
  return true
end

---Note the imports that are applied until the result is closed.
---@return fun(main: tvm.Function): tvm.Function with_checks Adds what they assumed.
---@return table scope
function broadcasting.watch_imports()
  local thread, imports = coroutine.running(), {}
  local outer = imports_by_thread[thread]
  imports_by_thread[thread] = imports
  local function with_checks(main)
    local roots = {}
    for _, import in ipairs(imports) do
      if not is_within_bodies(import.assumed, main) then
        roots = shapes.join(roots, import.results)
      end
    end
    return roots[1] and broadcasting.with_checks_of(main, roots) or main
  end
  return with_checks,
    setmetatable({}, { __close = function() imports_by_thread[thread] = outer end })
end

return broadcasting
