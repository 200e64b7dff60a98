local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local function int(value) return nd.array(value, { dtype = "int32" }) end

local function differentiated(text)
  return relay.build(relay.transform.gradient(relay.parse(text)))
end

local function tables(...)
  local found = {}
  for position, tensor in ipairs({ ... }) do
    found[position] = tensor.ndim == 0 and tensor:item() or tensor:totable()
  end
  return found
end

local POWER = [[
  def @power(%x: float32, %n: int32) -> float32 {
    if (%n == 0) { 1f } else { %x * @power(%x, %n - 1) }
  }
  def @main(%x: float32, %n: int32) { @power(%x, %n) }
]]

describe("the gradient of a program", function()
  it("follows a recursion to any depth", function()
    local model = differentiated(POWER)
    assert.are.same({ 32, 80 }, tables(model(nd.array(2), int(5))))
    assert.are.same({ 1, 0 }, tables(model(nd.array(2), int(0))))
    assert.are.same({ 1, 20000 }, tables(model(nd.array(1), int(20000))))
  end)

  it("can be differentiated again", function()
    local twice = relay.transform.gradient(relay.transform.gradient(relay.parse(POWER)))
    assert.are.same({ 32, 80, 80 + 160 }, tables(relay.build(twice)(nd.array(2), int(5))))
  end)

  it("passes through closures, references and tuples", function()
    local model = differentiated([[
      def @twice(%f, %x) { %f(%f(%x)) }
      def @main(%x: Tensor[(2,), float32], %w: float32) {
        let %seen = ref(%x);
        let %y = @twice(fn(%v) { %seen := !%seen + %v; %v * %w }, %x);
        let %pair = (%y, !%seen);
        %pair.0 + %pair.1
      }
    ]])
    -- The result is x * (w * w + w + 2).
    assert.are.same({ { 14, 28 }, { 14, 14 }, 21 }, tables(model(nd.array({ 1, 2 }), nd.array(3))))
  end)

  it("passes through the prelude's lists, and a tensor of an open size", function()
    local model = differentiated([[
      import prelude
      def @main(%rows: List[Tensor[(?,), float32] ], %w: float32) {
        @foldl(fn(%total, %row) { %total * %w + sum(%row) }, 0f,
          @map(fn(%row) { %row * %w }, %rows))
      }
    ]])
    local rows = relay.prelude.from_list({ nd.array({ 1, 2 }), nd.array({ 5 }) })
    -- The result is 3 * w * w + 5 * w.
    assert.are.same({ 22, 17 }, tables(model(rows, nd.array(2))))
  end)

  it("trains a network over trees, as finite differences would", function()
    local model = differentiated([[
      type Node { Leaf(Tensor[(2,), float64]), Pair(Node, Node) }
      def @encode(%node: Node, %w: Tensor[(2, 4), float64]) -> Tensor[(2,), float64] {
        match (%node) {
          Leaf(%x) => %x,
          Pair(%a, %b) => tanh(nn.dense(concatenate(@encode(%a, %w), @encode(%b, %w)), %w)),
        }
      }
      def @main(%tree: Node, %w: Tensor[(2, 4), float64]) { sum(@encode(%tree, %w)) }
    ]])
    local function random(shape, seed)
      return nd.random(shape, { dtype = "float64", low = -1, seed = seed })
    end
    local function leaf(seed) return { tag = "Leaf", random({ 2 }, seed) } end
    local tree = { tag = "Pair", { tag = "Pair", leaf(1), leaf(2) }, leaf(3) }
    local w = random({ 2, 4 }, 4)
    local before, slope = model(tree, w)
    for place = 0, 7 do
      local moved = w:copy()
      moved:set(place // 4, place % 4, w:get(place // 4, place % 4) + 1e-7)
      local rise = model(tree, moved):item() - before:item()
      assert.near(rise / 1e-7, slope:get(place // 4, place % 4), 1e-5)
    end
  end)

  it("says what main must give", function()
    fails("main must give tensors", differentiated,
      "import prelude\ndef @main(%x: float32) { Some(%x) }")
  end)
end)
