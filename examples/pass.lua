-- A pass in Lua: look at a kernel's loops, change them, and see what each pass costs.

local tvm = require("tvm")
local nd, te, tir, transform = tvm.nd, tvm.te, tvm.tir, tvm.transform

local n = te.var("n")
local A = te.placeholder({ n, 3 }, { name = "A" })
local B = te.compute({ n, 3 }, function(i, j) return A(i, j) / 4 + 1 end, { name = "B" })
local s = te.create_schedule(B)

-- A function gets each node of its kind, and returns a replacement, or nothing to keep it.
local unroll_short = tir.pass("unroll_short", function(func)
  return tir.rewrite(func, {
    For = function(loop)
      local trips = tir.constant_value(loop.extent)
      if trips and trips <= 4 then return loop:with({ kind = "unrolled" }) end
    end,
  })
end)

-- Dividing by 2, 4 or 8 gives exactly what multiplying by the reciprocal does.
local multiply_instead = tir.pass("multiply_instead", function(func)
  return tir.rewrite(func, {
    Div = function(division)
      local divisor = tir.constant_value(division.b)
      if division.dtype == "float32" and (divisor == 2 or divisor == 4 or divisor == 8) then
        return division.a * (1 / divisor)
      end
    end,
  })
end)

local passes = { unroll_short, multiply_instead }
print("Before:\n" .. tostring(tvm.lower(s, { A, B })))
print("After:\n" .. tostring(tvm.lower(s, { A, B }, { passes = passes })))

-- A context times every pass, the built-in ones too. With `dump = true` it would print their IR.
local context = transform.PassContext()
local kernel = context:run(tvm.build, s, { A, B }, { passes = passes })
local b = nd.empty({ 2, 3 })
kernel(nd.array({ { 4, 8, 12 }, { 16, 20, 24 } }), b)
print("Result: " .. table.concat(b:totable()[2], " "))
print(context:times())

-- A wrong pass cannot harm the program. This one reads a row too far, so that read is checked.
local off_by_one = tir.pass("off_by_one", function(func)
  return tir.rewrite(func, {
    Load = function(load)
      return load:with({ indices = { load.indices[1] + 1, load.indices[2] } })
    end,
  })
end)
local wrong = tvm.build(s, { A, B }, { passes = { off_by_one } })
print("Caught: " .. select(2, pcall(wrong, nd.zeros({ 2, 3 }), b)))
