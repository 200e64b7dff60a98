-- InjectCopyIntrin: make each copy between DRAM and the chip into transfers of rows.
--
--   before:  for c, y, x, lane do B[c][y][x][lane] = if_then_else(1 <= y, A[c][y - 1][x][lane], 0)
--   after:   for c do vta.load("input", &B[c][0][0][0], &A[0], ..., rows, columns, ..., top = 1)
--
-- Inner loops that are contiguous on both sides make the columns, and the next ones the rows. Any
-- others stay, and give an instruction in each trip.

local copies = require("vta.passes.copies")
local hardware = require("vta.hardware")
local nests = require("vta.passes.nests")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local STORED_AS = { int32 = "int32", int8 = "int8", uint8 = "int8" }

local function is_padded(axis) return #axis.conditions > 0 end

local function is_contiguous(outer, inner)
  local extent = tir.constant_value(inner.extent)
  return extent and outer.to == inner.to * extent and outer.from == inner.from * extent
end

local function single(to, from) return { extent = 1, to = to, from = from, conditions = {} } end

---Take the last axes for as long as they continue `inner`, and give the one axis that they make.
local function join(axes, inner)
  while #axes > 0 and not is_padded(inner) and is_contiguous(axes[#axes], inner) do
    local outer = axes[#axes]
    if tir.constant_value(inner.extent) == 1 then
      inner = outer
    elseif is_padded(outer) then
      break
    else
      inner = { extent = outer.extent * inner.extent, to = inner.to, from = inner.from,
        conditions = {} }
    end
    table.remove(axes)
  end
  return inner
end

---A copy's columns, which are elements, and its rows. The other axes are left in `copy.axes`.
---@param side "to"|"from" The one on the chip, where the rows must lie end to end.
local function take_rectangle(copy, side, lanes, buffer)
  local axes, numbers = copy.axes, single(1, 1)
  if #axes > 0 and not is_padded(axes[#axes]) then numbers = join(axes, numbers) end
  local columns = single(lanes, lanes)
  columns.extent = nests.in_elements(numbers.extent, lanes, buffer)
  columns = join(axes, columns)
  local width = tir.constant_value(columns.extent)
  local has_rows = width and #axes > 0 and axes[#axes][side] == width * lanes
  return columns, has_rows and join(axes, table.remove(axes)) or single(0, 0)
end

---The offset in each trip of the axes that stay loops.
local function offset_of(copy, side)
  local offset = copy[side]
  for _, axis in ipairs(copy.axes) do offset = offset + axis.var * axis[side] end
  return offset
end

---Whether any of the rectangle comes from the source.
local function has_data(copy)
  local holds = tir.all(true, table.unpack(copy.conditions))
  for _, axis in ipairs(copy.axes) do holds = tir.all(holds, table.unpack(axis.conditions)) end
  return holds
end

---The arguments that loads and stores share. A flat index tells a build that a buffer is compact.
local function rows_of(memory, chip, dram, is_load, rectangle)
  local function elements(count) return nests.in_elements(count, memory.lanes, dram) end
  return tir.address_of(chip(rectangle.address), is_load and "w" or "r"),
    tir.address_of(dram(0), is_load and "r" or "w"), elements(rectangle.first),
    rectangle.rows, rectangle.columns, elements(rectangle.stride)
end

local function load(copy, memory)
  local chip, dram = copy.target.buffer, copy.source.buffer
  if dram.dtype ~= memory.dtype then
    statements.refuse("a load cannot convert the %s of '%s' to %s", dram.dtype, dram.name,
      memory.dtype)
  end
  local columns, rows = take_rectangle(copy, "to", memory.lanes, chip)
  local left, right = copies.inside(columns)
  local top, bottom = copies.inside(rows)
  bottom = tir.if_then_else(has_data(copy), bottom, top)
  local args = { rows_of(memory, chip, dram, true, {
    address = offset_of(copy, "to"),
    first = offset_of(copy, "from") + top * rows.from + left * columns.from,
    rows = bottom - top, columns = right - left, stride = rows.from,
  }) }
  table.move({ top, rows.extent - bottom, left, columns.extent - right, copy.padding }, 1, 5,
    #args + 1, args)
  return memory.loader, statements.call("vta.load", memory.name, table.unpack(args))
end

local function store(copy)
  local chip, dram = copy.source.buffer, copy.target.buffer
  if not STORED_AS[dram.dtype] then
    statements.refuse("a store writes int32 or bytes, but '%s' is %s", dram.name, dram.dtype)
  end
  local memory = hardware.MEMORIES.accumulator
  local columns, rows = take_rectangle(copy, "from", memory.lanes, chip)
  return "store", statements.call("vta.store", STORED_AS[dram.dtype],
    rows_of(memory, chip, dram, false, {
      address = offset_of(copy, "from"), first = offset_of(copy, "to"),
      rows = rows.extent, columns = columns.extent, stride = rows.to,
    }))
end

-- InjectAlu has left nothing that reads the chip but plain stores of accumulators to DRAM.
return tir.pass("vta.InjectCopyIntrin", function(func)
  local memories = notes.memories(func)
  return nests.rewrite(func, "Store", function(nest)
    local target, loads = nest.body.buffer, ir.collect(nest.body.value, "Load")
    if not (memories[target] or #loads > 0 and memories[loads[#loads].buffer]) then return nil end
    local copy = copies.match(nest)
    if not copy then
      statements.refuse("'%s' is on the chip, so it must be a copy of a box of a tensor, with or "
        .. "without constant padding, and not %s", target.name, nest.body.value)
    end
    local module, instruction = (memories[target] and load or store)(copy, memories[target])
    return nests.build(copy.axes, notes.put(notes.MODULE, module, instruction))
  end)
end)
