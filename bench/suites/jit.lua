-- What a cached call of a tvm.jit function costs, beside a call of the very model that it runs.

local outputs = require("bench.outputs")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd = tvm.nd

local a, b = nd.array({ 1 }), nd.array({ 2 })

local function side_of(callee, first, second, third)
  return function(repeats)
    if third then
      for _ = 1, repeats do callee(first, second, third) end
    else
      for _ = 1, repeats do callee(first, second) end
    end
  end
end

local function flat()
  local add = tvm.jit(function(x, y) return x + y end)
  outputs.check("the sum", add(a, b), { 3 })
  return side_of(add, a, b), side_of(add:specialize(a, b), a, b)
end

local function nested()
  local step = tvm.jit(function(body, dt)
    return { position = body.position + body.speed * dt, speed = -body.speed }
  end)
  local body, dt = { position = a, speed = b }, nd.array(0.5, { dtype = "float64" })
  outputs.check("the position", step(body, 0.5).position, { 2 })
  return side_of(step, body, 0.5), side_of(step:specialize(body, 0.5), a, b, dt)
end

local suite = { title = "The cost of a cached `tvm.jit` call", peer = "Its model", is_cost = true }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local function case(name, make_sides)
    return { name = name, prepare = function()
      local ours, model = make_sides()
      return function() return turns.measure(settings, ours, model) end
    end }
  end
  return { case("two tensors", flat), case("a table and a number, to a table", nested) }
end

return suite
