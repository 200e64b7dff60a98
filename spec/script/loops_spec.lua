local fails = require("spec.support.fails")
local plain_lua = require("spec.support.plain_lua")
local tvm = require("tvm")

local ir, nd = tvm.ir, tvm.nd

local function arguments()
  local function floats(shape, seed) return nd.random(shape, { seed = seed }):astype("float64") end
  local keys = nd.random({ 60 }, { seed = 3, low = 0, high = 60 }):astype("int64")
  return { floats({ 60 }, 1), floats({ 60 }, 2), floats({ 6, 10 }, 4), keys, 10 }
end

local function text_of(body) return "function(x, y, m, keys, w)\n" .. body .. "\nend" end

---Checks the script against Lua, and gives its loops.
local function lowered(body)
  local script = tvm.script(text_of(body))
  assert.is_true(plain_lua.compare(script, text_of(body), arguments()))
  return script:lower(table.unpack(arguments()))
end

local function vector_loops(body)
  local names = {}
  for _, loop in ipairs(ir.collect(lowered(body), "For")) do
    names[#names + 1] = loop.kind == "vectorized" and loop.var.name:match("^(.*)%.inner") or nil
  end
  return table.concat(names, " ")
end

describe("a parallel loop", function()
  it("may write what no other trip touches", function()
    for _, body in ipairs({
      "for i in parallel(#x) do x[#x - 1 - i] = y[keys[i]] end",
      "for i in parallel(30) do x[2 * i] = x[2 * i + 1] end",
      "for i in parallel(30) do x[i] = x[i + 30] end",
      "for i in parallel(#m) do for j in range(w) do x[i * w + j] = m[i][j] end end",
      "for i in parallel(#m) do for j = 0, w - 1 do x[i * w + j] = x[i * w + j] + 1 end end",
      "for i in parallel(#m) do for j = 1, 9 do m[i][j] = m[i][j - 1] end end",
      "for i in parallel(#x) do x[i] = 1; if i == 0 then y[0] = 2 end end",
      "for i in parallel(#x) do local t = allocate({ w }, 'float64'); t[1] = i; x[i] = t[1] end",
      "for i in parallel(#x) do atomic_add(m, keys[i] % 6, 0, 0); atomic_add(y, i, x[i]) end",
    }) do
      lowered(body)
    end
  end)

  it("is refused with both lines if its trips may conflict", function()
    for body, conflict in pairs({
      ["local a = x[i + 1]\nx[i] = a"] = "'x': line 4 writes what line 3 reads",
      ["x[i] = 1\nx[i + 1] = 2"] = "'x': line 3 writes what line 4 writes",
      ["x[keys[i]] = 1"] = "'x': line 3 writes what line 3 writes",
      ["x[i * w] = 1"] = "'x': line 3 writes what line 3 writes",
      ["x[i % 3] = 1"] = "'x': line 3 writes what line 3 writes",
      ["for j = 0, w do x[i * w + j] = 1 end"] = "'x': line 3 writes what line 3 writes",
      ["atomic_add(x, 0, 1)\ny[i] = x[0]"] = "'x': line 3 adds to what line 4 reads",
      ["total = total + 1\nx[i] = total"] = "'total': line 3 writes what line 4 reads",
      ["total = total + 1\ntotal = total * 2"] = "'total': line 3 writes what line 4 reads",
      ["total = i - total"] = "'total': line 3 writes what line 3 reads",
      ["if x[i] > 0 then total = i end"] = "'total': line 3 writes what line 3 writes",
    }) do
      fails("the parallel loop of line 2 may conflict over " .. conflict, lowered,
        "local total = 0; for i in parallel(5) do\n" .. body .. "\nend")
    end
    fails("script:2: a break or a return cannot leave a parallel loop", lowered,
      "for i in parallel(5) do if x[i] > 0 then break end end")
  end)

  it("reduces with +, *, min and max", function()
    lowered([[
      local sum, product, least, most = 5, 1, math.huge, -1
      for i in parallel(#m) do
        for j in parallel(w) do
          if m[i][j] > 0.5 then sum = j + sum - i end
          product, least = product * (keys[j] | 1), math.min(m[i][j], least)
        end
        most = math.max(most, keys[i], i)
      end
      return sum, product, least, most]])
  end)

  it("gives one result for any number of threads", function()
    local x, results = nd.random({ 300007 }, { seed = 1 }), {}
    for i, threads in ipairs({ 1, 2, 5 }) do
      local counts = nd.zeros({ 4 }, { dtype = "int32" })
      local fast, slow = tvm.script([[function(x, counts)
        local fast, slow = 0, 0
        for i in parallel(#x) do fast = fast + math.sin(x[i]) end
        for i in parallel(#x) do
          slow = slow + math.sin(x[i])
          atomic_add(counts, i % 4, 1)
        end
        return fast, slow
      end]], { threads = threads })(x, counts)
      assert.are.same({ 75002, 75002, 75002, 75001 }, counts:totable())
      results[i] = { fast, slow }
      assert.are.same(results[1], results[i])
    end
    local exact = 0
    for _, value in ipairs(x:totable()) do exact = exact + math.sin(value) end
    assert.is_near(exact, results[1][1], exact * 1e-6)
    assert.is_near(exact, results[1][2], exact * 1e-6)
  end)
end)

describe("vectors are used", function()
  it("for the innermost loop whose trips are independent", function()
    assert.are.equal("i",
      vector_loops("for i = 1, 58 do if x[i] > 0.5 then y[i] = x[i - 1] end end"))
    assert.are.equal("j",
      vector_loops("for i = 1, 5 do for j in range(w) do m[i][j] = m[i - 1][j] end end"))
    assert.are.equal("i",
      vector_loops("local n = 0; for i in range(#x) do n = n + keys[i] end return n"))
  end)

  it("around a sum of floats, which keeps its order", function()
    assert.are.equal("i", vector_loops([[for i in range(#x) do
      local sum = 0
      for j in range(#y) do if j ~= i then sum = sum + y[j] / (1 + x[i]) end end
      x[i] = sum
    end]]))
  end)

  it("nowhere that they would change the result", function()
    assert.are.equal("", vector_loops("for i = 1, #x - 1 do x[i] = x[i - 1] + 1 end"))
    assert.are.equal("", vector_loops("for i in range(#x) do x[keys[i]] = x[keys[i]] * i + 1 end"))
    assert.are.equal("",
      vector_loops("local s = 0; for i in range(#x) do s = s + x[i] end return s"))
  end)
end)

describe("a check of an index", function()
  local function checks_inside_loops(body)
    local count = 0
    for _, loop in ipairs(ir.collect(lowered(body), "For")) do
      count = math.max(count, #ir.collect(loop, "Assert"))
    end
    return count
  end

  it("is dropped where it is proved", function()
    assert.are.same({}, ir.collect(lowered([[for i in range(#x) do
      if i > 0 and i + 1 < #x then x[i] = x[i - 1] + x[i + 1] end
    end]]), "Assert"))
  end)

  it("comes before the loops where the index moves with them", function()
    assert.are.equal(0, checks_inside_loops(
      "for i in range(#m) do for j in range(w) do x[i * w + j] = m[i][j] + y[59 - j] end end"))
  end)

  it("stays in the loop where the index comes from data", function()
    assert.are.equal(1, checks_inside_loops("for i in range(#x) do x[i] = y[keys[i]] end"))
  end)
end)
