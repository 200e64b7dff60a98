local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local number_types = require("spec.support.number_types")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local datatype, ir, nd, te, tir = tvm.target.datatype, tvm.ir, tvm.nd, tvm.te, tvm.tir

local FIXED = "custom[fixed]16"
local round = number_types.fixed("fixed", 8)
local NUMBERS = { -128, -100.5, -3.25, -1 / 256, 0, 0.75, 1, 2.5, 77.125, 127 }

local function bits(numbers)
  local steps = {}
  for i, number in ipairs(numbers) do steps[i] = math.tointeger(number * 256) & 0xFFFF end
  return nd.array(steps, { dtype = "uint16" })
end

-- The formula's results, as float64, compiled and interpreted.
local function run(formula, dtype, numbers)
  local X = te.placeholder({ #numbers }, { dtype = "float64" })
  local Y = te.compute({ #numbers }, function(i)
    return formula(X(i):astype(dtype)):astype("float64")
  end)
  local x = nd.array(numbers, { dtype = "float64" })
  local y, again = x:copy(), x:copy()
  tvm.build({ X, Y })(x, y)
  tvm.interpret({ X, Y })(x, again)
  assert.are.equal(y:tobytes(), again:tobytes())
  return y:totable()
end

local function check(formula, expected)
  for i, found in ipairs(run(formula, FIXED, NUMBERS)) do
    assert.are.equal(expected(NUMBERS[i]), found, NUMBERS[i])
  end
end

describe("a formula in a custom type", function()
  it("rounds each number and each operation, and fuses none", function()
    check(function(x) return x * 0.3 + x * x - 1 end,
      function(x) return round(round(round(x * round(0.3)) + round(x * x)) - 1) end)
    check(function(x) return -x / 3 % 2 end, function(x) return round(round(-x) / 3) % 2 end)
  end)

  it("does not fold its constants as floats", function()
    check(function(x) return tir.const(100, FIXED) + 100 - 100 + x * 0 end,
      function() return round(200) - 100 end)
  end)

  it("has maths functions and comparisons through float64", function()
    check(function(x)
      return te.if_then_else(x:gt(1), te.sqrt(te.abs(x)), te.tanh(te.max(x, -2)))
    end, function(x)
      local power = math.exp(2 * math.max(math.min(x, 1), -2))
      return round(x > 1 and math.sqrt(x) or (power - 1) / (power + 1))
    end)
  end)

  it("converts to and from integers, bools, halves and other widths", function()
    check(function(x) return x:astype("int32"):astype(FIXED) + x:astype("bool") end,
      function(x) return round(math.modf(x) + (x ~= 0 and 1 or 0)) end)
    check(function(x) return (x:astype("custom[fixed]32") * x):astype("float32") end,
      function(x) return math.floor(x * x * 256 + 0.5) / 256 end)
    check(function(x) return x:astype("float16"):astype(FIXED) end, function(x) return x end)
  end)

  it("takes tensors and scalars as their bits, and sums in order", function()
    local terms = { 100, 100, -100, -100 }
    for i = 5, 67 do terms[i] = i % 3 == 0 and -120 or 70.5 end
    local A, k = te.placeholder({ #terms }, { dtype = FIXED }), te.reduce_axis({ 0, #terms })
    local start = te.var("start", { dtype = FIXED })
    local B = te.compute({}, function() return te.sum(A(k), { axis = k }) + start end)
    local b, total = nd.empty({}, { dtype = "uint16" }), 0
    tvm.build({ A, start, B })(bits(terms), bits({ -2 }):item(), b)
    for _, term in ipairs(terms) do total = round(total + term) end
    assert.are.equal(bits({ total - 2 }):item(), b:item())
  end)

  it("starts a maximum and a minimum from the type's extremes", function()
    local A, k = te.placeholder({ 2, 2 }, { dtype = FIXED }), te.reduce_axis({ 0, 2 })
    local input = bits({ -128, -128, 127, 127.5 }):reshape({ 2, 2 })
    for reduce, expected in pairs({ [te.max] = { -128, 127.5 }, [te.min] = { -128, 127 },
      [te.argmax] = { 0, 1 } }) do
      local B = te.compute({ 2 }, function(i)
        return reduce(A(i, k), { axis = k }):astype("float32")
      end)
      local b = nd.empty({ 2 })
      tvm.build({ A, B })(input, b)
      assert.are.same(expected, b:totable())
    end
  end)

  it("is read by plain loops as float64, and rounded where they store it", function()
    local A = te.placeholder({ #NUMBERS }, { dtype = FIXED })
    local B = te.kernel({ #NUMBERS }, { A },
      "function(a, b) for i in range(#a) do b[i] = a[i] * a[i] / 300 end end", { dtype = FIXED })
    local b, expected = bits(NUMBERS), {}
    tvm.build({ A, B })(bits(NUMBERS), b)
    for i, x in ipairs(NUMBERS) do expected[i] = round(x * x / 300) end
    assert.are.same(bits(expected):totable(), b:totable())
    fails("atomic_add needs integers, float32 or float64, but 'b' is " .. FIXED, te.kernel, { 1 },
      { A }, "function(a, b) atomic_add(b, 0, a[0]) end", { dtype = FIXED })
  end)
end)

describe("LowerCustomDatatypes", function()
  local A = te.placeholder({ 8 }, { name = "A", dtype = FIXED })
  local B = te.compute({ 8 }, function(i) return te.max(A(i) / 2, 1) end, { name = "B" })
  local schedule = te.create_schedule(B)
  schedule[B]:vectorize(schedule[B]:axes())
  local func = tvm.lower(schedule, { A, B })

  local function check_kernel(source)
    local b = nd.empty({ 8 }, { dtype = "uint16" })
    tvm.build(source)(bits({ -4, 0, 1, 2, 3, 4, 5, 127 }), b)
    assert.are.same(bits({ 1, 1, 1, 1, 1.5, 2, 2.5, 63.5 }):totable(), b:totable())
  end

  it("leaves only built-in dtypes, before or after other passes", function()
    assert.matches("A: custom[fixed]16[8]", tostring(func), 1, true)
    local lowered = tir.transform.LowerCustomDatatypes()(func)
    assert.not_matches("custom", tostring(lowered))
    check_kernel(lowered)
    check_kernel(tir.transform.LowerIntrin()(tir.transform.VectorizeLoop()(func)))
  end)

  it("cannot be disabled", function()
    local context = tvm.transform.PassContext({ disabled_pass = { "LowerCustomDatatypes" } })
    fails("'LowerCustomDatatypes' cannot be disabled", context.run, context, tvm.build, func)
  end)

  it("takes saved IR, which names the type", function()
    local json = ir.save_json(func)
    check_kernel(ir.load_json(json))
    fails("the datatype 'unheard' is not registered", ir.load_json, (json:gsub("fixed", "unheard")))
  end)
end)

describe("a lowering", function()
  it("may call C, with only float32 to convert through", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    sandbox:write("tenths.c", [[
      unsigned short tenths_from(float x) { return (unsigned short)(x * 10 + 0.5f); }
      float tenths_to(unsigned short a) { return a / 10.0f; }
      unsigned short tenths_add(unsigned short a, unsigned short b) { return (a + b) % 1000; }
    ]])
    shell.run("cc -shared -fPIC %s -o %s", sandbox:path("tenths.c"), sandbox:path("tenths.so"))
    assert(package.loadlib(sandbox:path("tenths.so"), "*"))
    datatype.register("tenths")
    datatype.register_op(datatype.create_lower_func("tenths_from"), "Cast", "float32", "tenths")
    datatype.register_op(datatype.create_lower_func("tenths_to"), "Cast", "tenths", "float32")
    datatype.register_op(datatype.create_lower_func({ [16] = "tenths_add" }), "Add", "tenths")
    local function compile(dtype)
      return tvm.compile(function(x) return x * x + 50.5 end,
        { inputs = { { shape = { 2 } } }, datatype = dtype })
    end
    local model = compile("custom[tenths]16")
    assert.are.same({ 54.5, 50.5 }, model(nd.array({ 2.04, 10.02 })):totable())
    local message = fails("no C function is named for 8 bits", compile, "custom[tenths]8")
    assert.matches("the lowering of 'Add' for custom[tenths]8 failed", message, 1, true)
  end)

  it("is told of what is missing, and may then be added, but not once code is made", function()
    local dtype = "custom[float16x]8"
    local A, k = te.placeholder({ 1 }, { dtype = "uint8" }), te.reduce_axis({ 0, 1 })
    datatype.register("float16x")
    local B = te.compute({}, function()
      local x = te.reinterpret(dtype, A(k))
      return te.max(x * x, { axis = k })
    end)
    fails(dtype .. " has no lowest value", tvm.build, { A, B })
    datatype.register_min_func(function() return 0 end, "float16x")
    fails(dtype .. " has no lowering of 'Mul', nor a Cast to float64", tvm.build, { A, B })
    datatype.register_op(function() return 1 end, "Mul", "float16x")
    datatype.register_op(function(a, b) return a * b end, "Mul", dtype)
    datatype.register_op(function(a, b) return te.max(a, b) end, "Max", dtype)
    local b = nd.empty({}, { dtype = "uint8" })
    tvm.build({ A, B })(nd.array({ 20 }, { dtype = "uint8" }), b)
    assert.are.equal(400 % 256, b:item())
    fails("code has been made with 'float16x'", datatype.register_op, print, "Add", "float16x")
  end)

  it("is refused if it gives the wrong thing", function()
    local dtype = "custom[wrong]8"
    datatype.register("wrong")
    local A = te.placeholder({ 1 }, { dtype = dtype })
    local function build(formula)
      return tvm.build({ A, te.compute({ 1 }, function(i) return formula(A(i)) end) })
    end
    datatype.register_op(function(a, b) return a / b end, "Div", dtype)
    fails("'Div' for custom[wrong]8 must return an integer, not a float32", build,
      function(x) return x / x end)
    datatype.register_op(function() end, "LT", dtype)
    fails("must return a bool, not nil", build, function(x) return x:lt(x) end)
    datatype.register_op(function(a) return te.reinterpret("uint8", a:astype(dtype)) end, "abs",
      dtype)
    fails("may compute only with built-in dtypes", build, te.abs)
  end)
end)

it("names what is wrong with a registration or a dtype", function()
  fails("'fixed' is already registered", datatype.register, "fixed")
  fails("a name is a word", datatype.register, "custom[a]8")
  fails("'int8' is a dtype already", datatype.register, "int8")
  fails("'fixed' already has its 'Add'", datatype.register_op, print, "Add", "fixed")
  fails("there is no operation 'add'; choose from: Cast, Add", datatype.register_op, print, "add",
    "fixed")
  fails("the datatype 'nothing' is not registered", datatype.register_op, print, "Add", "nothing")
  fails("'float32' is no custom type", datatype.register_op, print, "Add", "float32")
  fails("a Cast is between a custom type and", datatype.register_op, print, "Cast", "fixed", FIXED)
  fails("8, 16, 32 or 64 bits", tir.const, 1, "custom[fixed]12")
  fails("the datatype 'fxed' is not registered", tir.const, 1, "custom[fxed]16")
  number_types.fixed("other", 1)
  fails("the operands are custom[fixed]16 and custom[other]16",
    function() return tir.const(1, FIXED) + tir.const(1, "custom[other]16") end)
  fails("not defined for custom[fixed]16", function() return tir.const(1, FIXED) & 1 end)
  fails("not defined for custom[fixed]16", tir.copysign, tir.const(1, FIXED), -1)
end)
