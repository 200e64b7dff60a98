-- One model in which each layer is both float and quantised, so that any choice of layers and
-- ranges can be tried with no more compiling.
--
--   before:  conv2d(x, w)
--   after:   where(is_chosen, on_bytes(encode(x, coding)), conv2d(x, w))      the two are inputs

local Probe = require("tvm.relay.quantize.probe")
local forms = require("tvm.relay.quantize.forms")
local graph = require("tvm.relay.graph")
local integer = require("tvm.schedule.integer")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local quantized = require("tvm.relay.quantized")
local script = require("tvm.script")
local tables = require("tvm.tables")
local targets = require("tvm.target")

---An infinity or a NaN that stays what it was is no error, and any other change of one is infinite.
local squared_error = script.new([[
  function(actual, expected)
    local noise, signal = 0.0, 0.0
    for i in range(#actual) do
      local a, e = actual[i], expected[i]
      if a - a == 0 and e - e == 0 then
        noise = noise + (a - e) * (a - e)
        signal = signal + e * e
      elseif a ~= e and (a == a or e == e) then
        noise = math.huge
      end
    end
    return noise, signal
  end
]])

local count_changes = script.new([[
  function(actual, expected)
    local changes = 0
    for i in range(#actual) do
      if actual[i] ~= expected[i] then changes = changes + 1 end
    end
    return changes, #actual
  end
]])

---@class tvm.Trial
---@field package plan tvm.QuantizePlan
---@field package layers tvm.QuantizedLayer[]
---@field package probe tvm.Probe
---@field package variables tvm.Value[]
---@field package controls table<table, table<string, tvm.Value>> By layer or point, and role.
---@field package settings tvm.Tensors The values of those.
---@field package expected table<tvm.KeptSample, table<string, table>> The float outputs.
---@field package least_signal table<string, number> Scores that are all near 0 need not be precise.
local Trial = {}
Trial.__index = Trial

local function add_controls(self, owner, dtypes)
  local controls = {}
  for _, role in ipairs(lists.sorted_keys(dtypes)) do
    local name = ("quantize: %s %d"):format(role, #self.variables)
    controls[role] = make.var(name, { shape = {}, dtype = dtypes[role] })
    table.insert(self.variables, controls[role])
    self.settings[name] = nd.zeros({}, { dtype = dtypes[role] })
  end
  self.controls[owner] = controls
  return controls
end

local function set(self, owner, role, value)
  self.settings[self.controls[owner][role].name]:fill(value)
end

local function energy(value) return make.call("sum", { value * value }) end

---A point of rows is never shared, so its switch says whether they have their own scales.
local function switched_coding(value, controls)
  local coding = forms.coding_by_rows(value, controls.zero.dtype)
  for role, own in pairs(coding) do
    coding[role] = make.call("where", { controls.on, own, controls[role] })
  end
  return coding
end

---@return tvm.Function
---@return tvm.Value[] taps The squared error of each layer, and its squared result.
local function switched(self)
  local plan, bytes, codings, taps = self.plan, {}, {}, {}
  local byte_dtype = integer.byte_dtype(targets.create())
  local func = graph.rewrite(plan.func, function(value, args)
    local layer, point = plan.layer_at[value], plan.point_at[value]
    local result = graph.with_args(value, args)
    if layer and not layer.reason then
      local rounded = layer.point
          and forms.on_bytes(layer, bytes[layer.point], codings[layer.point])
        or forms.on_floats(layer, args)
      table.insert(self.layers, layer)
      taps[#taps + 1], taps[#taps + 2] = energy(rounded - result), energy(result)
      local is_chosen = add_controls(self, layer, { on = "bool" }).on
      result = make.call("where", { is_chosen, rounded, result })
    end
    if not point then return result end
    local coding = add_controls(self, point, { on = "bool", scale = "float32", zero = byte_dtype })
    codings[point] = point.has_rows and switched_coding(result, coding) or coding
    bytes[point] = forms.encode(result, codings[point])
    return point.is_shared
        and make.call("where", { coding.on, forms.decode(bytes[point], coding), result })
      or result
  end)
  return func:with({ params = lists.join(func.params, self.variables) }), taps
end

local function is_probability(value)
  while quantized.op_of(value) and quantized.only_moves(value) do value = value.args[1] end
  return quantized.op_of(value) == "sigmoid"
end

---@param plan tvm.QuantizePlan
---@param build tvm.GraphOptions
---@return tvm.Trial
function Trial.new(plan, build)
  local self = { plan = plan, layers = {}, variables = {}, controls = {}, settings = {} }
  local func, taps = switched(self)
  self.probe, self.expected = Probe.new(func, taps, build), {}
  self.least_signal = {}
  for position, output in ipairs(graph.outputs(plan.func)) do
    self.least_signal[self.probe.output_names[position]] = is_probability(output) and 0.5 ^ 2 or 0
  end
  return setmetatable(self, Trial)
end

---@param steps table<tvm.BytePoint, tvm.ByteSteps>
function Trial:set_steps(steps)
  for point, own in pairs(steps) do
    set(self, point, "on", own.is_dynamic or false)
    set(self, point, "scale", own.scale)
    set(self, point, "zero", own.zero - (self.controls[point].zero.dtype == "int8" and 128 or 0))
  end
end

local function run(self, is_chosen, sample)
  for _, layer in ipairs(self.layers) do set(self, layer, "on", is_chosen[layer] or false) end
  for _, point in ipairs(self.plan.points) do
    if point.is_shared then set(self, point, "on", forms.is_shared(point, is_chosen)) end
  end
  local inputs = tables.with(sample.inputs, self.settings)
  self.probe.model:set_state(sample.state)
  local out, outputs = self.probe:run(inputs), {}
  for _, name in ipairs(self.probe.output_names) do
    for position, tensor in ipairs(lists.of(out[name] or {})) do
      outputs[name] = outputs[name] or { is_real = tensor.dtype:find("float") ~= nil }
      outputs[name][position] = tensor:astype("float64"):reshape({ tensor.size })
    end
  end
  return outputs
end

local function ratio(sums) return sums[1] == 0 and 0 or sums[1] / sums[2] end

local function accumulate(totals, key, part, whole)
  local sums = totals[key] or { 0, 0 }
  totals[key] = { sums[1] + part, sums[2] + whole }
end

---The worst output's error: relative to its root mean square, or the share of integers that change.
---@param is_chosen table<tvm.QuantizedLayer, boolean>
---@param samples tvm.KeptSample[]
---@return number error
---@return table<string, number> errors By output.
function Trial:error_of(is_chosen, samples)
  local totals, is_real = {}, {}
  for _, sample in ipairs(samples) do
    self.expected[sample] = self.expected[sample] or run(self, {}, sample)
    local outputs = run(self, is_chosen, sample)
    for name, tensors in pairs(self.expected[sample]) do
      local compare = tensors.is_real and squared_error or count_changes
      for position, expected in ipairs(tensors) do
        local actual = (outputs[name] or {})[position]
        -- A result of another size is as wrong as none at all.
        if not actual or actual.size ~= expected.size then
          actual = nd.zeros(expected.shape, { dtype = "float64" })
        end
        local noise, signal = compare(actual, expected)
        accumulate(totals, name, noise, math.max(signal, self.least_signal[name]))
      end
      is_real[name] = tensors.is_real
    end
  end
  local worst, errors = 0, {}
  for name, sums in pairs(totals) do
    errors[name] = is_real[name] and math.sqrt(ratio(sums)) or ratio(sums)
    worst = math.max(worst, errors[name])
  end
  return worst, errors
end

---Give each layer the error of its own result, when its data is that of the float model.
---@param samples tvm.KeptSample[]
function Trial:measure_layers(samples)
  local totals = {}
  for _, sample in ipairs(samples) do
    self.expected[sample] = run(self, {}, sample)
    for position, layer in ipairs(self.layers) do
      local noise, signal = self.probe:tap(2 * position - 1), self.probe:tap(2 * position)
      accumulate(totals, layer, noise:item(), signal:item())
    end
  end
  for layer, sums in pairs(totals) do layer.error = math.sqrt(ratio(sums)) end
end

return Trial
