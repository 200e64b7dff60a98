-- A function's body that stands in several places must mean in each what a call of it would.

local fails = require("spec.support.fails")
local language = require("spec.support.language")
local tvm = require("tvm")

local nd, relay, transform = tvm.nd, tvm.relay, tvm.relay.transform
local int = language.int

local COPYING = { transform.Inline({ all = true }), transform.PartialEvaluate() }

local function check_copies(expected, text, ...)
  local module = relay.parse(text)
  assert.are.same(expected, language.on_vm(module, ...))
  for _, pass in ipairs(COPYING) do
    assert.are.same(expected, language.in_lua(language.round_trip(pass(module)), ...))
  end
end

describe("each copy of a body", function()
  it("draws its own random key", function()
    local draw = relay.build(relay.parse("def @main() { random.key() }"))
    check_copies({ draw():totable(), draw():totable(), draw():totable() }, [[
      def @key() { random.key() }
      def @main() { let %local = fn() { @key() }; (@key(), %local(), %local()) }]])
  end)

  it("stays within the branch that guards it", function()
    local module = transform.Inline({ all = true })(relay.parse([[
      def @half() { ones(shape=[2]) / 2 }
      def @main(%c: bool) { if (%c) { @half() } else { -@half() } }]]))
    assert.matches("^fn.-{%s*if ", module.functions.main:astext())
    assert.are.equal(2, select(2, module:astext():gsub("ones%(", "")))
  end)

  it("keeps its type parameters apart from those around it", function()
    check_copies({ { 1, 3 }, { true, 3 } }, [[
      def @inner[B](%z: B) { let %f = fn[A](%y: A) { (%y, %z) }; (%f(1f), %f(True)) }
      def @outer[A](%x: A) { @inner(%x) }
      def @main(%x: int32) { @outer(%x) }]], int(3))
  end)

  it("takes a size from its own argument", function()
    check_copies({ 2, 3 }, [[
      def @main(%a: Tensor[(?,), float32], %b: Tensor[(?,), float32]) {
        let %f = fn(%x: Tensor[(m,), float32]) { sum(ones(shape=[m])) };
        (%f(%a), %f(%b))
      }]], nd.zeros({ 2 }), nd.zeros({ 3 }))
  end)

  it("reads its own sizes from data", function()
    local fill = [[(%v: Tensor[(n,), float32], %count: int64) {
      size k = element(%count, 0, name="k");
      concatenate(%v, ones(shape=[k]), axis=0)
    }]]
    local main = "def @main(%a: Tensor[(1,), float32], %b: Tensor[(2,), float32], %k: int64) { "
    for _, text in ipairs({
      "def @fill" .. fill .. main .. "(@fill(%a, %k), @fill(%b, %k + 1)) }",
      main .. "%0 = fn" .. fill .. "; (%0(%a, %k), %0(%b, %k + 1)) }",
    }) do
      check_copies({ { 0, 1 }, { 0, 0, 1, 1 } }, text, nd.zeros({ 1 }), nd.zeros({ 2 }),
        nd.full({}, 1, { dtype = "int64" }))
    end
  end)

  it("may have no result", function()
    check_copies({ {}, 3 }, "def @none() { () } def @main(%x: int32) { (@none(), %x) }", int(3))
  end)
end)

describe("a function that is made in Lua", function()
  local x, y = relay.var("x", { type = "int32" }), relay.var("y", { type = "int32" })

  it("may be called in several places", function()
    local scaled = relay.func({ y }, y * x)
    local body = relay.If(x:gt(0), scaled(scaled(x + 1)), scaled(x))
    local module = language.round_trip(relay.module({ main = relay.func({ x }, body) }))
    assert.are.same({ 36, 4 }, { language.on_vm(module, int(3)), language.in_lua(module, int(-2)) })
  end)

  it("is refused where Lua itself would hide a mistake", function()
    fails("write a:eq(b)", relay.If, x == 0, x, y)
    fails("got nil", relay.GlobalVar("f"), x, nil, y)
    fails("relay.Call: expected a list", relay.Call, relay.GlobalVar("f"), x)
    fails("relay.GlobalVar: expected a name", relay.GlobalVar)
    fails("counts from 0", relay.item, relay.var("pair"), -1)
    fails("whose tag is Cons or Nil", relay.prelude.to_list, { 1, 2 })
  end)
end)
