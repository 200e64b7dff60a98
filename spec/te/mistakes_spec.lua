-- Lua's own comparisons and tests, used on expressions inside a compute.

local bytecode = require("tvm.te.bytecode")
local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local n = te.var("n")
local A = te.placeholder({ 4, 4 }, { name = "A" })
local Mask = te.placeholder({ 4, 4 }, { name = "Mask", dtype = "bool" })

local function compute(formula) return te.compute({ 4, 4 }, formula) end

local function first_row(formula)
  local result = nd.empty({ 4, 4 })
  tvm.interpret({ A, compute(formula) })(nd.full({ 4, 4 }, 5), result)
  return result:totable()[1]
end

local function is_first(index) return index == 0 end

local function parity(index) return index % 2 end

describe("a mistake in a compute", function()
  local last, settings = 3, { row = 2.5 }
  local comparisons = {
    { "i:lt(j)", function(i, j) return te.if_then_else(i < j, 1, 0) end },
    { "i:eq(j)", function(i, j) return te.if_then_else(i == j, 1, 0) end },
    { "i:eq(0)", function(i) return i == 0 and 1 or 0 end },
    { "j:ne(0)", function(_, j) return te.if_then_else(0 ~= j, 1, 0) end },
    { "i:eq(1000)", function(i) return i == 1000 and 1 or 0 end },
    { "i:eq(3)", function(i) return i == last and 1 or 0 end },
    { "i:eq(n - 1)", function(i) return i == n - 1 and 1 or 0 end },
    { "A(i, j):eq(2.5)", function(i, j) return A(i, j) == settings.row and 1 or 0 end },
    { "(i % 2):eq(1)", function(i) return parity(i) == 1 and 1 or 0 end },
    { "i:eq(0)", function(i) return te.if_then_else(is_first(i), 1, 0) end },
    { "i1:eq(0)", function(...) return ({ ... })[2] == 0 and 1 or 0 end },
    { "i:eq(2)", function(i)
      for _, row in ipairs({ "none", false, 2 }) do
        if last > 2 and i == row then return 1 end
      end
    end },
  }
  for number, case in ipairs(comparisons) do
    it(("shows %s (%d)"):format(case[1], number), function() fails(case[1], compute, case[2]) end)
  end

  local tests = {
    ["if"] = function(i, j)
      if i:lt(2) then return A(i, j) end
      return 0
    end,
    ["and-or"] = function(i, j) return i:lt(2) and A(i, j) or 0 end,
    ["and"] = function(i, j) return te.if_then_else(i:lt(2) and j:lt(2), 1, 0) end,
    ["or"] = function(i, j) return te.if_then_else(i:lt(2) or j:lt(2), 1, 0) end,
    ["not"] = function(i) return te.if_then_else(not i:lt(2), 1, 0) end,
    ["a test of a variable"] = function(i)
      local is_top, value = i:lt(2), A(i, 0)
      return is_top and value or 0
    end,
    ["or of variables"] = function(i, j)
      local is_top, is_left = i:lt(2), j:lt(2)
      return te.if_then_else(is_top or is_left, 1, 0)
    end,
    ["or of a variable and a new condition"] = function(i, j)
      local is_top = i:lt(2)
      return te.if_then_else(is_top or j:lt(2), 1, 0)
    end,
    ["or in a loop"] = function(i)
      local is_listed = false
      for row = 1, 2 do is_listed = is_listed or i:eq(row) end
      return te.if_then_else(is_listed, 1, 0)
    end,
    ["a test of a variable that was also used rightly"] = function(i, j)
      local is_top = i:lt(2)
      local value = te.if_then_else(is_top, A(i, j), 1)
      if is_top or j:lt(2) then return value end
      return 0
    end,
    ["a test of a bool tensor"] = function(i, j) return Mask(i, j) and 1 or 0 end,
    ["a test of a folded comparison"] = function() return te.lt(3, 2) and 1 or 0 end,
  }
  for name, formula in pairs(tests) do
    it("shows te.if_then_else for " .. name, function()
      fails("te.if_then_else(condition, x, y), te.all(a, b)", compute, formula)
    end)
  end

  it("names a Lua list that is indexed by an axis", function()
    local weights = { 1, 2, 3 }
    fails("indexed by the expression i + 1", compute, function(i) return weights[i + 1] or 0 end)
  end)

  it("shows te's twin of a function of math", function()
    fails("write te.sqrt", compute, function(i, j) return math.sqrt(A(i, j)) end)
    fails("write te.max", compute, function(i, j) return math.max(0, A(i, j)) end)
  end)

  it("names a Lua loop over an open range", function()
    fails("cannot count from 0 to i", compute, function(i) for _ = 0, i do end end)
  end)

  it("is found in a reducer too", function()
    local largest = te.comm_reducer(function(a, b) return a:gt(b) and a or b end, te.min_value)
    local k = te.reduce_axis({ 0, 4 })
    fails("te.if_then_else", compute, function(i) return largest(A(i, k), { axis = k }) end)
  end)

  it("is reported at its own line", function()
    for _, test in ipairs({ "i == 0", "i:lt(2)", "c" }) do
      local source = ("local i = ...\nlocal c = i:lt(1)\nif %s then return 1 end"):format(test)
      assert.matches("^formula:3: ", fails("", compute, load(source, "=formula")))
    end
  end)

  it("is found in code that was stripped of its debug information", function()
    local function formula(i)
      for step = 3, 1, -1 do
        for _ = 0.5, step do i = i + 1 end
        for _ = step, 0 do i = 0 end
      end
      return i == 0 and 1 or 2
    end
    fails(":eq(0)", compute, load(string.dump(formula, true)))
  end)

  it("leaves the hook that was there", function()
    local function hook() end
    local before = table.pack(debug.gethook())
    finally(function() debug.sethook(table.unpack(before)) end)
    debug.sethook(hook, "l")
    compute(function(i) return i end)
    fails(":eq", compute, function(i) return is_first(i) end)
    assert.are.same({ hook, "l", 0 }, { debug.gethook() })
  end)
end)

describe("plain Lua in a compute", function()
  local attrs = { mode = 0, name = "same" }
  local formulas = {
    ["comparisons of Lua values"] = function(i, j)
      return attrs.mode == 0 and attrs.name ~= "valid" and A(i, j) or A(j, i) + 1
    end,
    ["comparisons with nil, strings and itself"] = function(i, j)
      local same = i
      return i ~= nil and j ~= "all" and i == same and A(i, j)
    end,
    ["maths on Lua numbers"] = function(i, j) return A(i, j) * math.max(math.sqrt(1), 0) end,
    ["a comparison that is not reached"] = function(i, j)
      return type(i) == "number" and i == 0 and 1 or A(i, j)
    end,
    ["a variable that later holds an expression"] = function(i, j)
      local total = 0
      if total == 0 then total = A(i, j) end
      return total
    end,
    ["conditions that are gathered"] = function(i, j)
      local inside
      for _, index in ipairs({ i, j }) do
        inside = inside and te.all(inside, index:lt(4)) or index:lt(4)
      end
      return inside and te.if_then_else(inside, A(i, j), 0) or A(i, j)
    end,
    ["a condition with a default"] = function(i, j)
      local inside, value = i:lt(4), A(i, j)
      if not inside then inside = j:lt(4) else inside = te.all(inside or true, j:lt(4)) end
      return te.if_then_else(inside, value, 0)
    end,
    ["a choice between conditions"] = function(i, j)
      return te.if_then_else(attrs.mode == 0 and i:lt(1) or j:lt(1), A(i, j), 0)
    end,
    ["a condition that folding drops"] = function(i, j)
      local is_top = attrs.mode == 0 and i:lt(2)
      return is_top and te.if_then_else(te.any(is_top, true), A(i, j), 0)
    end,
    ["a condition that is not needed"] = function(i, j)
      local is_top = i:lt(2)
      return attrs.mode == 1 and te.if_then_else(is_top, 1, 0) or A(i, j)
    end,
    ["a caught error and a nested compute"] = function(i, j)
      pcall(function() return attrs.mode < {} end)
      local copy = compute(function(row, column) return attrs.mode == 0 and A(row, column) end)
      return attrs.mode == 0 and copy(i, j)
    end,
  }
  for name, formula in pairs(formulas) do
    it("may hold " .. name, function() assert.are.same({ 5, 5, 5, 5 }, first_row(formula)) end)
  end
end)

describe("a bytecode cursor", function()
  local function branchy(limit, ...)
    local total, list = 0, { 1.5, "two", n, ... }
    for i = 1, limit do
      for _ = i, 2 do end
      for _ in pairs({ i }) do end
      for _ in ipairs({}) do total = -1 end
      for key, item in ipairs(list) do
        local is_even, scaled = key % 2 == 0, type(item) ~= "string" and item * 2
        if item == "two" or item == 1.5 or item == nil or item == true then goto continue end
        total = total + (is_even and i >= 2 and 1 or key <= i and 2 or not scaled and 3 or 4)
        if key > 4 and i < key then break end
        ::continue::
      end
    end
    while total > 3 do total = total // 2 end
    repeat total = total + 1 until total == limit or total >= 200
    return n + total, 1 << total
  end

  -- A cursor that is out of step meets one instruction on two lines, or ends elsewhere.
  for limit = 0, 5 do
    it("stays in step through every kind of branch, for " .. limit, function()
      local cursor, lines = bytecode.cursor(branchy), {}
      local last
      local function hook()
        local info = debug.getinfo(2, "fl")
        if info.func ~= branchy then return end
        local values, names = {}, {}
        for i = 0, 40 do names[i], values[i] = debug.getlocal(2, i + 1) end
        last = select(2, cursor:step(function(i) return values[i], names[i] end))
        assert(info.currentline == (lines[last] or info.currentline))
        lines[last] = info.currentline
      end
      local thread = coroutine.create(branchy)
      debug.sethook(thread, hook, "", 1)
      assert(coroutine.resume(thread, limit, 7, 8, 9))
      assert.are.equal(#cursor.code - 1, last)
    end)
  end
end)
