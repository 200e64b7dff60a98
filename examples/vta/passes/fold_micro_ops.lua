-- FoldMicroOps: make each nest of steps one instruction.
--
--   before:  for y in range(7), x in range(7), k in range(3) do step("gemm", &S[y][x], &A[..], ..)
--   after:   for k in range(3) do vta.micro_op(&S[0][0], &A[..], ..) end
--            vta.compute("gemm", 7, 7, ..., 7, 1, ...)
--
-- An instruction has two loops of its own, around a list of micro-ops. The steps of a nest may run
-- in any order, so those are its two longest.

local nests = require("vta.passes.nests")
local notes = require("vta.passes.notes")
local statements = require("vta.passes.statements")
local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local FOLDED_LOOPS, OPERANDS = 2, 3

local function take_longest(loops)
  local longest, most = nil, 0
  for i, loop in ipairs(loops) do
    -- The loop of a partial tile is taken to be a long one.
    local extent = tir.constant_value(loop.extent) or math.huge
    if extent > most then longest, most = i, extent end
  end
  return longest and table.remove(loops, longest)
end

---A loop's trips, and how many elements each moves the target, the source and the weight.
local function describe(loop, addresses, memories, list)
  table.insert(list, loop and loop.extent or 1)
  for position = 1, OPERANDS do
    local element = loop and addresses[position] and addresses[position].element
    local stride = element and select(2, nests.strides(element, { loop }))[1]
    table.insert(list,
      stride and nests.in_elements(stride, memories[element.buffer].lanes, element.buffer) or 0)
  end
end

local function fold(nest, memories)
  local args, addresses = nest.body.value.args, {}
  for _, arg in ipairs(args) do
    if ir.kind(arg) == "Address" then table.insert(addresses, arg) end
  end
  local fields, first_trips = { args[1].text }, {}
  for _ = 1, FOLDED_LOOPS do
    local loop = take_longest(nest.loops)
    describe(loop, addresses, memories, fields)
    if loop then first_trips[loop.var] = tir.const(0, "int64") end
  end
  fields[#fields + 1] = tir.is_expr(args[3]) and args[3] or nil
  local micro_op =
    statements.call("vta.micro_op", addresses[1], addresses[2] or 0, addresses[3] or 0)
  return statements.sequence({
    nests.build(nest.loops, ir.substitute(micro_op, first_trips)),
    statements.call("vta.compute", table.unpack(fields)),
  })
end

return tir.pass("vta.FoldMicroOps", function(func)
  local memories = notes.memories(func)
  return nests.rewrite(func, "Evaluate", function(nest)
    local call = nest.body.value
    return ir.kind(call) == "Foreign" and call.callee == notes.STEP and fold(nest, memories) or nil
  end)
end)
