local choices = require("spec.support.choices")
local fails = require("spec.support.fails")
local random_compute = require("spec.support.random_compute")
local random_schedule = require("spec.support.random_schedule")
local random_script = require("spec.support.random_script")
local tvm = require("tvm")

local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local function parses_back(func)
  local text = tostring(func)
  local parsed = tir.parse(text)
  assert(ir.structural_equal(func, parsed, { map_free_vars = true }),
    ("this:\n%s\nbecame:\n%s"):format(text, parsed))
  return parsed
end

local function parses_back_after_each_pass(func)
  local transform = tir.transform
  parses_back(func)
  for _, name in ipairs({ "UnrollLoop", "VectorizeLoop", "StorageFlatten", "LowerIntrin" }) do
    local has_run, result = pcall(transform[name](), func)
    if not has_run then
      return assert(result:find("vectorize") or result:find("has strides"), result)
    end
    func = result
    parses_back(func)
  end
end

describe("tir.parse", function()
  it("reads back random schedules, after each pass", function()
    local first, count = choices.seeds(60)
    for seed = first, first + count - 1 do
      math.randomseed(seed)
      local case = random_compute()
      local is_lowered, func = pcall(tvm.lower, random_schedule(case.outputs), case.args)
      parses_back_after_each_pass(is_lowered and func
        or tvm.lower(te.create_schedule(case.outputs), case.args))
    end
  end)

  it("reads back random scripts, after each pass", function()
    for seed = 1, 20 do
      local text, arguments, env = random_script.new(seed)
      local script = tvm.script(text:gsub("parallel", "range"), { env = env })
      parses_back_after_each_pass(script:lower(table.unpack(arguments)))
    end
  end)

  it("reads what it prints, for each kind of statement and constant", function()
    local text = [[
function `a b`(A: float16[n, 4] strides[s, 1], `end`: uint64[m], B.x: float64[], m: size, on: bool)
  assert(n % 2 == 0, "an \"even\" n")
  may_overwrite(`end`, A)
  do
    local k = const(-3, "int8")
    `end`[int64(k + 1)] = 18446744073709551615
  end
  local T = allocate(int32[n, 2], "local", strides[3, 1])
  for i in parallel(m, m + n) do
    prefetch(A[i][0], 3)
    atomic_add(T, i, 1, const(1, "int32"))
    when(on, B.x[]) = if_then_else(on, const(-nan, "float64"), const(-inf, "float64")) * 0.1
    check(-9223372036854775808 < i, "message", i, n)
  end
  while not on do
    evaluate(call_extern("void", "f", address_of(B.x[], "w"), "text", 1.5, site = 2))
  end
  specialize(on, n < 3) do
    B.x[] = let(x = B.x[], fma(x, -0.0, reinterpret("float64", n >> 1)))
  end
  pragma("note", { a = { 1, 0.5, "text", true }, b = n }) do
  end
  call_packed("g", A, const(0.1, "float64"))
end]]
    assert.are.equal(text, tostring(parses_back(tir.parse(text))))
  end)

  it("tells a shared part from a binding", function()
    local A = te.placeholder({ 4 }, { name = "A", dtype = "float64" })
    local B = te.compute({ 4 }, function(i)
      local x = A(i)
      for _ = 1, 100 do x = x * x + 1 end
      return x
    end)
    local func = tvm.lower(te.create_schedule(B), { A, B })
    assert.matches("share(", tostring(func), 1, true)
    assert.is_true(ir.structural_equal(func, parses_back(func)))
  end)

  it("gives a function that runs", function()
    local func = tir.parse("\239\187\191function(A: int32[n])\r\n"
      .. "for i in range(1, n) do A[i] = A[i - 1] * 2 end -- doubling\r\nend")
    local a = nd.full({ 4 }, 1, { dtype = "int32" })
    require("tvm.plugin")["tir.interpret"](func, a)
    assert.are.same({ 1, 2, 4, 8 }, a:totable())
  end)

  it("tells sizes apart only if they are not mapped", function()
    local a, b = tir.parse("function(A: int8[n, m]) end"), tir.parse("function(A: int8[k, k]) end")
    assert.is_false(ir.structural_equal(a, parses_back(a)))
    assert.is_false(ir.structural_equal(a, b, { map_free_vars = true }))
  end)

  it("names the line of a mistake", function()
    fails("loops:2: syntax error near 'end'", tir.parse, "function()\nfor i in end")
    for _, cut in ipairs({ "for in range(2) do end", "for i in do end", "local", "A[0] =" }) do
      fails("syntax error", tir.parse, "function(A: int8[4]) " .. cut .. " end")
    end
    fails("loops:3: 'j' is not defined here", tir.parse, "function(A: int8[4])\n\nA[j] = 1 end")
    fails("loops:2: Store.value", tir.parse, "function(A: int8[4], x: int64)\nA[0] = x end")
    fails("loops:1: each parameter needs a type", tir.parse, "function(A) end")
    fails("expected the text of a function", tir.parse, 3)
  end)
end)
