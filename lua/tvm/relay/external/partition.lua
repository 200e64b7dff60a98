-- The passes that give parts of a graph to code generators.
--
--   before:                tanh(exp(relu(dense(x, w))))
--   MergeComposite:        tanh(exp(layer(x, w)))
--   AnnotateTarget:        tanh(end(exp(begin(end(layer(begin(x), begin(w)))))))
--   MergeCompilerRegions:  tanh(end(exp(layer(begin(x), begin(w)))))
--   PartitionGraph:        tanh(region(x, w))

local dataflow = require("tvm.relay.dataflow_pattern")
local generators = require("tvm.relay.external.generators")
local graph = require("tvm.relay.graph")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local merge = require("tvm.relay.external.merge")
local outline = require("tvm.relay.outline")
local regions = require("tvm.relay.external.regions")
local signature = require("tvm.relay.signature")
local transform = require("tvm.transform")

local partition = {}

---Make each match a function with the attribute `Composite`.
---@param pattern_table tvm.Composite[] Earlier entries choose first.
---@return tvm.Pass
function partition.MergeComposite(pattern_table)
  local entries = generators.checked_table("MergeComposite", pattern_table)
  return transform.module_pass(function(module)
    for _, entry in ipairs(entries) do
      module = dataflow.partition(entry.pattern, module,
        { attrs = { Composite = entry.name }, check = entry.check })
    end
    return module
  end, { name = "MergeComposite" })
end

local function takes(name, value)
  local callee, known = outline.callee(value), signature.of(value)
  if callee then return (callee.attrs.Composite or ""):match("^[^.]*") == name end
  local rule = known and generators.get(name).operators[known.op]
  return type(rule) == "function" and rule(value) or rule == true
end

---Mark the calls that code generators take.
---@param targets string|string[] Code generators. The first that takes a call has it.
---@return tvm.Pass
function partition.AnnotateTarget(targets)
  local names = lists.of(targets)
  for position = 1, math.max(#names, 1) do generators.get(names[position]) end
  return transform.function_pass(function(func)
    local plain, region_of = regions.read(func)
    local flow = graph.dataflow(plain)
    for _, value in ipairs(flow.order) do
      local can_go = make.is_tensor(value) and flow.args[value][1] and not make.is_constant(value)
      for _, name in ipairs(can_go and names or {}) do
        region_of[value] = region_of[value] or takes(name, value) and { compiler = name } or nil
      end
    end
    return regions.write(plain, region_of)
  end, { name = "AnnotateTarget" })
end

---Make one region of neighbours that belong to one generator.
---@return tvm.Pass
function partition.MergeCompilerRegions()
  return transform.function_pass(function(func)
    local plain, region_of = regions.read(func)
    merge(plain, region_of)
    return regions.write(plain, region_of)
  end, { name = "MergeCompilerRegions" })
end

local function partition_graph(func)
  local plain, region_of = regions.read(func)
  local flow, rebuilt = graph.dataflow(plain), {}
  for _, unit in ipairs(regions.units(plain, flow, region_of)) do
    if unit.region then
      local results, is_member = regions.results(unit, flow)
      local call = outline.call(results, is_member, { Compiler = unit.region.compiler })
      local items = make.items(graph.with_args(call, graph.look_up(call.args, rebuilt)))
      for position, result in ipairs(results) do rebuilt[result] = items[position] end
    else
      local value = unit.members[1]
      rebuilt[value] = graph.with_args(value, graph.look_up(flow.args[value], rebuilt))
    end
  end
  return graph.with_outputs(plain, flow, graph.look_up(flow.outputs, rebuilt))
end

---Make each region a function with the attribute `Compiler`.
---@return tvm.Pass
function partition.PartitionGraph()
  return transform.function_pass(partition_graph, { name = "PartitionGraph" })
end

---The regions that a function's annotations mark, each after those that it needs.
---@param func tvm.Function
---@return { compiler: string, nodes: tvm.Value[], args: tvm.Value[], rets: tvm.Value[] }[]
function partition.AnnotatedRegionSet(func)
  local plain, region_of = regions.read(func)
  local flow, found = graph.dataflow(plain), {}
  for _, unit in ipairs(regions.units(plain, flow, region_of)) do
    if unit.region then
      local results, is_member = regions.results(unit, flow)
      local args = outline.call(results, is_member, {}).args
      found[#found + 1] =
        { compiler = unit.region.compiler, nodes = unit.members, args = args, rets = results }
    end
  end
  return found
end

return partition
