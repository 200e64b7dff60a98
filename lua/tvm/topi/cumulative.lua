-- Running totals along an axis.

local dtypes = require("tvm.topi.dtypes")
local loops = require("tvm.topi.loops")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

-- Two equal infinities would otherwise cancel into NaN.
local LOG_OF_SUM = [[
  if total == x then return x + math.log(2) end
  return (total > x and total or x) + math.log(1 + math.exp(-math.abs(total - x)))
]]

local RUNNING = [[
  function(x, out)
    local function combine(total, x) %s end
    %s
  end
]]

local function running_text(rank, position, attrs, body)
  local counters = loops.index(rank)
  local function after(steps)
    local step = ("(%s - %d)"):format(counters[position], steps)
    local place = attrs.reverse and ("x:dim(%d) - 1 - %s"):format(position - 1, step) or step
    return shapes.with(counters, position, place)
  end
  local here, previous = after(0), after(1)
  local first = attrs.exclusive and "IDENTITY" or loops.element("x", here)
  local later = ("combine(%s, %s)"):format(loops.element("out", previous),
    loops.element("x", attrs.exclusive and previous or here))
  local step = ("if %s == 0 then %s else %s end"):format(counters[position],
    loops.store("out", here, first), loops.store("out", here, later))
  return RUNNING:format(body, loops.over("x", rank, step, position > 1))
end

for name, row in pairs({
  cumsum = { kind = "numeric", identity = 0, body = "return total + x" },
  cumprod = { kind = "numeric", identity = 1, body = "return total * x" },
  logcumsumexp = { kind = "float", identity = -math.huge, body = LOG_OF_SUM, dtype = "float64" },
}) do
  operator.define(name, {
    attrs = { axis = 0, exclusive = false, reverse = false },
    check = function(x) dtypes.expect(row.kind, x) end,
    compute = function(x, attrs)
      local text = running_text(#x.shape, shapes.position(attrs.axis, #x.shape), attrs, row.body)
      local dtype = row.dtype or dtypes.working(x.dtype)
      local totals = te.kernel(x.shape, { x }, text,
        { name = name, dtype = dtype, zeroed = false, env = { IDENTITY = row.identity } })
      if dtype == x.dtype then return totals end
      return (operator.apply("cast", { totals }, { dtype = x.dtype }))
    end,
  })
end
