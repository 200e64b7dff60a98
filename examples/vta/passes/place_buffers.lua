-- PlaceBuffers: mark the allocation of each buffer that is on the chip.
--
--   before:  local A = allocate(...);  pragma("vta.memory", "input") for i do A[i] = ...
--   after:   pragma("vta.memory", "input") local A = allocate(...);  for i do A[i] = ...
--
-- The tile that a tensorized reduction sums into is in the accumulators without being told.

local hardware = require("vta.hardware")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local function check_dtype(buffer, name)
  local dtype = hardware.MEMORIES[name].dtype
  if buffer.dtype == dtype then return end
  statements.refuse("the %s memory holds %s, but '%s' is %s", name, dtype, buffer.name,
    buffer.dtype)
end

local function check_gemm(args, names)
  for position, name in ipairs({ "input", "weight" }) do
    local buffer = args[2 + position].element.buffer
    if names[buffer] ~= name then
      statements.refuse('the GEMM core reads \'%s\' as its %s, so give it the scope "%s"',
        buffer.name, name, name)
    end
  end
  if tir.constant_value(args[5]) ~= hardware.LANES then
    statements.refuse("the last axes of '%s' must be %d outputs by %d inputs",
      args[4].element.buffer.name, hardware.LANES, hardware.LANES)
  end
end

local function check_serial(loop, names)
  if loop.kind ~= "parallel" then return end
  for _, buffer in ipairs(ir.collect(loop, "Buffer")) do
    if names[buffer] then
      statements.refuse("the loop '%s' uses the chip, so it cannot be parallel; give it virtual "
        .. "threads", loop.var.name)
    end
  end
end

return tir.pass("vta.PlaceBuffers", function(func)
  local names, products = {}, {}
  local placed = tir.rewrite(func, {
    Pragma = function(pragma)
      local name = notes.get(pragma, notes.MEMORY)
      if not name then return nil end
      -- A stage stores last, after any others that are computed at its loops.
      local stores = ir.collect(pragma, "Store")
      if #stores > 0 then names[stores[#stores].buffer] = name end
      return pragma.body
    end,
    Foreign = function(call)
      if call.callee ~= notes.STEP then return end
      names[call.args[2].element.buffer] = "accumulator"
      if call.args[1].text == "gemm" then table.insert(products, call) end
    end,
    For = function(loop) check_serial(loop, names) end,
    Allocate = function(allocate)
      local name = names[allocate.buffer]
      if not name then return nil end
      check_dtype(allocate.buffer, name)
      return notes.put(notes.MEMORY, name, allocate)
    end,
  })
  for _, call in ipairs(products) do check_gemm(call.args, names) end
  for _, param in ipairs(func.params) do
    if names[param] then
      statements.refuse("'%s' is an argument, so it is in DRAM; give a cache the scope", param.name)
    end
  end
  return placed
end)
