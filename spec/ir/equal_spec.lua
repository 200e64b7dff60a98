local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local nodes = require("spec.support.nodes")
local tir = require("tvm.tir")

local var, bind = nodes.var, nodes.bind

local function assert_same(a, b)
  assert.is_true(ir.structural_equal(a, b))
  assert.is_true(ir.structural_equal(b, a))
  assert.are.equal(ir.structural_hash(a), ir.structural_hash(b))
end

local function assert_different(a, b)
  assert.is_false(ir.structural_equal(a, b))
  assert.is_false(ir.structural_equal(b, a))
end

describe("structural equality", function()
  local x, y, z = var("x"), var("y"), var("z")

  it("tells free variables apart, whatever their names", function()
    assert_same(x * 2 + y, x * 2 + y)
    assert_different(x + 1, var("x") + 1)
    assert_different(x - y, y - x)
  end)

  it("compares constants by dtype and bits", function()
    assert_different(tir.const(1, "int32"), tir.const(1, "int64"))
    assert_different(tir.const(0.0), tir.const(-0.0))
    assert_same(tir.const(0 / 0), tir.const(0 / 0))
  end)

  it("ignores which variables are bound", function()
    assert_same(bind(x, z, x + z), bind(y, z, y + z))
    assert_same(bind(x, 1, bind(y, 2, x - y)), bind(y, 1, bind(x, 2, y - x)))
    assert_same(bind(x, 1, x) + bind(x, 2, x), bind(y, 1, y) + bind(z, 2, z))
    assert_different(bind(x, 1, bind(y, 2, x - y)), bind(x, 1, bind(y, 2, y - x)))
  end)

  it("never takes a bound variable for a free one", function()
    local shared = nodes.repeated(60, x, function(e) return e + 1 end)
    assert_different(bind(x, 1, shared), bind(y, 1, shared))
    assert_different(bind(z, 0, bind(x, 1, x) + x), bind(z, 0, bind(y, 1, y) + y))
    assert_different(bind(z, 0, bind(x, 1, shared) + shared),
      bind(z, 0, bind(y, 1, shared) + shared))
  end)

  it("compares the dtypes and shapes of what is bound", function()
    local function fill(dtype, shape_of)
      local n, m, i = nodes.size("n"), nodes.size("m"), var("i")
      local A = nodes.buffer("A", shape_of(n, m), dtype)
      return nodes.func({ A, n, m }, nodes.loop(i, n, nodes.store(A, { i }, tir.const(0, dtype))))
    end
    local function first(n) return { n } end
    assert_same(fill("int8", first), fill("int8", first):with({ name = "other" }))
    assert_different(fill("int8", first), fill("uint8", first))
    assert_different(fill("int8", first), fill("int8", function(_, m) return { m } end))
    assert_different(fill("int8", first), fill("int8", function(n) return { n + 1 } end))
  end)

  it("heeds the name of a called function", function()
    assert_different(ir.make("CallPacked", { name = "a" }), ir.make("CallPacked", { name = "b" }))
  end)

  it("heeds the presence and the value of each attribute", function()
    local function with_attrs(attrs)
      local input = nodes.graph_var("x", { 2 })
      return ir.make("Function", { params = { input }, body = input, attrs = attrs })
    end
    assert_same(with_attrs({ a = { 1, "s", x + 1 } }), with_attrs({ a = { 1, "s", x + 1 } }))
    assert_different(with_attrs({ a = 1 }), with_attrs(nil))
    assert_different(with_attrs({ a = 1 }), with_attrs({ a = 2 }))
    assert_different(with_attrs({ a = 1 }), with_attrs({ a = 1, b = 1 }))
    assert_different(with_attrs({ a = { x } }), with_attrs({ a = { y } }))
  end)

  it("compares every element of a tensor, whatever its strides", function()
    local function constant(data)
      return ir.make("Constant", { data = data, type = nodes.tensor_type(data.shape) })
    end
    local wide, narrow, changed = nd.zeros({ 50, 9 }), nd.zeros({ 50, 8 }), nd.zeros({ 50, 8 })
    wide:set(3, 8, 1)
    changed:set(49, 7, 1)
    assert_same(constant(narrow), constant(wide:slice(1, 0, 8)))
    assert_different(constant(narrow), constant(changed))
  end)

  it("takes very deep and heavily shared expressions", function()
    local function deep(v)
      return bind(v, 0, nodes.repeated(100000, v, function(e) return e + 1 end))
    end
    local function shared(v) return nodes.repeated(200, v, function(e) return e * e end) end
    assert_same(deep(x), deep(y))
    assert_same(shared(x), shared(x))
    assert_same(bind(x, 0, shared(x)), bind(y, 0, shared(y)))
    assert_different(bind(x, 0, shared(x - z)), bind(y, 0, shared(z - y)))
  end)
end)
