local fails = require("spec.support.fails")
local language = require("spec.support.language")
local lists = require("tvm.runtime.lists")
local tvm = require("tvm")

local ir, relay = tvm.ir, tvm.relay
local analysis, transform = relay.analysis, relay.transform

local function parse(text) return transform.RemoveUnusedFunctions()(relay.parse(text)) end

local function turns(passes, before, after)
  local module = parse(before)
  local text, result = relay.astext(module), transform.Sequential(passes)(module)
  assert.are.equal(text, relay.astext(module))
  result = transform.RemoveUnusedFunctions()(result)
  assert.is_true(ir.structural_equal(parse(after), result), relay.astext(result))
end

local function main(body) return "def @main(%x: float32, %c: bool) { " .. body .. " }" end

local function names(vars)
  local found = {}
  for position, var in ipairs(vars) do
    found[position] = ir.kind(var) == "TypeVar" and var.symbol or var.name
  end
  return table.concat(found, " ")
end

describe("the pass", function()
  local shared = main("%0 = exp(%x); if (%c) { %0 + %0 } else { %0 }")
  local normal = main("let %a = exp(%x); let %b = if (%c) { let %d = %a + %a; %d } else { %a }; %b")

  it("ToANormalForm and the other forms respell a program", function()
    turns({ transform.ToANormalForm() }, shared, normal)
    turns({ transform.ToGraphNormalForm() }, normal, shared)
    local basic = main("let %a = exp(%x); if (%c) { %a + %a } else { %a }")
    turns({ transform.ToBasicBlockNormalForm() }, shared, basic)
    assert.is_false(analysis.check_basic_block_normal_form(parse(shared)))
    assert.is_true(analysis.check_basic_block_normal_form(parse(basic)))
  end)

  it("ToGraphNormalForm keeps the lets whose order matters", function()
    local text = main("let %r = ref(%x); let %old = !%r; %r := 1f; %old")
    turns({ transform.ToGraphNormalForm() }, text, text)
  end)

  it("DeadCodeElimination keeps effects that can be seen", function()
    turns({ transform.DeadCodeElimination() },
      "def @pure(%x) { %x } " .. main([[let %a = exp(%x); let %b = @pure(%a); let %r = ref(%x);
        %r := %a; let %f = fn() { %f() }; let %k = random.key(); %x]]),
      main("let %k = random.key(); %x"))
    local seen = "def @set(%r) { %r := 1f } " .. main("let %r = ref(%x); @set(%r); !%r")
    turns({ transform.DeadCodeElimination() }, seen, seen)
    turns({ transform.DeadCodeElimination({ inline_once = true }) },
      main("let %a = exp(%x); -%a"), main("-exp(%x)"))
  end)

  it("PartialEvaluate runs what is known", function()
    local passes =
      { transform.PartialEvaluate(), transform.DeadCodeElimination({ inline_once = true }) }
    local power = [[def @power(%x: float32, %n: int32) {
      if (%n == 0) { 1f } else { %x * @power(%x, %n - 1) } } ]]
    turns(passes, power .. main("@power(%x, 2)"), main("%x * (%x * 1f)"))
    turns(passes, main("let %r = ref(%x); let %f = fn(%y) { %r := !%r + %y }; %f(1f + 2f); !%r"),
      main("%x + 3f"))
    local module = transform.Sequential(passes)(
      parse("import prelude "
        .. main("@foldr(fn(%a, %b) { %a - %b }, %x, @map(@id, Cons(%x, Cons(2f, Nil))))")))
    assert.is_true(ir.structural_equal(parse(main("%x - (2f - %x)")).functions.main,
      module.functions.main))
  end)

  it("PartialEvaluate ends on a recursion that does not, and leaves failures to the run", function()
    local module = transform.PartialEvaluate()(parse([[
      def @up(%n: int32) -> int32 { @up(%n + 1) + @up(%n + 2) }
      def @main(%c: bool) {
        if (%c) { @up(0) + take(const(Tensor[(1,), int32], [1]), 5) } else { 4 } }]]))
    assert.are.equal(4, language.in_lua(module, tvm.nd.full({}, false, { dtype = "bool" })))
  end)

  it("PartialEvaluate does not unfold a lazy stream", function()
    local module = transform.PartialEvaluate()(parse([[
      type Stream { More(int32, fn() -> Stream) }
      def @from(%n: int32) -> Stream { More(%n, fn() { @from(%n + 1) }) }
      def @main() { @from(0) }]]))
    assert.is_true(#relay.astext(module) < 1000)
    assert.are.equal(2, load(relay.to_lua(module))().main()[2]()[2]()[1]:item())
  end)

  it("Inline takes marked functions, unless they recur", function()
    local recursive = "def @r(%x: float32, Inline=True) -> float32 { @r(%x) } "
    turns({ transform.Inline() },
      recursive .. "def @twice(%x: float32, Inline=True) { %x + %x } "
        .. main("@r(@twice(exp(%x)))"),
      recursive .. main("%0 = exp(%x); @r(%0 + %0)"))
  end)

  it("EtaExpand wraps constructors and globals", function()
    local head = "type Box { Box(float32) } def @f(%x: float32) { %x } "
    turns({ transform.EtaExpand() }, head .. main("(Box, @f)"),
      head .. main("(fn(%y) { Box(%y) }, fn(%y) { @f(%y) })"))
    turns({ transform.EtaExpand({ expand_constructor = true }) }, head .. main("(Box, @f)"),
      head .. main("(fn(%y) { Box(%y) }, @f)"))
  end)

  it("LambdaLift leaves no function inside another, but for those that globals return", function()
    turns({ transform.LambdaLift() },
      main("let %g = fn(%y: float32) { -%y }; let %f = fn(%y) { %g(%y) + %x }; %f(%x)"),
      [[def @main_lifted1(%y: float32) { -%y }
        def @main_lifted2(%x: float32, Closure=True) {
          fn(%y) { let %t = @main_lifted1(%y); %t + %x } }
      ]] .. main("let %f = @main_lifted2(%x); %f(%x)"))
  end)

  it("ToCPS leaves only tail calls, and un_cps goes back", function()
    local head = "def @f(%x: float32, %k: fn(float32) -> float32) { %k(-%x) } "
    turns({ transform.ToCPS() },
      "def @f(%x: float32) { -%x } def @main(%x: float32) { @f(%x) + %x }",
      head .. [[def @main(%x: float32, %k: fn(float32) -> float32) {
        @f(%x, fn(%y) { %k(%y + %x) }) }]])
    local func =
      parse("def @main(%x: float32) { let %f = fn(%y) { %y * %x }; %f(%f(%x)) }").functions.main
    local back = transform.un_cps(transform.to_cps(func))
    assert.are.equal(27, language.in_lua(relay.module({ main = back }), language.real(3)))
  end)

  it("RemoveUnusedFunctions keeps what its entries reach", function()
    local kept = transform.RemoveUnusedFunctions({ "length" })(relay.prelude.module())
    assert.are.equal("@foldl -> @foldl\n@length -> @foldl", tostring(analysis.CallGraph(kept)))
    fails("no function 'main'", transform.RemoveUnusedFunctions(), kept)
  end)

  it("ChangeBatch infers the new shapes", function()
    local text = [[def @main(%%x: Tensor[(%d, 3), float32], %%w: Tensor[(4, 3), float32]) {
      nn.dense(%%x, %%w) }]]
    turns({ transform.ChangeBatch({ x = 0 }, 16) }, text:format(1), text:format(16))
    local program = [[def @main(%%x: Tensor[(%d, 3), float32], %%c: bool) {
      let %%r = ref(%%x);
      let %%f = fn(%%y) { if (%%c) { %%y } else { let %%t = !%%r; %%y + %%t } };
      %%f(%%x * 2) }]]
    turns({ transform.ChangeBatch({ x = 0 }, 16) }, program:format(1), program:format(16))
    fails("'x' has no axis 2", transform.ChangeBatch({ x = 2 }, 16), parse(text:format(1)))
    fails("no parameter 'y'", transform.ChangeBatch({ y = 0 }, 16), parse(text:format(1)))
  end)

  it("of a graph leaves an unknown extent open to any", function()
    local module = language.round_trip(transform.EliminateCommonSubexpr()(parse([[
      def @main(%x: float32) {
        let %row: Tensor[(?,), float32] = expand_dims(%x, axis=0);
        %row + %x
      }]])))
    assert.are.same({ 4 }, language.on_vm(module, language.real(2)))
  end)

  it("of a graph works on a program's tensor code, and sees the whole module", function()
    local head = "type Unused { Unused } def @f(%x) { %x } "
    turns({ transform.EliminateCommonSubexpr(), transform.FoldConstant() },
      head .. main("let %r = ref(%x); let %a = !%r; %r := @f(exp(%a) + exp(%a)); !%r * (2f + 3f)"),
      head .. main([[let %r = ref(%x); let %a = !%r; %0 = exp(%a); let %t = @f(%0 + %0); %r := %t;
        let %b = !%r; %b * 5f]]))
  end)
end)

describe("a visitor", function()
  local module = parse(main("%0 = exp(%x); let %f = fn() { %0 * %0 }; %f() * %x"))

  it("meets each node once, after its children", function()
    local ops = {}
    relay.visit(module, { GraphCall = function(call) ops[#ops + 1] = call.op end })
    assert.are.same({ "exp", "multiply", "multiply" }, ops)
    fails("there is no kind 'Call'", relay.visit, module, { Call = print })
  end)

  it("rewrites, and the result is checked", function()
    local function replacing(make_node)
      return relay.mutate(module, { GraphCall = function(call)
        return call.op == "exp" and make_node(call.args[1]) or nil
      end })
    end
    local changed = replacing(function(x) return x + 1 end)
    assert.are.equal(18, language.in_lua(changed, language.real(2)))
    fails("must be a tensor, but is ref[float32]", replacing, relay.RefCreate)
  end)

  it("binds parameters and free variables, and no others", function()
    local x, y, z = relay.var("x", { shape = {} }), relay.var("y", { shape = {} }), relay.var("z")
    local func = relay.func({ x, y }, relay.Let(z, x - y, z * z))
    local bound = relay.module({ main = relay.bind(func, { [y] = 2 }) })
    assert.are.equal(9, language.in_lua(bound, language.real(5)))
    assert.are.same({ x }, bound.functions.main.params)
    fails("%z is not free", relay.bind, func, { [z] = x })
  end)
end)

describe("the analysis", function()
  it("lists variables and type variables", function()
    local x, y, z = relay.var("x", { type = relay.TypeVar("T") }), relay.var("y"), relay.var("z")
    local S = relay.TypeVar("S")
    local w = relay.var("w", { type = S })
    local value = relay.Let(y, relay.func({ w }, x, { type_params = { S } }), y(z))
    assert.are.same({ "y w x z", "y w", "x z" }, { names(analysis.all_vars(value)),
      names(analysis.bound_vars(value)), names(analysis.free_vars(value)) })
    assert.are.same({ "S T", "S", "T" }, { names(analysis.all_type_vars(value)),
      names(analysis.bound_type_vars(value)), names(analysis.free_type_vars(value)) })
    assert.are.equal("T", names(analysis.free_type_vars(relay.FuncType({ S }, x.type, { S }))))
  end)

  it("finds what is ill formed", function()
    local x = relay.var("x")
    local inner, twice = relay.Let(x, 1, x), x + x
    assert.is_true(analysis.well_formed(relay.tuple({ inner, inner })))
    assert.are.same({ false, "%x is bound twice" },
      { analysis.well_formed(relay.Let(x, 1, inner)) })
    assert.is_false(analysis.well_formed(relay.tuple({ inner, x })))
    assert.is_false(analysis.well_formed(relay.Let(x, x, 1)))
    assert.is_false(analysis.well_formed(relay.tuple({ relay.func({ x }, twice), twice })))
  end)

  it("checks kinds and constants", function()
    local module = relay.prelude.module()
    assert.are.equal("Type", analysis.check_kind("List[(int32, ref[bool])]", module))
    assert.are.equal("TypeData", analysis.check_kind(module.types.Tree, module))
    fails("List takes 1 type argument, not 2", analysis.check_kind, "List[bool, bool]", module)
    fails("'A' is not a parameter", analysis.check_kind,
      relay.TypeData({}, { { "X", relay.TypeVar("A") } }))
    assert.is_true(analysis.check_constant(relay.parse_expr("(1, (2f, True))")))
    assert.is_false(analysis.check_constant(relay.parse_expr("(1, exp(2f))")))
  end)

  it("lists unmatched cases", function()
    local module = relay.prelude.module()
    local function missing(clauses)
      local match = relay.parse_expr("match (()) { " .. clauses .. " }", { module = module })
      local texts = {}
      for position, pattern in ipairs(analysis.unmatched_cases(match, module)) do
        texts[position] = relay.astext(pattern)
      end
      return table.concat(texts, "; ")
    end
    assert.are.equal("_", missing(""))
    assert.are.equal("", missing("(Some(_), _) => 1, (_, Nil) => 1, (None, Cons(_, _)) => 1"))
    assert.are.equal("(Some(Cons(_, _)), None); (None, None)",
      missing("(Some(Nil), _) => 1, (_, Some(%x)) => 1"))
  end)

  it("detects features", function()
    local function features(text)
      return table.concat(lists.sorted_keys(analysis.detect_feature(relay.parse_expr(text))), " ")
    end
    assert.are.equal("fCall fConstant fGraph fOp", features("%0 = exp(1f); %0 + %0"))
    assert.are.equal("fCall fFunction fLet fLetRec fRefCreate fVar",
      features("let %f = fn() { %f() }; ref(%f)"))
    assert.are.equal("fConstant fLet fVar", features("let %x = 1; %x"))
  end)

  it("has the call graph", function()
    local calls = analysis.CallGraph(relay.prelude.module())
    assert.are.same({ "foldl", "rev" }, calls:callees("map"))
    assert.are.same({ "unfoldl", "unfoldr" }, calls:callers("unfoldr"))
    assert.are.same({ true, false, 2 },
      { calls:is_recursive("size"), calls:is_recursive("map"), calls:ref_count("unfoldr") })
  end)

  it("counts multiply-adds and finds the fused groups, in a program too", function()
    local module = parse([[
      def @main(%x: Tensor[(2, 3), float32], %w: Tensor[(4, 3), float32], %c: bool) {
        if (%c) { nn.relu(nn.dense(%x, %w)) } else { nn.dense(-%x, %w) }
      }]])
    assert.are.equal(2 * (2 * 3 * 4), analysis.get_total_mac_number(module))
    assert.are.equal(2, #lists.sorted_keys(analysis.extract_fused_functions(module)))
  end)
end)
