-- WGSL in Chromium, whose compiler is not wgpu's and is stricter, with a browser's default limits.

local devices = require("spec.support.devices")
local host = require("spec.device.browser.host")
local hosted_cases = require("spec.support.hosted_cases")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

-- The oracle is the CPU's code, which other specs hold to plain Lua.
local function check_formula(target, values, dtype, formula, tolerance)
  local x = nd.array(values, { dtype = dtype })
  local A = te.placeholder(x.shape, { dtype = dtype })
  local args = { A, te.compute(x.shape, function(i) return formula(A(i)) end) }
  local expected, got = x:copy(), x:copy()
  tvm.build(args)(x, expected)
  host.runnable(tvm.build(args, { target = target }))(x, got)
  for i, right in ipairs(expected:totable()) do
    local own = got:get(i - 1)
    assert(own == right or tolerance and math.abs(own / right - 1) < tolerance,
      ("of %s: %s, not %s"):format(values[i], own, right))
  end
end

local function add_formulas(cases, target)
  local floats = { 1e-30 }
  for x = -80, 80, 0.37 do floats[#floats + 1] = x end
  for _, name in ipairs({ "exp", "tanh", "sigmoid", "erf" }) do
    cases[name] = function() check_formula(target, floats, "float32", te[name], 4e-7) end
  end
  for dtype, largest in pairs({ int8 = 127, uint16 = 65535, int64 = math.maxinteger }) do
    cases["arithmetic in " .. dtype] = function()
      check_formula(target, { 0, 1, 100, largest // 3, largest }, dtype,
        function(a) return te.max(a * a // (a % 11), a - 7) ~ (a >> 3) end)
    end
  end
end

describe("WGSL in a browser #heavy", function()
  local missing = devices.missing_command("chromium", "node")
  if missing then return pending(missing .. " is not installed") end

  local target = tvm.target.portable("webgpu")
  local cases, verdicts = hosted_cases(target, host.runnable), nil
  add_formulas(cases, target)
  cases["nothing of an argument that is too short, or of too few"] = function()
    local A, x = te.placeholder({ 5 }), nd.zeros({ 5 })
    local plan = tvm.launches(tvm.build({ A, A + A }, { target = target }), x, x)
    assert.matches("'input' needs 20 bytes, but got 16", host.call(plan, { ("0"):rep(32) }).failure)
    plan = tvm.launches(tvm.build({ A, A + A }, { target = target }), x, x)
    assert.matches("'input' needs a typed array", host.call(plan, {}).failure)
  end

  lazy_setup(function() verdicts = host.verdicts(cases) end)

  for name in pairs(cases) do
    it("computes " .. name, function() assert(verdicts[name] == true, verdicts[name]) end)
  end
end)
