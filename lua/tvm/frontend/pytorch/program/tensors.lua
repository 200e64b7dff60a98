-- Tensors that change in place and share memory, as graph values that do neither.
--
--   before:  row = x[0];  row += 1;  return x
--   after:   row = take(x, 0);  return strided_set(x, row + 1)
--
-- A storage holds the latest value of some memory, and a view is the steps from that to a tensor.
-- Whether `reshape` shares memory depends on strides, which are known only roughly. Two tensors
-- that may share are entangled: once one of them changes, the other can no longer be read.

local errors = require("tvm.runtime.errors")
local values = require("tvm.frontend.pytorch.program.values")

local tensors = {}

---@class tvm.Storage
---@field value tvm.Value
---@field entangled? tvm.Storage[]
---@field problem? string Why it cannot be read.
---@field is_shared? boolean With another tensor of the file, which a change would not reach.

---@class tvm.ViewStep
---@field parent? tvm.ViewStep
---@field read fun(whole: tvm.Value): tvm.Value
---@field write fun(whole: tvm.Value, part: tvm.Value): tvm.Value The whole, with that part.
---@field whole tvm.Value What was last read from.
---@field part tvm.Value What that gave.
---@field keeps_order? boolean

---@class tvm.Quantization
---@field scale number|tvm.Value A vector, if each place on `axis` has its own.
---@field zero_point integer|tvm.Value
---@field axis? integer

---@class tvm.TorchTensor
---@field kind "tensor"
---@field storage tvm.Storage
---@field step? tvm.ViewStep
---@field is_contiguous? boolean Nil if that is not known.
---@field quantization? tvm.Quantization
---@field is_number? boolean It stands for a Python number, and is promoted as one.
---@field is_present? tvm.Value Of a nested tensor, which is held padded: which of its rows exist.

---A tensor with memory of its own.
---@param value tvm.Value
---@param is_contiguous? boolean
---@param quantization? tvm.Quantization
---@return tvm.TorchTensor
function tensors.new(value, is_contiguous, quantization)
  return values.container({
    kind = "tensor",
    storage = values.container({ value = value }),
    is_contiguous = is_contiguous,
    quantization = quantization,
  })
end

---@param base tvm.TorchTensor
---@param step tvm.ViewStep
---@param is_contiguous? boolean
---@return tvm.TorchTensor
function tensors.view(base, step, is_contiguous)
  step.parent = base.step
  return values.container({
    kind = "tensor",
    storage = base.storage,
    step = step,
    is_contiguous = is_contiguous,
    quantization = base.quantization,
  })
end

---@param a tvm.TorchTensor
---@param b tvm.TorchTensor
function tensors.entangle(a, b)
  for own, other in pairs({ [a.storage] = b.storage, [b.storage] = a.storage }) do
    own.entangled = own.entangled or {}
    table.insert(own.entangled, other)
  end
end

local function value_at(storage, step)
  if not step then return storage.value end
  if step.parent or not rawequal(step.whole, storage.value) then
    local whole = value_at(storage, step.parent)
    if not rawequal(whole, step.whole) then step.whole, step.part = whole, step.read(whole) end
  end
  return step.part
end

---@param tensor tvm.TorchTensor
---@return tvm.Value
function tensors.read(tensor)
  if tensor.storage.problem then errors.raise("%s", tensor.storage.problem) end
  return value_at(tensor.storage, tensor.step)
end

local function spoil_entangled(storage, name)
  local found, seen = { storage }, { [storage] = true }
  for _, own in ipairs(found) do
    for _, other in ipairs(own.entangled or {}) do
      if not seen[other] then
        found[#found + 1], seen[other] = other, true
        other.problem = ("it reads a tensor that may share memory with one that '%s' changed in "
          .. "place; clone() that one first"):format(name)
      end
    end
  end
  storage.entangled = nil
end

---@param heap tvm.Heap
---@param tensor tvm.TorchTensor
---@param value tvm.Value Of its shape and dtype.
---@param name string What changes it.
function tensors.write(heap, tensor, value, name)
  local storage, step = tensor.storage, tensor.step
  if storage.is_shared then
    errors.raise("it changes '%s', which shares its memory with another tensor of the file",
      storage[values.NAME])
  end
  while step do
    local whole = step.write(value_at(storage, step.parent), value)
    step.whole, step.part = whole, value
    value, step = whole, step.parent
  end
  heap:set(storage, "value", value)
  spoil_entangled(storage, name)
end

return tensors
