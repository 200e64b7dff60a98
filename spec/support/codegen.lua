-- Hand-made loops for the code generator's specs, so that no schedule decides what it is given.

local backend = require("tvm.codegen")
local ir = require("tvm.ir")
local model = require("tvm.runtime.model")
local nd = require("tvm.runtime.nd")
local target = require("tvm.target")
local tir = require("tvm.tir")

local codegen = {}

codegen.on_x86 = target.create().triple:find("^x86_64") ~= nil

-- This machine, and the older ones whose code it can run; then the C back end.
codegen.targets = { "llvm" }
if codegen.on_x86 then
  table.insert(codegen.targets, "llvm -mcpu=x86-64")
  if target.create().features:find("+avx2", 1, true) then
    table.insert(codegen.targets, "llvm -mcpu=haswell")
  end
end
local llvm_targets = { table.unpack(codegen.targets) }
table.insert(codegen.targets, "c")

-- For a run that tries a C compiler, and so has nothing to learn from LLVM.
local is_c_only = os.getenv("TVM_SPEC_C_ONLY") ~= nil
if is_c_only then codegen.targets = { "c" } end

-- Describes `body(target)` for each of those, and with `make stress` for each GPU driver there is,
-- and for the stand-in for Metal.
function codegen.on_every_target(subject, body)
  local busted = require("busted")
  for _, name in ipairs(codegen.targets) do
    busted.describe(subject .. " on " .. name, function() body(name) end)
  end
  for _, kind in ipairs(require("tvm.gpu_target").KINDS) do
    busted.describe(("%s on %s #stress"):format(subject, kind), function()
      local devices, reason = require("tvm").devices(kind)
      if #devices == 0 and kind ~= "metal" then return busted.pending(reason) end
      body(kind)
    end)
  end
end

-- Those of the dtypes that the target has.
function codegen.dtypes_of(name, dtypes)
  local gpu, kept = target.create(name).gpu, {}
  for _, dtype in ipairs(dtypes) do
    if dtype ~= "float64" or not gpu or gpu.has_float64 then kept[#kept + 1] = dtype end
  end
  return kept
end

function codegen.has_float64(name) return #codegen.dtypes_of(name, { "float64" }) > 0 end

-- A fuzzer's target for one case. Few go to C, whose compiler takes far longer than LLVM.
function codegen.sampled_target(seed)
  return (is_c_only or seed % 17 == 0) and "c" or llvm_targets[seed % #llvm_targets + 1]
end

local function index(value) return tir.convert(value, "int64") end

function codegen.var(name, dtype, role)
  return ir.make("Var", { name = name, dtype = dtype or "int64", role = role or "scalar" })
end

function codegen.buffer(name, dtype, extent, scope)
  return ir.make("Buffer",
    { name = name, dtype = dtype, shape = { extent }, scope = scope or "global" })
end

-- These two give the scalar itself for one lane.
function codegen.ramp(base, stride, lanes)
  if lanes == 1 then return index(base) end
  return ir.make("Ramp", { base = index(base), stride = index(stride), dtype = "int64x" .. lanes })
end

function codegen.splat(value, lanes)
  if lanes == 1 then return value end
  return ir.make("Broadcast", { value = value, dtype = value.dtype .. "x" .. lanes })
end

function codegen.binary(kind, a, b) return ir.make(kind, { a = a, b = b }) end

function codegen.call(intrinsic, ...)
  return ir.make("Call", { intrinsic = intrinsic, args = { ... } })
end

function codegen.select(condition, if_true, if_false)
  return ir.make("Select", { condition = condition, if_true = if_true, if_false = if_false })
end

function codegen.load(buffer, offset, predicate)
  if type(offset) == "number" then offset = index(offset) end
  return ir.make("Load", { buffer = buffer, indices = { offset }, predicate = predicate })
end

function codegen.store(buffer, offset, value, predicate)
  if type(offset) == "number" then offset = index(offset) end
  return ir.make("Store",
    { buffer = buffer, indices = { offset }, value = value, predicate = predicate })
end

function codegen.seq(statements) return ir.make("Seq", { statements = statements }) end

function codegen.allocate(buffer, statements)
  return ir.make("Allocate", { buffer = buffer, body = codegen.seq(statements) })
end

-- `body` takes the loop's variable. `range` is an extent, or { min, extent }.
function codegen.loop(kind, range, body)
  if type(range) ~= "table" then range = { 0, range } end
  local var = codegen.var("i")
  return ir.make("For",
    { var = var, min = index(range[1]), extent = index(range[2]), kind = kind, body = body(var) })
end

-- `options` may hold `target` and `threads`. The model takes `inputs`, and returns `outputs`.
function codegen.compile(inputs, outputs, body, options)
  options = options or {}
  local params = table.move(outputs, 1, #outputs, #inputs + 1, { table.unpack(inputs) })
  local func = ir.make("PrimFunc", { name = "main", params = params, body = body })
  local program = ir.make("Program", {
    name = "main",
    params = params,
    output_count = #outputs,
    invokes = { ir.make("Invoke", { name = "main", func = func, args = params }) },
  })
  local executable = backend.executable(program,
    { target = target.create(options.target), threads = options.threads })
  if options.target ~= "metal" then return model.new(executable) end
  return require("spec.device.metal.stand_in").runnable(model.new(executable))
end

-- Applies each of `formulas` to the columns, `lanes` elements at a time, and returns a list of
-- results for each. A column is a tensor; a formula maps an expression from each to a result.
function codegen.map(columns, formulas, lanes, target_name)
  local count = columns[1].size
  assert(count % lanes == 0)
  local inputs, outputs = {}, {}
  for position, column in ipairs(columns) do
    inputs[position] = codegen.buffer("in" .. position, column.dtype, count)
  end
  local body = codegen.loop("serial", count // lanes, function(i)
    local offset, operands, stores = codegen.ramp(i * lanes, 1, lanes), {}, {}
    for position, input in ipairs(inputs) do operands[position] = codegen.load(input, offset) end
    for position, formula in ipairs(formulas) do
      local value = formula(table.unpack(operands))
      outputs[position] = codegen.buffer("out" .. position, (value.dtype:gsub("x%d+$", "")), count)
      stores[position] = codegen.store(outputs[position], offset, value)
    end
    return codegen.seq(stores)
  end)
  local run = codegen.compile(inputs, outputs, body, { target = target_name })
  local results = { run(table.unpack(columns)) }
  for position, tensor in ipairs(results) do results[position] = tensor:totable() end
  return results
end

-- A tensor of `values`, repeated from the start until `lanes` divides their number.
function codegen.column(values, dtype, lanes)
  local padded = {}
  for position = 1, (#values + lanes - 1) // lanes * lanes do
    padded[position] = values[(position - 1) % #values + 1]
  end
  return nd.array(padded, { dtype = dtype })
end

return codegen
