-- Every rewrite rule, by value. The rules are Lua, so Lua itself evaluates them.

local arith = require("tvm.arith")
local integers = require("spec.support.integers")
local ir = require("tvm.ir")
local plugin = require("tvm.plugin")
local tir = require("tvm.tir")

local NUMBERS = { math.mininteger, -7, -1, 0, 1, 2, math.maxinteger }
local DOMAINS = {
  x = NUMBERS, y = NUMBERS, z = NUMBERS, p = { false, true }, q = { false, true },
  u = { "u" }, v = { "v" },
}

local ON_VALUES = {
  min = math.min, max = math.max, abs = math.abs,
  select = function(condition, a, b)
    if condition then return a end
    return b
  end,
}

local ON_EXPRESSIONS = {
  min = tir.min, max = tir.max, abs = tir.abs, select = tir.if_then_else,
  negate = tir.logical_not,
  compare = function(a, operator, b)
    return ({ ["<"] = tir.lt, ["<="] = tir.le, ["=="] = tir.eq, ["~="] = tir.ne })[operator](a, b)
  end,
}

local function evaluate(text, functions, variables)
  local scope = setmetatable(variables, { __index = functions })
  return assert(load("return " .. text, text, "t", scope))()
end

-- Lua's comparisons and `not` cannot give expressions, so they become calls.
local function build(text, variables)
  text = text:gsub("(%w) ([<=~]=) (%w)", "compare(%1, '%2', %3)")
  text = text:gsub("(%w) < (%w)", "compare(%1, '<', %2)"):gsub("not (%l)", "negate(%1)")
  return evaluate(text:gsub("not ", "negate"), ON_EXPRESSIONS, variables)
end

local function for_each_assignment(names, values, check)
  if names == "" then return check(values) end
  local name = names:sub(1, 1)
  for _, value in ipairs(DOMAINS[name]) do
    values[name] = value
    for_each_assignment(names:sub(2), values, check)
  end
end

for _, rule in ipairs(plugin["arith.rules"]()) do
  local from, to, when = table.unpack(rule)

  describe(("the rule %s -> %s"):format(from, to), function()
    it("keeps the value", function()
      for_each_assignment("xyzpquv", {}, function(values)
        if not evaluate(when, ON_VALUES, values) then return end
        local kept = evaluate(from, ON_VALUES, values) == evaluate(to, ON_VALUES, values)
        assert(kept, ("it fails at x, y, z = %d, %d, %d"):format(values.x, values.y, values.z))
      end)
    end)

    it("is applied", function()
      local variables = {}
      for name, dtype in pairs({
        x = "int8", y = "int8", z = "int8", p = "bool", q = "bool", u = "float32", v = "float32",
      }) do
        variables[name] = integers.scalar(name, dtype)
      end
      local facts = { build(when, variables) }
      local actual = arith.simplify(build(from, variables), facts)
      local expected = arith.simplify(build(to, variables), facts)
      assert(ir.structural_equal(expected, actual), ("got %s, not %s"):format(actual, expected))
    end)
  end)
end
