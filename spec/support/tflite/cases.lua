-- Seeded models of one TensorFlow Lite operator each, in every arithmetic that it has.

local builder = require("spec.support.tflite.builder")
local lists = require("tvm.runtime.lists")
local litert = require("spec.support.tflite.litert")
local nd = require("tvm.runtime.nd")

local KINDS =
  { f = "float32", i = "int32", l = "int64", b = "bool", q = "int8", u = "uint8", w = "int16" }
local IS_QUANTIZED = { int8 = true, uint8 = true, int16 = true }
local RUNS = 2

---A model being built, of one dtype.
local Case = {}
Case.__index = Case

---A type for values of about that size. It has a scale if the case's dtype is a quantised one.
function Case:type(size, shape)
  local declared = { dtype = self.dtype, shape = shape or {} }
  if IS_QUANTIZED[self.dtype] then
    local is_wide = self.dtype == "int16"
    declared.scale = (size or 3) * (0.7 + 0.6 * math.random()) / (is_wide and 32768 or 128)
    declared.zero_point =
      is_wide and 0 or math.random(-20, 20) + (self.dtype == "uint8" and 128 or 0)
  end
  return declared
end

function Case.like(_, tensor, shape)
  return { dtype = tensor.dtype, scale = tensor.scale, zero_point = tensor.zero_point, shape = shape
    or {} }
end

---`declared` may have the `range` of its elements, or their `values`.
function Case:input(shape, declared)
  declared = declared or self:type()
  for run = 1, RUNS do
    local values = declared.values and nd.array(declared.values, { dtype = declared.dtype })
    table.insert(self.runs[run],
      values and values:reshape(shape) or litert.random(shape, declared.dtype, declared.range))
  end
  return self.graph:input(shape, declared)
end

function Case:constant(shape, declared)
  return self.graph:constant(litert.random(shape, declared.dtype, declared.range), declared)
end

function Case:ints(values)
  local data = type(values) == "number" and nd.full({}, values, { dtype = "int32" })
    or #values == 0 and nd.zeros({ 0 }, { dtype = "int32" })
      or nd.array(values, { dtype = "int32" })
  return self.graph:constant(data)
end

function Case:real(value) return self.graph:constant(nd.full({}, value)) end

---Weights, with a scale for each place on `axis` if that is given. A hybrid case has int8 ones.
function Case:weights(shape, axis)
  if self.dtype == "float32" and not self.is_hybrid then
    return self:constant(shape, { range = { -0.5, 0.5 } })
  end
  if self.dtype == "uint8" then return self:constant(shape, self:type(0.5)) end
  local scales = {}
  for position = 1, axis and shape[axis + 1] or 1 do
    scales[position] = (0.3 + math.random() / 3) / 127
  end
  return self:constant(shape,
    { dtype = "int8", range = { -127, 127 }, scale = scales, axis = axis })
end

function Case:bias(count, x, weights)
  if self.dtype == "float32" then return self:constant({ count }, {}) end
  local scales = lists.map(lists.of(weights.scale), function(scale) return scale * x.scale end)
  local dtype = self.dtype == "int16" and "int64" or "int32"
  return self:constant({ count }, { dtype = dtype, scale = scales, range = { -3000, 3000 } })
end

function Case:op(...) return self.graph:op(...) end

local cases = { all = {} }

---@param kinds string Letters of KINDS, and "h" for floats with int8 weights.
---@param build function Takes the case and the operator's name, and returns the outputs.
function cases.define(ops, kinds, build, label)
  for op in ops:gmatch("%S+") do
    for kind in kinds:gmatch(".") do
      local dtype = KINDS[kind] or "float32"
      local name = ("%s on %s%s"):format(op, kind == "h" and "int8 weights" or dtype, label and ", "
        .. label or "")
      local function make(alter)
        math.randomseed(#name, op:byte(-1))
        local case = { graph = builder.new(), dtype = dtype, is_hybrid = kind == "h", runs = {} }
        for run = 1, RUNS do case.runs[run] = {} end
        local outputs = { build(setmetatable(case, Case), op) }
        if alter then alter(case.graph) end
        return case.graph:bytes(outputs), case.runs
      end
      table.insert(cases.all, { name = name, op = op, kind = kind, make = make })
    end
  end
end

return cases
