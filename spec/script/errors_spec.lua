local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd = tvm.nd

---Calls a script whose second line is `body`.
local function run(body, ...)
  local script = tvm.script("function(x, m, k)\n" .. body .. "\nend", { env = { print = print } })
  if ... then return script(...) end
  return script(nd.zeros({ 40 }), nd.zeros({ 3, 2 }), 5)
end

local function refuses_each(cases)
  for body, message in pairs(cases) do fails("script:2: " .. message, run, body) end
end

describe("a script's errors", function()
  it("give the line of what is not in the language", function()
    refuses_each({
      ["x[0] = = 1"] = "unexpected symbol near '='",
      ["total = 1"] = "'total' is not a local",
      ["local mass = 1; return mas"] = "'mas' is neither a local nor in env; did you mean 'mass'?",
      ["return math.sqr(k)"] = "a script has no 'sqr' here; did you mean 'sqrt'?",
      ["print(k)"] = "'print' is a function",
      ["goto done; ::done::"] = "goto is not supported",
      ["for i, v in ipairs(x) do end"] = "write 'for i in range(n)'",
      ["local function f(n) return f(n - 1) end f(k)"] = "the function of line 2 calls itself",
      ["return k .. k"] = "'..' is not supported",
      ["local v = { 0, 0 }; v[1] = k"] = "only a local or a tensor's element can be assigned",
      ["local t = allocate({ x[0] })"] = "an array's extents may depend only on",
      ["local t = allocate({ 2 }, 'real')"] = "unknown dtype",
    })
  end)

  it("give the line of what cannot stand beside the function", function()
    fails("script:2: a script is one function", tvm.script, "local a = 1\nlocal b = 2")
    fails("script:1: a script is one function", tvm.script, "")
    fails("script:1: 'calls' is outside the function", tvm.script,
      "local calls = 0\nreturn function() calls = calls + 1 end")
  end)

  it("give the line of a wrong type", function()
    refuses_each({
      ["return m[0] + 1"] = "'+' needs a number, but got a row of 'm'",
      ["m[0] = 1"] = "'m' has rank 2, but is given 1 index",
      ["return x[0][0]"] = "cannot index a number",
      ["return ({ x, m })[k]"] = "an index that is not a constant needs a list",
      ["return #k"] = "a number has no length",
      ["local a = 1; a = k > 2"] = "'a' cannot hold both numbers and booleans",
      ["local a = x; a = m"] = "'a' changes at run time",
      ["return (k > 1 and x or m)[0]"] = "'and' cannot choose at run time",
      ["x[0] = k > 1"] = "an element of 'x' needs a number, but got a boolean",
    })
    fails("a script returns numbers and booleans, not the tensor 'x'", run, "return x")
  end)

  it("give the line of a failure at run time", function()
    refuses_each({
      ["return ({ 1, 2 })[k]"] = "the index of a list must be from 1 to 2",
      ["for i = 1, #m do m[i][0] = 0 end"] = "writing 'm' along axis 0: index 3 is out of range "
        .. "for an axis of extent 3 (positions count from 0)",
      ["return x[k * 8]"] = "reading 'x': index 40 is out of range for an axis of extent 40",
      ["m[1][-k] = 0"] = "writing 'm' along axis 1: index -5 is out of range",
      ["for i = 1, #x do x[i] = 1 end"] = "writing 'x': index 40 is out of range",
      ["for i in parallel(#x) do if i > k then x[i] = m[0][i - k] end end"] =
        "reading 'm' along axis 1: index 2 is out of range",
      ["for i in parallel(#x) do atomic_add(x, i * i, 1) end"] = "writing 'x': index 49",
      ["for i = 0, 4 do x[i * (1 << 62)] = 1 end"] = "writing 'x': index 4611686018427387904",
      ["for i = 0, 1 << 62 do x[i * 4] = 1 end"] = "writing 'x': index 40",
      ["return x[k / 2]"] = "an index needs a whole number",
      ["for i = 1, 2, k - 5 do end"] = "'for' step is zero",
      ["local a; if k > 9 then a = 1 end return a + 1"] = "'+' needs a number, but got nil",
      ["assert(k < 3, '100%s too many')"] = "100%s too many",
      ["if k > 1 then error('no') end"] = "no",
    })
  end)

  it("do not come from an access that is not made", function()
    run("for i in range(#x) do if x[i] > 0 then m[i][i] = 1 end end")
    run("for i in range(#x) do for j in range(k - 5) do m[i][j + 9] = x[-1] end end")
    run("for i = 0, 99 do if i == #x then break end x[i] = 1 end")
  end)

  it("name a wrong argument", function()
    local x, m = nd.zeros({ 4 }), nd.zeros({ 2, 2 })
    fails("expected 3 arguments, got 2", run, "", x, m)
    fails("argument 3 ('k') must be a tensor, a number or a boolean", run, "", x, m, {})
    fails("is written, but overlaps", run, "x[0] = m[0][0]", x, x:reshape({ 2, 2 }), 1)
    fails("expected the text of a function", tvm.script, print)
    fails("script:1: a script is one function", tvm.script, "return 1 + 1")
    fails("did you mean 'env'?", tvm.script, "function() end", { evn = {} })
  end)

  it("stop calls that multiply", function()
    local body = "local function f0() end "
    for i = 1, 30 do
      body = body .. ("local function f%d() f%d() f%d() end "):format(i, i - 1, i - 1)
    end
    fails("inlines more than", run, body .. "f30()")
  end)
end)
