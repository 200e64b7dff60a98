local plain_lua = require("spec.support.plain_lua")
local tvm = require("tvm")

local nd = tvm.nd

local function floats(shape, seed)
  return nd.random(shape, { seed = seed or 1, low = -1, high = 1 }):astype("float64")
end

local function integers(list) return nd.array(list, { dtype = "int64" }) end

local function agrees(text, ...)
  assert.is_true(plain_lua.compare(tvm.script(text), text, { ... }))
end

describe("a script does what Lua does", function()
  it("with integers and floats", function()
    for _, pair in ipairs({ { 7, 2 }, { -7, 2 }, { 7, -2.5 }, { math.mininteger, -1 } }) do
      agrees([[function(a, b)
        return a + b, a - b, a * b, a / b, a // b, a % b, a ^ 2, -a, 2 ^ -1, -2 ^ 2, 1 << 2 + 1
      end]], table.unpack(pair))
    end
  end)

  it("with lists that are indexed at run time", function()
    for first = 1, 3 do
      agrees([[function(x, first)
        local offsets, weights = { -1, 0, 1 }, { 0.25, x[0], first }
        for i = 1, #x - 2 do
          for k = first, #offsets do x[i] = x[i] + x[i + offsets[k] ] * weights[k] end
        end
      end]], floats({ 20 }), first)
    end
  end)

  it("with a list of tables that is indexed at run time", function()
    agrees([[function(count)
      local moves, total = { { 1, 0, cost = 2 }, { -1, 3, cost = 0.5 }, { 0, 7, cost = 1 } }, 0.0
      for k = 1, count do total = total * moves[k].cost + moves[k][k % 2 + 1] end
      return total
    end]], 3)
  end)

  it("when the text is that of a file", function()
    local helpers = "local K = 3\nlocal function scaled(x) return x * K end\n"
    for _, last in ipairs({ "return function", "function main", "local function main" }) do
      assert.are.equal(8, tvm.script(helpers .. last .. "(K) return scaled(K) + K end")(2))
    end
  end)

  it("with bits", function()
    for _, count in ipairs({ 0, 3, -3, 64, -64, 2.0 }) do
      agrees("function(a, n) return a << n, a >> n, a & n, a | n, a ~ n, ~a end", -12345, count)
    end
  end)

  it("comparing an integer with a float", function()
    local text = "function(i, f) return i < f, i <= f, i == f, f < i, f <= i, f ~= i end"
    for _, pair in ipairs({
      { (1 << 53) + 1, 2.0 ^ 53 }, { math.maxinteger, 2.0 ^ 63 }, { math.mininteger, -2.0 ^ 63 },
      { 3, 0 / 0 },
    }) do
      agrees(text, table.unpack(pair))
    end
  end)

  it("with the math library", function()
    agrees([[function(x, i)
      local floor = math.floor
      return floor(-x), math.ceil(x), math.abs(-i), math.sqrt(i), math.sin(x), math.cos(x),
        math.tan(x), math.asin(x), math.acos(x), math.atan(x), math.atan(x, -i), math.exp(x),
        math.log(x), math.log(x, 2), math.log(x, 10), math.log(x, i), math.fmod(-i, 4), math.deg(x),
        math.rad(x), math.min(i, 9, -3), math.max(x, 0.0), math.tointeger(x), math.ult(i, -1),
        math.pi, math.modf(-x * i)
    end]], 0.7, 7)
  end)

  it("with every kind of loop", function()
    agrees([[function(n)
      local hash = 0
      for i = 1, n do hash = hash * 31 + i end
      for i = n, -n, -3 do hash = hash * 31 + i end
      for i = 1, n / 2 do hash = hash * 31 + i end
      for x = 0.1, 1, 0.3 do hash = hash * 31 + math.floor(x * 100) end
      for i = math.maxinteger - 1, math.maxinteger do hash = hash * 31 + i end
      for i = 0, math.huge do if i == n then break end hash = hash + i end
      for i in range(2, n) do i = i * 2; hash = hash * 31 + i end
      for i in range(n, 0, -2) do hash = hash * 31 + i end
      while hash % 7 ~= 0 do hash = hash // 2 end
      repeat local half = n // 2; n = half; hash = hash + n until half == 0
      return hash
    end]], 9)
  end)

  it("finishing the last trip of a loop that it might have left", function()
    agrees([[function(n)
      local count = 0
      for i = 1, 3 do
        if i == n then break else count = count + 10 end
        count = count + 1
      end
      return count
    end]], 9)
  end)

  it("skipping the operand of `and` and `or` that is not needed", function()
    agrees([[function(x, out)
      local calls = 0
      local function counted(value) calls = calls + 1; return value end
      for i in range(#out) do
        out[i] = i < #x and x[i] > 0 and counted(x[i]) or (i >= #x or counted(false)) and -1 or -2
      end
      return calls, 0 and 1, not 0, false or 2
    end]], floats({ 20 }), floats({ 25 }))
  end)

  it("with nil", function()
    local text = [[function(x, limit)
      local best
      for i in range(#x) do
        if x[i] > limit and (best == nil or x[i] < x[best]) then best = i end
      end
      if best then return best, x[best] end
    end]]
    agrees(text, floats({ 9 }), 0.0)
    agrees(text, floats({ 9 }), 2.0)
  end)

  it("with local functions", function()
    agrees([[function(x)
      local function find(list, accepts)
        for i in range(#list) do
          for _ = 1, 2 do if accepts(list[i]) then return i, list[i] end end
        end
        return -1, 0.0
      end
      local function above(limit) return function(value) return value > limit end end
      local function twice(value) value = value + value; return value end
      local low, high = above(0), above(5)
      return twice(3), twice(0.25), (find(x, high)), find(x, low)
    end]], floats({ 9 }))
  end)

  it("with multiple assignment, rows and scratch arrays", function()
    agrees([=[function(m, order)
      local sums = allocate({ #m[0] }, "float64")
      for i in range(#m) do
        local row = m[i]
        row[0], row[#row - 1] = row[#row - 1], row[0]
        for j in range(#row) do sums[j] = sums[j] + row[j] end
      end
      for i = 1, #order - 1 do
        local j = i
        while j > 0 and sums[order[j - 1]] > sums[order[j]] do
          j, order[j], order[j - 1] = j - 1, order[j - 1], order[j]
        end
      end
    end]=], floats({ 4, 5 }), integers({ 0, 1, 2, 3, 4 }))
  end)

  it("never fusing a product into a sum", function()
    agrees("function(x, y) for i in range(#x) do y[i] = x[i] * x[i] + y[i] / 3 * 7 end end",
      floats({ 99 }), floats({ 99 }, 2))
  end)
end)

describe("a script, unlike Lua,", function()
  it("computes with float32 elements in float32", function()
    local function rounded(x) return (string.unpack("f", string.pack("f", x))) end
    local x, expected = nd.random({ 100 }, { seed = 1 }), 0
    for _, value in ipairs(x:totable()) do
      expected = rounded(expected + rounded(value * rounded(0.1 / 3)))
    end
    assert.are.equal(expected, tvm.script([[function(x, scale)
      local sum = 0
      for i in range(#x) do sum = sum + x[i] * (scale / 3) end
      return sum
    end]])(x, 0.1))
  end)

  it("divides an integer by zero to give 0", function()
    assert.are.same({ 0, 0 }, { tvm.script("function(a, b) return a // b, a % b end")(5, 0) })
  end)

  it("gives a local the widest type that is assigned to it", function()
    local script = tvm.script([[function(c)
      local a, b = 1, 2
      for _ = 1, 2 do a = b; if c then b = 0.5 end end
      return a
    end]])
    assert.are.same({ "float", 2, 0.5 }, { math.type(script(false)), script(false), script(true) })
  end)

  it("converts what it stores to the tensor's dtype", function()
    local bytes = nd.array({ 200, 100 }, { dtype = "uint8" })
    local marks = nd.zeros({ 2 }, { dtype = "bool" })
    local halves, sum = nd.zeros({ 2 }, { dtype = "float16" }), nd.zeros({}, { dtype = "int32" })
    tvm.script([[function(bytes, marks, halves, sum)
      sum:set(bytes[0] + bytes:get(1) + bytes:dim(-1))
      for i in range(2) do
        marks[i], halves[i], bytes[i] = bytes[i] > 150, bytes[i] / 8, bytes[i] * 1.5
      end
    end]])(bytes, marks, halves, sum)
    assert.are.same({ 302, { true, false }, { 25, 12.5 }, { 255, 150 } },
      { sum:item(), marks:totable(), halves:totable(), bytes:totable() })
  end)
end)

describe("tvm.script", function()
  it("takes constants from a copy of env", function()
    local env = { G = 2.5, world = { sizes = { 3, 4 }, mode = "fast" }, math = math }
    local script = tvm.script([[function()
      if world.mode == "fast" then return math.max(G, world.sizes[2]) * #world.sizes end
      return missing
    end]], { env = env })
    env.world.sizes[2] = 0
    assert.are.equal(8.0, script())
  end)

  it("compiles once for each list of dtypes and ranks", function()
    local script = tvm.script("function(x, k) return #x * k end", { name = "scaled" })
    local kernel = script:specialize(nd.zeros({ 2 }), 1)
    assert.are.equal(kernel, script:specialize(nd.zeros({ 5 }), 7))
    assert.are_not.equal(kernel, script:specialize(nd.zeros({ 2, 2 }), 1))
    assert.are_not.equal(kernel, script:specialize(floats({ 2 }), 1))
    assert.are.same({ 15, 1.5 }, { kernel(nd.zeros({ 5 }), 3), script(nd.zeros({ 3 }), 0.5) })
    assert.are.equal("script scaled(x, k)", tostring(script))
    assert.matches("define", kernel:get_source("ll"))
  end)

  it("makes no garbage in a call", function()
    local script, x = tvm.script("function(x, k) x[0] = x[0] + k; return x[0] end"), nd.zeros({ 1 })
    script(x, 1.5)
    collectgarbage("stop")
    local before = collectgarbage("count")
    for _ = 1, 1000 do script(x, 1.5) end
    local made = collectgarbage("count") - before
    collectgarbage("restart")
    assert.is_true(made < 4, made .. " KiB")
  end)

  it("works on views, and on empty tensors", function()
    local script = tvm.script([[function(m)
      for i in parallel(#m) do for j in range(#m[i]) do m[i][j] = i * 10 + j end end
    end]])
    local m = nd.zeros({ 2, 4 })
    script(m:slice(1, 1, 3))
    script(nd.zeros({ 0, 3 }))
    assert.are.same({ { 0, 0, 1, 0 }, { 0, 10, 11, 0 } }, m:totable())
  end)

  it("reads comments, a byte-order mark and CRLF", function()
    local script = tvm.script("\239\187\191-- first\r\nfunction(x) --[==[ a\r\n]] b ]==]\r\n"
      .. "local k <const> = 0x10; return x[k] end\r\n")
    assert.are.equal(1, script(nd.full({ 17 }, 1)))
    assert.matches("script:4: ", select(2, pcall(script, nd.zeros({ 1 }))), 1, true)
  end)

  it("takes long blocks", function()
    local lines = {}
    for i = 1, 300 do lines[i] = ("sum = sum * first + x[%d]"):format(i % 20) end
    agrees(("function(x) local sum, first = 0, x[0] %s return sum end"):format(
      table.concat(lines, "\n")), floats({ 20 }))
  end)

  it("takes deep and long expressions", function()
    local deep = ("(1 + "):rep(60) .. "x" .. (")"):rep(60)
    local text = ("function(x) return %s, x%s end"):format(deep, (" + x"):rep(999))
    assert.are.same({ 62, 2000 }, { tvm.script(text)(2) })
  end)
end)
