-- Custom types for specs, each beside the same arithmetic in plain Lua.

local tvm = require("tvm")

local datatype, te = tvm.target.datatype, tvm.te

local number_types = {}

-- Signed fixed point of any width, which rounds halves up and saturates. Only sums have a lowering.
function number_types.fixed(name, fraction_bits)
  local unit = 1 << fraction_bits
  local function steps(bits, op) return te.reinterpret("int" .. op.bits, bits) end
  local function saturated(count, op) return count:astype("int" .. op.bits) end
  datatype.register(name)
  datatype.register_op(function(bits, op) return steps(bits, op):astype("float64") / unit end,
    "Cast", name, "float64")
  datatype.register_op(function(x, op) return saturated(te.floor(x * unit + 0.5), op) end,
    "Cast", "float64", name)
  datatype.register_op(function(a, b, op)
    local most = (1 << (op.bits - 1)) - 1
    return te.max(te.min(steps(a, op):astype("int64") + steps(b, op), most), -most - 1)
  end, "Add", name)
  datatype.register_min_func(function(op) return 1 << (op.bits - 1) end, name)
  datatype.register_max_func(function(op) return (1 << (op.bits - 1)) - 1 end, name)

  -- Rounds a Lua number to the type of 16 bits.
  return function(x) return math.max(math.min(math.floor(x * unit + 0.5), 32767), -32768) / unit end
end

-- Float32 with some bits flipped, so that whatever takes its bits for a number goes wrong.
function number_types.scrambled(name)
  local FLIPPED, dtype = 0x5A5A5A5A, ("custom[%s]32"):format(name)
  datatype.register(name)
  datatype.register_op(function(bits) return te.reinterpret("float32", bits ~ FLIPPED) end,
    "Cast", dtype, "float32")
  datatype.register_op(function(x) return te.reinterpret("uint32", x) ~ FLIPPED end,
    "Cast", "float32", dtype)
  datatype.register_min_func(function() return 0xFF800000 ~ FLIPPED end, dtype)
  datatype.register_max_func(function() return 0x7F800000 ~ FLIPPED end, dtype)
end

return number_types
