-- Writing loop nests by hand, running passes on them, and executing the result.

local assert = require("luassert")
local codegen = require("tvm.codegen")
local ir = require("tvm.ir")
local kernel = require("tvm.runtime.kernel")
local nd = require("tvm.runtime.nd")
local nodes = require("spec.support.nodes")
local plugin = require("tvm.plugin")
local target = require("tvm.target")
local tir = require("tvm.tir")

local loops = {}

local function converted(values)
  local exprs = {}
  for i, value in ipairs(values) do exprs[i] = tir.convert(value) end
  return exprs
end

loops.var, loops.size, loops.buffer = nodes.var, nodes.size, nodes.buffer
loops.allocate, loops.seq = nodes.allocate, nodes.seq

function loops.load(buffer, ...)
  return ir.make("Load", { buffer = buffer, indices = converted({ ... }) })
end

function loops.store(buffer, indices, value)
  return ir.make("Store",
    { buffer = buffer, indices = converted(indices), value = tir.convert(value, buffer.dtype) })
end

-- loops.serial(extent or { min, extent }, function(i) return statement end), and the other kinds.
for _, kind in ipairs({ "serial", "parallel", "unrolled", "vectorized" }) do
  loops[kind] = function(range, body)
    local bounds = converted(type(range) == "table" and range or { 0, range })
    local var = loops.var(kind:sub(1, 1))
    return ir.make("For",
      { var = var, min = bounds[1], extent = bounds[2], kind = kind, body = body(var) })
  end
end

-- A Let or a Bind, as the body is a statement or an expression.
function loops.let(value, body)
  value = tir.convert(value)
  local var = loops.var("x", value.dtype)
  local inner = body(var)
  return ir.make(tir.is_expr(inner) and "Bind" or "Let", { var = var, value = value, body = inner })
end

function loops.when(condition, if_true, if_false)
  return ir.make("If", { condition = condition, if_true = if_true, if_false = if_false })
end

function loops.specialize(conditions, body)
  return ir.make("Specialize", { conditions = conditions, body = body })
end

function loops.masked(condition)
  return ir.make("Call", { intrinsic = "masked", args = { condition } })
end

function loops.checked(index, extent)
  return ir.make("Call", { intrinsic = "checked_index", args = converted({ index, extent, true }) })
end

function loops.func(params, body)
  return ir.make("PrimFunc", { name = "nest", params = params, body = body })
end

-- Runs the named passes in turn.
function loops.transform(func, ...)
  for _, name in ipairs({ ... }) do
    func = plugin["tir.transform." .. name](func, target.create())
  end
  return func
end

function loops.assert_same(expected, actual)
  assert(ir.structural_equal(expected, actual),
    ("expected\n%s\nbut got\n%s"):format(tostring(expected), tostring(actual)))
end

function loops.compile(func, machine)
  func = loops.transform(func, "specialize", "simplify")
  local invoke = ir.make("Invoke", { name = "", func = func, args = func.params })
  local program = ir.make("Program", { name = "nest", params = func.params, invokes = { invoke } })
  return kernel.new(codegen.executable(program, { target = machine }))
end

-- Checks that the compiled function leaves its last argument, and the memory on both sides of it,
-- as the interpreter does. `inputs` are the other arguments, and `shape` is the output's.
function loops.assert_agrees(func, inputs, shape)
  local function outcome(run)
    local dtype = func.params[#func.params].dtype
    local padded_shape = { 3 * shape[1] + 64, table.unpack(shape, 2) }
    local padded = nd.full(padded_shape, 77, { dtype = dtype })
    local args = { table.unpack(inputs) }
    args[#args + 1] = padded:slice(0, shape[1] + 32, 2 * shape[1] + 32)
    run(table.unpack(args))
    return padded:totable()
  end
  local expected = outcome(function(...) plugin["tir.interpret"](func, ...) end)
  assert.are.same(expected, outcome(loops.compile(func)), tostring(func))
end

-- Small whole numbers, whose sums and products are exact in any order.
function loops.whole_numbers(shape, dtype)
  local tensor, values, count = nd.empty(shape, { dtype = dtype or "float32" }), {}, 1
  for _, extent in ipairs(shape) do count = count * extent end
  for i = 1, count do values[i] = i * 7 % 19 - 6 end
  tensor:copyfrom(values)
  return tensor
end

return loops
