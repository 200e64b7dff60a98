-- Compile a graph for this machine with more inputs and outputs, to look inside it.

local bytecode = require("tvm.relay.bytecode")
local graph = require("tvm.relay.graph")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")

---@class tvm.Probe
---@field model tvm.Model
---@field output_names string[] Of the graph's own outputs.
---@field package has_known_sizes boolean The shapes of the inputs decide those of the outputs.
---@field package out? tvm.Tensors
---@field package out_shapes? string
local Probe = {}
Probe.__index = Probe

local function tap_name(position) return "quantize: tap " .. position end

---@param func tvm.Function
---@param taps tvm.Value[]
---@param build tvm.GraphOptions
---@return tvm.Probe
function Probe.new(func, taps, build)
  local attrs, outputs, names, shown = func.attrs, graph.outputs(func), {}, {}
  for position in ipairs(outputs) do
    names[position] = (attrs.output_names or {})[position] or ("output%d"):format(position - 1)
    shown[names[position]] = true
  end
  local self = { output_names = lists.join(names) }
  for position in ipairs(taps) do names[#outputs + position] = tap_name(position) end
  attrs.output_names = names
  local main = func:with({ body = make.tuple(lists.join(outputs, taps)), attrs = attrs })
  -- An exact build has no Winograd's method, which costs more to compile than a few runs save.
  self.model = relay.build(make.module({ main = main }), {
    name = build.name,
    threads = build.threads,
    exact = true,
    usage = { state = build.usage and build.usage.state, shown = shown },
  })
  self.has_known_sizes = not bytecode.is_needed(main) and #self.model.state == 0
  return setmetatable(self, Probe)
end

---@param inputs tvm.Tensors
---@return tvm.Tensors out The next run may write over them.
function Probe:run(inputs)
  local shapes = table.concat(lists.map(self.model.inputs, function(input)
    return nd.is_tensor(inputs[input.name]) and tostring(inputs[input.name].shape) or ""
  end))
  local is_same = self.has_known_sizes and shapes == self.out_shapes
  self.out, self.out_shapes = self.model:run(inputs, is_same and self.out or nil), shapes
  return self.out
end

---@param position integer
---@return tvm.NDArray tensor As of the latest run.
function Probe:tap(position) return self.out[tap_name(position)] end

return Probe
