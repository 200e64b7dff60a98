-- The dot products of bytes, and the words that they take, in each way that a kernel can run.

local arrays = require("spec.support.arrays")
local fails = require("spec.support.fails")
local fixed = require("spec.support.fixed_point")
local sum = require("spec.support.operators").sum
local tvm = require("tvm")

local te, tir = tvm.te, tvm.tir

local COUNT = 23

local function word(tensor, i)
  return tir.join_bytes(tensor(4 * i), tensor(4 * i + 1), tensor(4 * i + 2), tensor(4 * i + 3))
end

local function check(name, dtype, make)
  local a, b = te.placeholder({ 4 * COUNT }, { dtype = dtype }), te.placeholder({ 4 * COUNT },
    { dtype = "int8" })
  local c = te.compute({ COUNT }, function(i) return tir[name](word(a, i), word(b, i)) end)
  local left = arrays.generate(a.shape, function() return fixed.random(dtype) end, dtype)
  local right = arrays.generate(b.shape, function() return fixed.random("int8") end, "int8")
  local result = tvm.nd.zeros({ COUNT }, { dtype = "int32" })
  make({ a, b, c })(arrays.to_tensor(left), arrays.to_tensor(right), result)
  arrays.assert_equal(arrays.generate({ COUNT }, function(i)
    return sum({ 4 }, function(k) return left(4 * i + k) * right(4 * i + k) end)
  end, "int32"), result)
end

local function in_vectors(lanes, tail, target)
  return function(args)
    local schedule = te.create_schedule(args[3])
    local stage = schedule[args[3]]
    stage:vectorize(select(2, stage:split(stage:axes(), lanes, { tail = tail })))
    return tvm.build(schedule, args, { target = target })
  end
end

for name, dtype in pairs({ dot_i8 = "int8", dot_u8_i8 = "uint8" }) do
  describe("tir." .. name, function()
    before_each(function() math.randomseed(4) end)

    it("is interpreted, and written as C", function()
      check(name, dtype, tvm.interpret)
      check(name, dtype, in_vectors(4, "peel", "c"))
    end)

    it("takes vectors of any length", function()
      for _, lanes in ipairs({ 1, 2, 7, 16, 22 }) do
        check(name, dtype, in_vectors(lanes, "peel"))
        check(name, dtype, in_vectors(lanes, "mask"))
      end
    end)

    it("takes only int32", function()
      fails("is not defined for int8", tir[name], tir.const(1, "int8"), tir.const(1, "int8"))
    end)
  end)
end
