local fails = require("spec.support.fails")
local tvm = require("tvm")

local relay = tvm.relay

local function signature(text)
  local printed = relay.astext(relay.parse("import prelude " .. text).functions.f)
  return (printed:match("^fn(.-) {\n"):gsub("%%[%w_]+: ", ""))
end

describe("inference finds", function()
  for text, expected in pairs({
    ["def @f(%g, %x) { %g(%g(%x)) }"] = "[A](fn(A) -> A, A) -> A",
    ["def @f(%g, %l) { @map(%g, @tl(%l)) }"] = "[A, B](fn(A) -> B, List[A]) -> List[B]",
    ["def @f() { (@id(1), @id(True), Nil) }"] = "[A]() -> (int32, bool, List[A])",
    ["def @f() { let %id = fn[T](%x: T) { %x }; (%id(1), %id(1f)) }"] = "() -> (int32, float32)",
    ["def @f[A](%x: A) { let %g = fn[A](%y: A) { (%x, %y) }; %g(true) }"] = "[A](A) -> (A, bool)",
    ["def @f(%x: int8) { sum(cast(%x, dtype=int64), keepdims=false) }"] = "(int8) -> int64",
    ["def @f(%r) { %r := 1i64 }"] = "(ref[int64]) -> ()",
    ["def @f(%x: Tensor[(?, 3), float32]) { sum(%x * 2, axis=1) }"] =
      "(Tensor[(?, 3), float32]) -> Tensor[(?,), float32]",
    ["def @f(%l: List[float64]) { @map(fn(%x) { exp(%x) + 1 }, %l) }"] =
      "(List[float64]) -> List[float64]",
    [ [[def @f(%c, %a: Tensor[(2, 3), int8], %b: Tensor[(2, 4), int8]) {
          if (%c) { %a } else { %b } }]] ] =
      "(bool, Tensor[(2, 3), int8], Tensor[(2, 4), int8]) -> Tensor[(2, ?), int8]",
    ["def @f(%a: Tensor[(3,), int8], %b: Tensor[(4,), int8]) { Cons(%a, Cons(%b, Nil)) }"] =
      "(Tensor[(3,), int8], Tensor[(4,), int8]) -> List[Tensor[(?,), int8]]",
    [ [[def @g(%x: Tensor[(n,), int8]) { concatenate(%x, %x, axis=0) }
        def @f(%a: Tensor[(3,), int8]) { (@g(@g(%a)), @map(@g, Cons(%a, Nil))) }]] ] =
      "(Tensor[(3,), int8]) -> (Tensor[(12,), int8], List[Tensor[(6,), int8]])",
  }) do
    it(expected, function() assert.are.equal(expected, signature(text)) end)
  end
end)

describe("an error names its line:", function()
  for body, message in pairs({
    ["%x + True"] = "add",
    ["if (%x) { 1 } else { 2 }"] = "the condition must be bool, but is Tensor[(3,), float32]",
    ["if (True) { 1 } else { 2f }"] = "one branch gives int32, and another float32",
    ["@map(fn(%y: int32) { %y }, Cons(%x, Nil))"] = "argument 2 of @map must be List[int32]",
    ["@map(@id)"] = "@map takes 2 arguments, not 1",
    ["@lenght(Nil)"] = "there is no function 'lenght'; did you mean 'length'?",
    ["Conss(1, Nil)"] = "there is no constructor 'Conss'; did you mean 'Cons'?",
    ["%x(1)"] = "only a function can be called",
    ["fn(%f) { %f(%f) }"] = "argument 1 of %f must be",
    ["fn(%y) { %y + %y }"] = "the type of an operand of add cannot be inferred",
    ["let %y: Tensor[(4,), float32] = %x; %y"] = "%y must be Tensor[(4,), float32]",
    ["let %y: Lst[int32] = Nil; %y"] = "there is no type 'Lst'; did you mean 'List'?",
    ["let %y: List = Nil; %y"] = "List takes 1 type argument, not 0",
    ["let %r = ref(1); %r := 1f"] = "the value that is written must be int32, but is float32",
    ["fn[T](%y: T) { %y + 1 }"] = "operand 1 of add must be a tensor, but is T",
    ["let %r = ref(Nil); fn[T](%y: T) { %r := Cons(%y, Nil) }"] =
      "the type parameter T may be any type at each call, but",
    ["fn[T](%y: T) { fn[T](%z: T) -> T { %y } }"] = "must be T_1, but is T",
    ["%x = %x + 1; %x"] = "a variable cannot be assigned",
    ["match ((1, 2)) { (%a, %a) => %a }"] = "the pattern has %a twice",
    ["fn(%y: int32, sizes=1) { %y }"] = "a function cannot be given 'sizes'",
    ["70000f16"] = "does not fit float16",
    ["(%x, Nil).2"] = "has no item 2",
    ["match (Cons(1, Nil)) { Nil => 0, Cons(_, Nil) => 1 }"] = "does not cover Cons(_, Cons(_, _))",
    ["match (None) { Some => 0, _ => 1 }"] = "Some has 1 fields, but its pattern has 0",
    ["match (%x) { Nil => 0, _ => 1 }"] = "the value that is matched must be List[_]",
    ["relu(%x)"] = "there is no operator 'relu'; did you mean 'nn.relu'?",
    ["nn.rellu(%x)"] = "did you mean 'nn.relu'?",
    ["sum(%x, axes=0)"] = "unknown attribute 'axes'",
    ["%y"] = "%y is not bound",
    ["{ let %y = 1; %y } + %y"] = "%y is not bound",
    ["x + 1"] = "a variable is written %x",
    ["(1, 2 3)"] = "expected ',' or ')', but found '3'",
    ["let %y = 1 %y"] = "expected ';', but found '%y'",
    ["300u8"] = "300",
    ["1q"] = "'1q' is not a number",
    ["1 ^ 2"] = 'unexpected character "^"',
    ['"open'] = "a string is not closed",
    ["meta[0]"] = "the text does not hold meta[0]",
    ["const(Tensor[(3,), int32], [1, 2])"] = "3",
  }) do
    it(body, function()
      local text = "import prelude\ndef @main(%x: Tensor[(3,), float32]) {\n  " .. body .. "\n}"
      local raised = fails(message, relay.parse, text, { name = "net.rly" })
      assert.matches("^net%.rly:3: ", raised)
    end)
  end

  it("a definition's", function()
    fails("text:2: the result of @f must be float32", relay.parse,
      "\ndef @f(%x: int32) -> float32 { %x }")
    fails("text:2: 'f' is defined twice", relay.parse, "def @f() { 1 }\ndef @f() { 1 }")
    fails("'sum' is defined twice, once by an import", relay.parse,
      "import prelude def @sum() { 1 }")
    for _, text in ipairs({ "def @f(%x: List[int32]) { 1 }", "def @f() { Some(1) }" }) do
      fails("`import prelude` defines one", relay.parse, text)
    end
    fails("text:2: the constructor 'A' is defined twice", relay.parse, "type S { A }\ntype T { A }")
    fails("text:1: expected an expression, but found the end", relay.parse, "def @f() {")
  end)

  it("Lua's, for what was made there", function()
    local x = relay.var("x", { type = "int32" })
    local wrong, line = relay.If(x, x, x), debug.getinfo(1, "l").currentline
    fails(("types_spec.lua:%d: the condition must be bool"):format(line), relay.module,
      { main = relay.func({ x }, wrong) })
    fails("%y is not bound", relay.module, { main = relay.func({ x }, relay.var("y")) })
    fails("%x is bound twice", relay.module, { main = relay.func({ x }, relay.Let(x, x, x)) })
  end)
end)
