local ir = require("tvm.ir")
local nodes = require("spec.support.nodes")

describe("traversal", function()
  local x, y, z = nodes.var("x"), nodes.var("y"), nodes.var("z")

  it("collects each node once, children first", function()
    local inner = y + x
    local outer = inner * inner + z
    for _, root in ipairs({ outer, nodes.repeated(100, outer, function(e) return e * 2 end) }) do
      local sums, vars = ir.collect(root, "Add"), ir.collect(root, "Var")
      assert.is_true(#sums == 2 and sums[1] == inner and sums[2] == outer)
      assert.is_true(#vars == 3 and vars[1] == y and vars[2] == x and vars[3] == z)
    end
  end)

  it("does not enter a buffer", function()
    assert.is_false(ir.mentions(nodes.load(nodes.buffer("A", { x }), y), x))
  end)

  it("finds exactly the variables that are mentioned", function()
    local vars, sum = {}, x
    for index = 1, 300 do
      vars[index] = nodes.var("v")
      if index % 3 == 0 then sum = sum + vars[index] end
    end
    for index, var in ipairs(vars) do assert.are.equal(index % 3 == 0, ir.mentions(sum, var)) end
  end)

  it("substitutes all at once, and keeps what did not change", function()
    local untouched = z * 3
    local swapped = ir.substitute((x - y) + untouched, { [x] = y, [y] = x })
    assert.is_true(ir.structural_equal(y - x, swapped.a))
    assert.are.equal(untouched, swapped.b)
    assert.are.equal("7 - y", tostring(ir.substitute(x - y, { [x] = 7 })))
  end)

  it("refuses a replacement that does not fit", function()
    local A = nodes.buffer("A", { 2 })
    for _, replacements in ipairs({
      { [x] = nodes.var("f", "float32") }, { [x] = A }, { [A] = nodes.buffer("B", { 2, 2 }) },
    }) do
      assert.error_matches(function() ir.substitute(x, replacements) end, "cannot replace")
    end
    assert.error_matches(function() ir.substitute(x, { [x + 1] = y }) end, "looks for variables")
  end)

  it("keeps what was shared shared", function()
    local result = ir.substitute(nodes.repeated(200, x, function(e) return e * e end), { [x] = y })
    assert.are.equal(result.a, result.b)
    assert.are.equal(200, #ir.collect(result, "Mul"))
  end)

  it("takes a chain of 100000", function()
    local chain = nodes.repeated(100000, x, function(e) return e + z end)
    local result = ir.substitute(chain, { [x] = y })
    assert.is_true(ir.mentions(result, y))
    assert.is_false(ir.mentions(result, x))
  end)
end)
