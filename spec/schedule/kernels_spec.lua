-- Formulas of each kind that the automatic schedules know, against plain loops.

local codegen = require("spec.support.codegen")
local kinds = require("spec.support.formula_kinds")
local tvm = require("tvm")

local KINDS, check, te = kinds.all, kinds.check, tvm.te

local function build(kind, sizes, target)
  return tvm.build(kinds.arguments(kind, sizes), { target = target })
end

describe("the automatic schedule", function()
  for name, kind in pairs(KINDS) do
    for _, target in ipairs(codegen.targets) do
      it(("computes a %s on %s, with fixed and open sizes"):format(name, target), function()
        math.randomseed(1)
        local open = build(kind, { te.var("m"), te.var("n"), te.var("k") }, target)
        for _, sizes in ipairs(kind.sizes) do
          check(kind, sizes, build(kind, sizes, target))
          check(kind, sizes, open)
        end
      end)
    end
  end

  it("cuts a sum that overflows the cache into blocks", function()
    local sizes, target = { 30, 70, 200 }, { kind = "llvm", l1_bytes = 4096, l2_bytes = 32768 }
    math.randomseed(2)
    check(KINDS.matmul, sizes, build(KINDS.matmul, sizes, target))
  end)
end)
