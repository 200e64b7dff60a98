local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local language = require("spec.support.language")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay
local check, int, list, real = language.check, language.int, language.list, language.real

local function build(text) return relay.build(relay.parse(text)) end

describe("a program", function()
  it("calls a callee that is itself a call, with a captured variable", function()
    check({ 30, 45 }, [[
      def @adder(%x: int32) {
        let %loop = fn(%i: int32, %acc: int32, %sum: int32) -> (int32, int32) {
          if (%i < 10) { %loop(%i + 1, %acc + %x, %sum + %i) } else { (%acc, %sum) }
        };
        %loop
      }
      def @main(%x: int32) { @adder(%x)(0, 0, 0) }]], int(3))
  end)

  it("has mutual recursion, and constructors and globals as values", function()
    check(list({ tag = "Some", false }, { tag = "Some", true }), [[
      import prelude
      def @even(%n: int32) { if (%n == 0) { True } else { @odd(%n - 1) } }
      def @odd(%n: int32) { if (%n == 0) { False } else { @even(%n - 1) } }
      def @main(%n: int32) { @map(Some, @map(@even, Cons(%n, Cons(%n + 1, Nil)))) }]], int(7))
  end)

  it("keeps the order of reads and writes, and evaluates a shared node once", function()
    check({ 1, 2, 3, 3, 3 }, [[
      def @main(%x: int32) {
        let %r = ref(%x);
        let %next = fn() { %r := !%r + 1; !%r };
        %0 = %next();
        (!%r, %next(), %0, %0, !%r)
      }]], int(1))
  end)

  it("draws random keys in its own order, whether it uses them or not", function()
    local draw = "random.uniform(random.key(), shape=[])"
    local model = build(("def @main() { %s }"):format(draw))
    local first, _, third = model():item(), model(), model():item()
    check({ third, first }, ([[
      def @draw() { %s }
      def @main() { let %%a = @draw(); let %%unused = random.key(); (%s, %%a) }]]):format(draw,
        draw))
  end)

  it("has named, unknown and data-dependent extents", function()
    check({ { 1, 2, 3, 4, 2, 3, 4, 5 }, { { 1, 0 }, { 1, 1 } } }, [[
      def @grow(%x: Tensor[(?,), float32], %n: int32) -> Tensor[(?,), float32] {
        if (%n == 0) { %x } else { @grow(concatenate(%x, %x + 1, axis=0), %n - 1) }
      }
      def @flat(%x: Tensor[(m, 2), float32]) { reshape(%x, newshape=[m * 2]) }
      def @main(%x: Tensor[(n, 2), float32]) { (@grow(@flat(%x), 1), argwhere(%x > 2)) }]],
      nd.array({ { 1, 2 }, { 3, 4 } }))
  end)

  it("checks an unknown extent where a known one is needed", function()
    local model = build([[
      def @three(%x: Tensor[(3,), float32]) { if (sum(%x) > 0) { %x + 1 } else { %x } }
      def @main(%x: Tensor[(?,), float32]) { @three(%x) }]])
    fails("{ 3 }", model, nd.zeros({ 2 }))
    assert.are.same({ 2, 2, 2 }, model(nd.full({ 3 }, 1)):totable())
  end)

  it("fuses its straight-line code, and is a plain model if that is all", function()
    local straight = build([[
      def @scale(%x: Tensor[(8,), float32]) { %x * 2 }
      def @main(%x: Tensor[(8,), float32]) { let %a = exp(%x); let %b = @scale(%a); nn.relu(%b) }]])
    assert.are.equal(1, straight.step_count)
    assert.is_false(straight.is_on_vm)
    assert.are.equal(1, build([[
      def @main(%x: Tensor[(8,), float32]) {
        let %a = exp(%x); let %r = ref(%x); let %b = %a * 2; (nn.relu(%b), !%r)
      }]]).step_count)
  end)

  it("calls a graph that has a loop and a sequence", function()
    local x = relay.var("x", { shape = {}, dtype = "int32" })
    local rows = select(2, relay.loop(true, { x }, function(n)
      return n:lt(3), { n + 1 }, { n }
    end))
    local graphs = relay.module({
      count = relay.func({ x }, rows),
      pack = relay.func({ x }, relay.sequence.construct({ x, x + 1 })),
    })
    local module = relay.parse([[
      def @main(%x: int32) { let %r = ref(@pack(%x)); (sum(@count(%x)), !%r) }]],
        { module = graphs })
    assert.are.same({ 6, { 1, 2 } }, language.on_vm(language.round_trip(module), int(1)))
  end)

  it("is built with bound parameters, and stays as it was", function()
    local module = relay.parse([[
      def @main(%x: float32, %w: float32) { let %f = fn(%y) { %y * %w }; %f(%f(%x)) }]])
    local main = module.functions.main
    for _, w in ipairs({ 2, 3 }) do
      assert.are.equal(5 * w * w, relay.build(module, { params = { w = w } })(real(5)):item())
    end
    assert.are.equal(main, module.functions.main)
    assert.are.equal(2, #main.params)
  end)

  it("is written in Lua as well", function()
    local n, list_of, A =
      relay.var("n", { type = "int32" }), relay.GlobalVar("list_of"), relay.TypeVar("A")
    local Cons, Nil = relay.Constructor("Cons"), relay.Constructor("Nil")
    local m, head, cell = relay.var("m", { type = "int32" }), relay.var("head"), relay.var("cell")
    local module = relay.module({
      list_of = relay.func({ n }, relay.If(n:eq(0), Nil(), Cons(n, list_of(n - 1)))),
      main = relay.func({ m }, relay.Let(cell, relay.RefCreate(m), relay.Match(list_of(m), {
        relay.Clause(relay.PatternConstructor(Cons, { head, relay.PatternWildcard() }),
          relay.tuple({ head * 2 + relay.RefRead(cell), relay.exp((head - 4):astype("float32")) })),
      }, { complete = false }))),
    }, { List =
      relay.TypeData({ A }, { { "Cons", A, relay.TypeCall("List", { A }) }, { "Nil" } }) })
    local model = relay.build(language.round_trip(module))
    assert.are.same({ 12, 1 }, language.results(model(int(4))))
    fails("no clause matches the value", model, int(0))
  end)
end)

describe("a recursion", function()
  local model = build([[
    def @loop(%n: int32) { if (%n == 0) { 7 } else { @loop(%n - 1) } }
    def @depth(%n: int32) { if (%n == 0) { 0 } else { @depth(%n - 1) + 1 } }
    def @main(%loops: int32, %depth: int32) { (@loop(%loops), @depth(%depth)) }]])

  it("in a tail call has no limit, and otherwise goes deep", function()
    assert.are.same({ 7, 300000 }, language.results(model(int(2000010), int(300000))))
  end)

  it("that never ends is an error, after which the model works", function()
    fails("the recursion is more than 2000000 calls deep, in 'text:2'", model, int(0), int(-1))
    assert.are.same({ 7, 2 }, language.results(model(int(1), int(2))))
  end)

  it("runs in slices, and can be cancelled", function()
    local job = model:steps({ loops = int(-1), depth = int(0) })
    assert.is_false(job:advance(0.001))
    job:cancel()
    assert.are.equal(3, model:start({ loops = int(5), depth = int(3) }):wait().output1:item())
  end)

  it("through a reference leaves no memory behind", function()
    local knot = build([[
      def @main(%box: (float32,)) {
        let %r = ref(fn(%n: int32) { %box.0 });
        %r := fn(%n: int32) { if (%n == 0) { %box.0 } else { (!%r)(%n - 1) } };
        (!%r)(3)
      }]])
    local alive = setmetatable({}, { __mode = "v" })
    local function run()
      local owner = { real(5) }
      alive[1] = owner
      return knot({ nd.wrap(owner[1]:data(), {}, { dtype = "float32", owner = owner }) }):item()
    end
    assert.are.equal(5, run())
    for _ = 1, 4 do collectgarbage() end
    assert.is_nil(alive[1])
  end)
end)

describe("data", function()
  local text = [[
    import prelude
    def @main(%items: List[(int32, Option[Tensor[(?,), float32] ])]) {
      (@rev(%items), @length(%items))
    }]]
  local model = build(text)
  local items =
    relay.prelude.from_list({ { 1, { tag = "None" } }, { int(2), { tag = "Some", { 3, 4 } } } })
  local reversed = { list({ 2, { tag = "Some", { 3, 4 } } }, { 1, { tag = "None" } }), 2 }

  it("goes in and comes out as tables, by position or by name", function()
    assert.are.same(reversed, language.results(model(items)))
    local out = model:new_outputs({ items = items })
    for _ = 1, 2 do model:run({ items = items }, out) end
    assert.are.same(reversed, language.results(out.output0, out.output1))
    assert.matches("items: List[(int32, Option[Tensor[(?,), float32]])]", tostring(model), 1, true)
  end)

  it("may be of any depth", function()
    local long, item = {}, { int(1), { tag = "None" } }
    for position = 1, 20000 do long[position] = item end
    local result, length = model(relay.prelude.from_list(long))
    assert.are.same({ 20000, 20000 }, { #relay.prelude.to_list(result), length:item() })
  end)

  it("stays shared where it is shared", function()
    local tree = { tag = "Leaf" }
    for _ = 1, 100 do tree = { tag = "Pair", tree, tree } end
    local result = build("type T { Leaf, Pair(T, T) } def @main(%t: T) { %t }")(tree)
    assert.is_true(rawequal(result[1], result[2]) and result[1].tag == "Pair")
  end)

  it("is checked in every node, and anew for each type that a table stands for", function()
    local both = build([[
      type A { Leaf(Tensor[(2,), float32]), Pair(A, A) }
      def @main(%x: (A, (int32,), (float32,))) { (%x,) }]])
    local one, two = { 1 }, { tag = "Leaf", nd.zeros({ 2 }) }
    local result = both({ { tag = "Pair", two, two }, one, one })
    assert.are.same({ "int32", "float32" }, { result[2][1].dtype, result[3][1].dtype })
    for message, last in pairs({
      ["got float32 { 3 }"] = { tag = "Leaf", nd.zeros({ 3 }) },
      ["got int32 { 2 }"] = { tag = "Leaf", nd.zeros({ 2 }, { dtype = "int32" }) },
      ["Leaf has 1 fields, not 2"] = { tag = "Leaf", two[1], two[1] },
      ["must be one of Leaf, Pair, not 1"] = { tag = 1, two[1] },
      ["expected A, got"] = two[1],
    }) do
      fails(message, both, { { tag = "Pair", two, last }, one, one })
    end
  end)

  it("is checked", function()
    local cycle = { tag = "Cons", { 1, { tag = "None" } } }
    cycle[2] = cycle
    fails("input 'items': a table contains itself", model, cycle)
    fails('must be one of Cons, Nil, not "nil"', model, { tag = "nil" })
    fails("Cons has 2 fields, not 0", model, { tag = "Cons" })
    fails("expected List[", model, int(1))
    fails("expected int32, got float32", model,
      relay.prelude.from_list({ { real(1), { tag = "None" } } }))
    fails("main cannot take or give fn(int32) -> int32", build,
      "def @main() { fn(%x: int32) { %x } }")
    fails("give it a type", build, "def @main(%x) { %x }")
    local named = "def @main(%%c: bool, output_names=%s) { if (%%c) { (1, 2) } else { (2, 1) } }"
    fails("one name for each output, and it has 2", build, named:format('["a"]'))
    fails("two of main's outputs are called 'a'", build, named:format('["a", "a"]'))
  end)

  it("reaches an exported model, with no compiler", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    model:export(sandbox:path("reverse.so"))
    assert.are.same(reversed,
      language.results(require("tvm.runtime").load(sandbox:path("reverse.so"))(items)))
  end)
end)

describe("the prelude", function()
  it("has functions on lists and trees", function()
    local expected = {
      ["@nth(@update(%l, 1, 9), 1) + @hd(@tl(%l))"] = 11,
      ["@foldl(fn(%a, %x) { %a * 10 + %x }, 0, %l)"] = 123,
      ["@foldr(fn(%x, %a) { %a * 10 + %x }, 0, %l)"] = 321,
      ["@foldr1(fn(%x, %a) { %x - %a }, %l)"] = 2,
      ["@filter(fn(%x) { %x != 2 }, @concat(%l, %l))"] = list(1, 3, 1, 3),
      ["@zip(%l, @tl(%l))"] = list({ 1, 2 }, { 2, 3 }),
      ["@map_accuml(fn(%a, %x) { (%a + %x, %a) }, 0, %l)"] = { 6, list(0, 1, 3) },
      ["@map_accumr(fn(%a, %x) { (%a + %x, %a) }, 0, %l)"] = { 6, list(5, 3, 0) },
      ["@unfoldl(fn(%n) { if (%n < 3) { Some((%n + 1, %n)) } else { None } }, 0)"] = list(2, 1, 0),
      ["@iterate(fn(%x) { %x * 2 }, 5)(1)"] = 32,
      ["@size(@tmap(Some, Rose(0, @map(fn(%x) { Rose(%x, Nil) }, %l))))"] = 4,
    }
    for expression, value in pairs(expected) do
      local text = "import prelude def @main() { let %l = Cons(1, Cons(2, Cons(3, Nil))); "
      assert.are.same(value, language.in_lua(text .. expression .. " }"), expression)
    end
  end)

  it("has tensor arrays", function()
    local module = relay.parse([[
      import tensor_array[Tensor[(2,), float32] ] as row
      def @main(%x: Tensor[(n, 2), float32]) {
        let %a = @row_unstack(%x);
        let %picks = const(Tensor[(2,), int32], [2, 0]);
        let %parts = @row_split(@row_concat(%a), const(Tensor[(2,), int32], [1, 5]));
        (@row_stack(@tensor_array_write(@tensor_array(1), 0, @tensor_array_read(%a, 1))),
         @row_gather(%a, %picks), @row_concat(@rev(%parts)),
         @row_stack(@tensor_array_scatter(%a, %picks, @tl(%a))))
      }]])
    assert.are.same({ { { 3, 4 } }, { { 5, 6 }, { 1, 2 } }, { 2, 3, 4, 5, 6, 1 },
      { { 5, 6 }, { 3, 4 }, { 3, 4 } } },
      language.on_vm(language.round_trip(module), nd.array({ { 1, 2 }, { 3, 4 }, { 5, 6 } })))
  end)

  it("stacks and joins an empty tensor array", function()
    local stacked, joined = build([[
      import tensor_array[Tensor[(3, 2), float32] ] as row
      def @main(%n: int32) { (@row_stack(@tensor_array(%n)), @row_concat(@tensor_array(%n))) }
    ]])(int(0))
    assert.are.equal("{ 0, 3, 2 } { 0, 2 }", ("%s %s"):format(stacked.shape, joined.shape))
  end)
end)
