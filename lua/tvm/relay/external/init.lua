-- Where a build meets code generators. The rest of this folder loads only if a model has one.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local outline = require("tvm.relay.outline")
local transform = require("tvm.transform")

local external = {}

local function is_partition(callee)
  local attrs = callee and callee.attrs
  return attrs and (attrs.Compiler or attrs.Composite or attrs.PartitionedFromPattern)
end

local function resolve(value, args)
  local callee = outline.callee(value)
  if not is_partition(callee) then return nil end
  ---@cast callee -?
  if callee.attrs.Compiler then return require("tvm.relay.external.call")(value, args) end
  return outline.inline(callee, args, function(call) return resolve(call, call.args) end)
end

---Regions become calls of their generators' code, and composites that none took are inlined.
---@return tvm.Pass
function external.CallExternal()
  return transform.function_pass(function(func)
    for _, value in ipairs((graph.order(graph.roots(func)))) do
      if is_partition(outline.callee(value)) then return graph.rewrite(func, resolve) end
    end
    return func
  end, { name = "CallExternal" })
end

---All the steps, from finding the generators' patterns to calling their code.
---@param names string[] Earlier generators choose first.
---@return tvm.Pass
function external.offload(names)
  if #names == 0 and next(names) then errors.raise("`external` must be a list of names") end
  local partition, passes = require("tvm.relay.external.partition"), {}
  for _, name in ipairs(names) do
    local patterns = require("tvm.relay.external.generators").pattern_table(name)
    table.move({
      partition.MergeComposite(patterns),
      partition.AnnotateTarget(name),
      partition.MergeCompilerRegions(),
      partition.PartitionGraph(),
      external.CallExternal(),
    }, 1, 5, #passes + 1, passes)
  end
  return transform.Sequential(passes, { name = "Offload" })
end

return external
