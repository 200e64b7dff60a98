-- Reads what a GPU's threads do together, as csrc/ir/print/cooperation.c writes it.

local errors = require("tvm.runtime.errors")
local expressions = require("tvm.script.printed_expressions")
local ir = require("tvm.ir")

local expect, read, text_of = expressions.expect, expressions.read, expressions.text

local AXIS_BITS = { x = 1, y = 2, z = 4 }

---@type table<string, fun(reader: tvm.PrintedReader, arguments: tvm.Syntax[]): tvm.Node>
local calls = {}

local function has_word(syntax, word)
  if syntax and text_of(syntax) ~= word then errors.raise('expected "%s", or nothing', word) end
  return syntax ~= nil
end

local function element(reader, syntax)
  return read(reader, expect(syntax, "Index", "an element"))
end

function calls.barrier(_, arguments)
  return ir.make("Barrier", { fences_global = has_word(arguments[1], "global") })
end

function calls.shuffle(reader, arguments)
  local place = element(reader, arguments[1])
  return ir.make("Shuffle", {
    buffer = place.buffer, indices = place.indices,
    value = read(reader, arguments[2], place.dtype), lane = read(reader, arguments[3]),
  })
end

function calls.mma(reader, arguments)
  local operands = expressions.each(reader, arguments, 1, 3)
  return ir.make("Mma", { c = operands[1], a = operands[2], b = operands[3] })
end

function calls.load_matrices(reader, arguments)
  return ir.make("LoadMatrices", {
    to = read(reader, arguments[1]), row = read(reader, arguments[2]),
    is_transposed = has_word(arguments[3], "transposed"),
  })
end

function calls.tile_clear(reader, arguments)
  local operands = expressions.each(reader, arguments, 1, 2)
  return ir.make("TileMultiply", { c = operands[1], pitches = { operands[2] } })
end

function calls.tile_multiply(reader, arguments)
  local operands = expressions.each(reader, arguments, 1, 6)
  return ir.make("TileMultiply", {
    c = operands[1], a = operands[3], b = operands[5],
    pitches = { operands[2], operands[4], operands[6] },
    is_transposed = has_word(arguments[7], "transposed"),
  })
end

local function group(values)
  return #values == 1 and values[1] or ir.make("Group", { values = values })
end

---Each value is `combine(element, identity, lhs, rhs, result)`, and a result may use any operand.
local function read_allreduce(reader, arguments, is_commutative)
  local parts, elements, identities, results, operands = {}, {}, {}, {}, { {}, {} }
  local inner = { names = setmetatable({}, { __index = reader.names }), line = reader.line }
  for i = 1, math.max(#arguments - 3, 1) do
    parts[i] = expect(arguments[i + 3], "Call", "combine(...)").arguments
    elements[i] = element(reader, parts[i][1])
    identities[i] = read(reader, parts[i][2], elements[i].dtype)
    for side = 1, 2 do
      local name = expect(parts[i][2 + side], "Name", "the name of an operand").name
      operands[side][i] = expressions.var(reader, name, elements[i].dtype)
      inner.names[name] = operands[side][i]
    end
  end
  for i, part in ipairs(parts) do results[i] = read(inner, part[5], elements[i].dtype) end
  local axes = 0
  for letter in text_of(arguments[2]):gmatch(".") do axes = axes | (AXIS_BITS[letter] or 8) end
  local reducer = ir.make("Reducer", {
    name = text_of(arguments[1]), lhs = operands[1], rhs = operands[2], result = group(results),
    identity = group(identities), is_commutative = is_commutative,
  })
  return ir.make("Allreduce",
    { reducer = reducer, elements = elements, condition = read(reader, arguments[3]), axes = axes })
end

function calls.allreduce(reader, arguments) return read_allreduce(reader, arguments, true) end

function calls.allreduce_in_order(reader, arguments)
  return read_allreduce(reader, arguments, false)
end

return calls
