local cases = require("spec.support.gradient_cases")
local slopes = require("spec.support.slopes")
local tvm = require("tvm")

local operator, relay = tvm.topi.operator, tvm.relay

local function check(name, call, first_only)
  local inputs, attrs = {}, {}
  slopes.restart()
  for position, input in ipairs(call) do
    inputs[position] = type(input) == "table" and slopes.random(input) or input
  end
  for key, value in pairs(call) do
    if type(key) == "string" and key ~= "first_only" then attrs[key] = value end
  end
  return slopes.check(function(...) return relay.call(name, { ... }, attrs) end, inputs,
    { first_only = first_only or call.first_only })
end

local function is_listed_without(name)
  for pattern in cases.without_gradient:gmatch("%S+") do
    if name:find("^" .. pattern .. "$") then return true end
  end
  return false
end

describe("the gradient of every operator", function()
  it("is checked, or is listed as absent", function()
    -- Other specs define operators too, as do the schedules, so a fresh process lists them.
    local command = [[lua5.4 -e 'print(table.concat(require("tvm").topi.operator.names(), " "))']]
    local process <close> = assert(io.popen(command))
    local count, missing = 0, {}
    for name in process:read("a"):gmatch("%S+") do
      count = count + 1
      if not (cases.calls[name] or cases.flat[name] or is_listed_without(name)) then
        missing[#missing + 1] = name
      end
    end
    assert.is_true(count > 200)
    assert.are.equal("", table.concat(missing, " "), "add these to spec/support/gradient_cases.lua")
  end)

  for _, name in ipairs({ "nn.dense", "nn.max_pool2d", "take", "nn.softmax_cross_entropy" }) do
    it("is right for " .. name, function()
      assert.is_true(check(name, cases.calls[name][1], true))
    end)
  end

  for _, name in ipairs(operator.names()) do
    for number, call in ipairs(cases.calls[name] or {}) do
      it(("is right to the second order for %s, case %d #heavy"):format(name, number), function()
        assert.is_true(check(name, call))
      end)
    end
    if cases.flat[name] then
      it(("is zero for %s #heavy"):format(name), function()
        assert.is_false(check(name, cases.flat[name], true))
      end)
    end
  end
end)
