-- What two values of a program have in common, and the graph values in which they differ.
--
--   a = (x, 3, "relu")   b = (y, 4, "relu")
--   pattern = (tensor, scalar, "relu")   leaves of a = { x, const(3) }
--
-- A snapshot is a pattern in which nothing varies. It holds its tensors' values, so it stays true
-- when changes to the heap are taken back.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local patterns = {}

---@class tvm.Pattern
---@field kind string That of values.lua; or "memory" or "items", which are what a storage and a
---list hold; or "sequence".
---@field origin any The value itself, unless it varies.
---@field varies? boolean
---@field parts? tvm.Pattern[]
---@field value? tvm.Value
---@field dtype? string
---@field names? string[]
---@field sources? tvm.TorchTensor[] Those that a tensor may be.

local DEEPEST = 64

local function is_sequence(value) return ir.kind(value.type) == "OpenType" end

local function snapshot(value, depth)
  local kind = values.kind(value)
  if depth > DEEPEST then errors.raise("a value is nested too deeply") end
  local taken = { kind = kind, origin = value, dtype = scalars.dtype(value) }
  if kind == "size" and select(2, native.type_of(value)) == "GraphValue" then
    taken.kind, taken.value = is_sequence(value) and "sequence" or "memory", value
    taken.dtype = value.dtype
  elseif taken.dtype then
    taken.kind = "scalar"
  elseif kind == "tensor" then
    if value.is_present then errors.raise("a nested tensor cannot be chosen by data") end
    taken.value, taken.sources = tensors.read(value), { value }
    taken.dtype = taken.value.dtype
  elseif kind == "table" then
    taken.kind = "items"
    taken.parts = lists.map(value, function(item) return snapshot(item, depth + 1) end)
  elseif kind == "list" or kind == "tuple" or kind == "dict" then
    taken.parts, taken.names = { snapshot(value.items, depth + 1) }, value.names
  end
  return taken
end

---@param slots tvm.Slot[]
---@return tvm.Pattern[] snapshots Of what each holds now.
function patterns.of_slots(slots)
  return lists.map(slots, function(slot)
    local value = slot.container[slot.key]
    if slot.container.kind == "tensor" then return { kind = "view", origin = value } end
    return snapshot(value, 1)
  end)
end

local function is_absent(pattern)
  return pattern.kind == "nothing" or pattern.kind == "uninitialized"
end

local function refuse(a, b)
  local function describe(own) return own.dtype and own.dtype .. " " .. own.kind or own.kind end
  errors.raise("a value may be %s or %s%s, depending on data", describe(a),
    a.kind == b.kind and "another " or "", describe(b))
end

local function as_sequence(a, b)
  local dtype
  for _, own in ipairs({ a, b }) do
    dtype = own.dtype or dtype
    for _, part in ipairs(own.parts or {}) do
      if part.kind ~= "tensor" or part.sources[1].quantization then
        errors.raise("only a list of tensors may have a length that depends on data")
      end
      dtype = part.dtype
    end
  end
  return { kind = "sequence", varies = true, dtype = dtype }
end

---The pattern in which every tensor varies, and every number that is not kept.
---@param pattern tvm.Pattern
---@param is_kept? fun(number: any): boolean
---@return tvm.Pattern
function patterns.widened(pattern, is_kept)
  if not (pattern.dtype or pattern.parts) then return pattern end
  if is_kept and pattern.kind == "scalar" and is_kept(pattern.origin) then return pattern end
  local wide = { kind = pattern.kind, varies = true, dtype = pattern.dtype, names = pattern.names }
  wide.sources = pattern.sources
  wide.parts = pattern.parts and lists.map(pattern.parts, function(part)
    return patterns.widened(part, is_kept)
  end)
  return wide
end

local function same_quantization(a, b)
  a, b = a.sources[1].quantization or {}, b.sources[1].quantization or {}
  return rawequal(a.scale, b.scale) and rawequal(a.zero_point, b.zero_point)
end

---@param a tvm.Pattern
---@param b tvm.Pattern A snapshot.
---@return tvm.Pattern
function patterns.join(a, b)
  if not a.varies and rawequal(a.origin, b.origin) then return a end
  if is_absent(a) or is_absent(b) then return patterns.widened(is_absent(a) and b or a) end
  local are_lists =
    (a.kind == "items" or a.kind == "sequence") and (b.parts or b.kind == "sequence")
  if are_lists and not (a.parts and b.parts and #a.parts == #b.parts) then
    return as_sequence(a, b)
  end
  local is_alike = a.kind == b.kind and a.dtype == b.dtype and (a.dtype or a.parts)
  if not is_alike or a.sources and not same_quantization(a, b) then refuse(a, b) end
  local joined = { kind = a.kind, varies = true, dtype = a.dtype, names = a.names }
  joined.sources = a.sources and lists.join(a.sources, b.sources)
  if a.parts then joined.parts = {} end
  for position, part in ipairs(a.parts or {}) do
    joined.parts[position] = patterns.join(part, b.parts[position])
  end
  return joined
end

local function leaf_of(node, pattern, taken)
  if pattern.kind == "scalar" then return scalars.value(node, taken.origin) end
  if not taken.parts then return taken.value end
  if #taken.parts == 0 then return relay.sequence.empty(pattern.dtype) end
  return relay.sequence.construct(lists.map(taken.parts, function(part) return part.value end))
end

---The graph values of a snapshot where the pattern varies, with false where it has nothing.
---@param node tvm.TorchCall
---@param pattern_list tvm.Pattern[]
---@param snapshots tvm.Pattern[]
---@param leaves? any[]
---@return any[]
function patterns.leaves(node, pattern_list, snapshots, leaves)
  leaves = leaves or {}
  for position, pattern in ipairs(pattern_list) do
    local taken = snapshots[position] or { kind = "nothing" }
    if pattern.varies and pattern.parts then
      patterns.leaves(node, pattern.parts, taken.parts or {}, leaves)
    elseif pattern.varies then
      leaves[#leaves + 1] = not is_absent(taken) and leaf_of(node, pattern, taken)
    end
  end
  return leaves
end

local function build(pattern, next_leaf)
  if not pattern.varies then return pattern.origin end
  if pattern.kind == "scalar" then return { kind = "scalar", value = next_leaf() } end
  if pattern.kind == "tensor" then
    local tensor = tensors.new(next_leaf(), nil, pattern.sources[1].quantization)
    for _, source in ipairs(pattern.sources) do tensors.entangle(tensor, source) end
    return tensor
  end
  if not pattern.parts then return next_leaf() end
  local parts = lists.map(pattern.parts, function(part) return build(part, next_leaf) end)
  if pattern.kind == "items" then return parts end
  local items = type(parts[1]) == "table" and lists.join(parts[1]) or parts[1]
  return values[pattern.kind](items, pattern.names)
end

---Give each slot the value of its pattern with these leaves.
---@param heap tvm.Heap
---@param slots tvm.Slot[]
---@param pattern_list tvm.Pattern[]
---@param leaves tvm.Value[]
function patterns.install(heap, slots, pattern_list, leaves)
  local count = 0
  local function next_leaf()
    count = count + 1
    return leaves[count]
  end
  for position, slot in ipairs(slots) do
    heap:set(slot.container, slot.key, build(pattern_list[position], next_leaf))
  end
end

---A text that changes whenever a join makes more of the patterns vary.
---@param pattern_list tvm.Pattern[]
---@return string
function patterns.outline(pattern_list)
  return table.concat(lists.map(pattern_list, function(pattern)
    if not pattern.varies then return "-" end
    return pattern.parts and "(" .. patterns.outline(pattern.parts) .. ")" or pattern.kind
  end), ",")
end

return patterns
