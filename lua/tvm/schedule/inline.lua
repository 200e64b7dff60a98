-- Decide which stages are stored, and inline the rest.
--
-- A stage is inlined when that computes nothing twice, or when it only moves data. A reduction
-- is inlined into the elementwise stage after it, which then runs while its tile is in registers.

local Flow = require("tvm.schedule.flow")
local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local stencil = require("tvm.schedule.stencil")
local tables = require("tvm.tables")
local te = require("tvm.te")

local inline = {
  ---The tag of a compute that a schedule counts on finding as a stage.
  STORED = "stored",
  ---The tag of one that must never be in memory, though it converts what it reads.
  INLINED = "inlined",
  ---The tag of a stored one that is cheap or seldom runs. Its inputs are inlined or stored as if it
  ---did not read them.
  ASIDE = "aside",
}

local function is_view(expr)
  local kind = ir.kind(expr)
  return kind == "Read" or te.constant_value(expr) ~= nil or kind == "Cast" and is_view(expr.value)
end

local function is_padding(expr)
  return ir.kind(expr) == "Select" and #ir.collect(expr.condition, "Read") == 0
    and is_view(expr.if_true) and is_view(expr.if_false)
end

local function size_of(tensor)
  local size = te.const(1)
  for _, extent in ipairs(tensor.shape) do size = size * extent end
  return size
end

---Whether the reader evaluates the tensor about once for each of its elements.
local function is_used_once(reader, tensor)
  local reads = Formula.reads_of(reader, tensor)
  local reduce = ir.collect(reader.body, "Reduce")[1]
  local uses = size_of(reader.tensor)
  if reduce and ir.mentions(reduce, tensor) then
    for _, axis in ipairs(reader.reduce_axis) do uses = uses * axis.extent end
  end
  for _, read in ipairs(reads) do
    if not ir.structural_equal(read, reads[1]) then return false end
  end
  if arith.prove(uses:le(size_of(tensor))) then return true end
  -- A slice, or a part of a concatenation: each axis of the reader picks its own index.
  local axes = Formula.separate(lists.join(reader.axis, reader.reduce_axis), Formula.is_long)
  local moving = Formula.separate(reads[1].indices, function(index)
    return #Formula.separate(axes, function(axis) return ir.mentions(index, axis) end) == 1
      and #ir.collect(index, "FloorDiv") == 0
  end)
  return #moving == #axes
end

---A contraction reads each element once for every value of some axis, so a condition or a
---conversion in that read would be in its hottest loop.
local function is_contracted(reader, tensor)
  local reads = Formula.reads_of(reader, tensor)
  for _, axis in ipairs(Formula.separate(reader.axis, Formula.is_long)) do
    if #reader.reduce_axis > 0 and not Formula.any_moves(reads, axis) then return true end
  end
  return false
end

local function is_epilogue(reader, tensor)
  if #reader.reduce_axis > 0 or #reader.axis ~= #tensor.shape then return false end
  local reads = Formula.reads_of(reader, tensor)
  for _, read in ipairs(reads) do
    if not ir.structural_equal(read, reads[1]) then return false end
    for position, axis in ipairs(reader.axis) do
      if not (arith.equal(read.indices[position], axis)
        and arith.equal(tensor.shape[position], axis.extent)) then
        return false
      end
    end
  end
  return true
end

---Whether a stage is the last of a chain of elementwise ones after a reduction, and so is best
---computed on that reduction's tile.
local function ends_epilogue(schedule, state)
  for _ = 1, Flow.MOST_STAGES_MERGED do
    local source
    for _, input in ipairs(ir.collect(state.body, "TeTensor")) do
      source = ir.kind(input.op) == "ComputeOp" and is_epilogue(state, input) and input or source
    end
    if not source then return false end
    state = schedule[source]:state()
    if #state.reduce_axis > 0 then return true end
  end
  return false
end

local function is_aside(state) return state.tensor.op.tag == inline.ASIDE end

local function should_inline(schedule, state, all_readers)
  local asides, readers = Formula.separate(all_readers, is_aside)
  local tensor, only = state.tensor, #readers == 1 and readers[1]
  if tensor.op.tag == inline.STORED or is_aside(state) then return false end
  if tensor.op.tag == inline.INLINED then return true end
  if #state.reduce_axis > 0 then return only and #asides == 0 and is_epilogue(only, tensor) end
  if only and is_used_once(only, tensor) then
    return #only.reduce_axis == 0 or not ir.mentions(ir.collect(only.body, "Reduce")[1], tensor)
      or not ends_epilogue(schedule, state)
  end
  if is_view(state.body) and ir.kind(state.body) ~= "Cast" then return true end
  if only and stencil.absorbs(state, only, Formula.reads_of(only, tensor)) then return true end
  for _, reader in ipairs(readers) do
    if is_contracted(reader, tensor) then return false end
  end
  return is_view(state.body) or only and is_padding(state.body)
end

---@param schedule tvm.Schedule
function inline.all(schedule)
  local states = schedule.stages
  -- By tensor: the stored stages that read it, whether it must be stored, and its formula's depth.
  local readers, is_kept, merged = {}, tables.set_of(schedule.outputs), {}
  for position = #states, 1, -1 do
    local state = states[position]
    local tensor = state.tensor
    local hosts, host_states, has_room = {}, {}, true
    for host in pairs(readers[tensor] or {}) do
      local host_state = schedule[host]:state()
      if ir.mentions(host_state.body, tensor) then
        hosts[#hosts + 1], host_states[#hosts + 1] = host, host_state
        has_room = has_room and merged[host] < Flow.MOST_STAGES_MERGED
      end
    end
    local may_go = state.body and #state.outputs == 1 and not state.alias and not is_kept[tensor]
    -- What a scan's steps do not depend on is better computed for all of them at once.
    for _, host in ipairs(host_states) do
      may_go = may_go and (host.host == state.host or is_view(state.body))
    end
    if may_go and has_room and should_inline(schedule, state, host_states) then
      schedule[tensor]:compute_inline()
    else
      hosts, merged[tensor] = { tensor }, 0
    end
    for _, host in ipairs(hosts) do merged[host] = merged[host] + 1 end
    for _, input in ipairs(state.body and ir.collect(state.body, "TeTensor") or {}) do
      readers[input] = readers[input] or {}
      for _, host in ipairs(hosts) do readers[input][host] = true end
    end
    for _, input in ipairs(ir.kind(tensor.op) == "ExternOp" and tensor.op.inputs or {}) do
      is_kept[input] = true
    end
  end
end

return inline
