local fails = require("spec.support.fails")
local language = require("spec.support.language")
local lfs = require("lfs")
local tvm = require("tvm")

local ir, nd, relay = tvm.ir, tvm.nd, tvm.relay

local MODELS = "../shared/models/onnx/"

describe("the text format", function()
  it("refuses a vast constant with few elements before it is allocated", function()
    for _, contents in ipairs({ '"00"', "[1]" }) do
      local text = "def @main() { const(Tensor[(1048576, 1048576), float32], %s) }"
      assert.error_matches(function() relay.parse(text:format(contents)) end, "too few")
    end
  end)

  it("keeps every bit of a constant", function()
    local fields = {}
    for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64", "int8", "uint8", "int32",
      "int64", "uint64" }) do
      local width = tonumber(dtype:match("%d+")) // 8
      for _, pattern in ipairs({ "\0\0\0\0\0\0\0\128", ("\255"):rep(8), "\1\0\0\0\0\0\0\0",
        "\154\153\153\153\153\153\185\63" }) do
        for _, shape in ipairs({ {}, { 0 }, { 2, 1 }, { 9 } }) do
          local bytes = pattern:sub(-width):rep(nd.empty(shape).size)
          fields[#fields + 1] = relay.const(nd.frombytes(bytes, shape, { dtype = dtype }))
        end
      end
    end
    fields[#fields + 1] = relay.const(nd.array({ true, false }, { dtype = "bool" }))
    fields[#fields + 1] = relay.const(-math.huge)
    language.round_trip(relay.module({ main = relay.func({}, relay.tuple(fields)) }))
  end)

  it("keeps names of any bytes, and tells apart what shares one", function()
    local n, other = tvm.te.var("batch size"), tvm.te.var("batch size")
    local x, y =
      relay.var('in "put"\n\255', { shape = { n } }), relay.var("0", { shape = { other } })
    local sum = relay.call("concatenate", { y, x }, { axis = 0 }, "layer\\1 // é")
    local parsed = language.round_trip(
      relay.module({ ["a b"] = relay.func({ x, y }, sum, { output_names = { "out:0" } }) }))
    local func = parsed.functions["a b"]
    assert.are.same({ x.name, "0", sum.name },
      { func.params[1].name, func.params[2].name, func.body.name })
  end)

  it("reads comments, a byte order mark and any line ends", function()
    local text =
      '\239\187\191#[version = "0.0.5"]\r\n// one\r\ndef @main() { /* two\r\n */ 1 + 2 * -3 }\r\n'
    assert.are.equal(-5, language.in_lua(text))
    assert.are.equal(-5, language.in_lua((text:gsub("\n", ""))))
    fails("text:3: ", relay.parse, "\r\n\r?")
  end)

  it("takes deep nesting, up to a limit", function()
    local function nested(depth)
      return "import prelude def @main() { " .. ("Some("):rep(depth) .. "1" .. (")"):rep(depth)
        .. " }"
    end
    assert.is_truthy(relay.parse(nested(60)))
    fails("nest more than 10000 deep", relay.parse, nested(20000))
  end)

  it("gives a module or an error with a line, for any damaged text", function()
    local text = relay.astext(relay.transform.RemoveUnusedFunctions({ "zip",
      "iterate" })(relay.prelude.module()))
    math.randomseed(1)
    for _ = 1, 150 do
      local cut = math.random(#text)
      local ok, message = pcall(relay.parse, text:sub(1, cut) .. text:sub(cut + math.random(2, 9)))
      if not ok then assert.matches("^text:%d+: ", message) end
    end
  end)
end)

describe("equality", function()
  local function equal(a, b)
    a, b = relay.parse(a), relay.parse(b)
    assert.are.equal(ir.structural_equal(a, b), ir.structural_equal(b, a))
    return ir.structural_equal(a, b)
  end

  it("sees a function's attributes, in both orders", function()
    local plain, one = "def @f(%x: int32) { %x }", "def @f(%x: int32, Inline=1) { %x }"
    assert.is_false(equal(plain, one))
    assert.is_false(equal(one, "def @f(%x: int32, Inline=2) { %x }"))
    assert.is_true(equal(one, "def @f(%y: int32, Inline=1) { %y }"))
  end)

  it("pairs sizes one to one", function()
    local format = "def @f(%%x: Tensor[(%s), int8]) { %%x }"
    assert.is_true(equal(format:format("a, b"), format:format("b, c")))
    assert.is_false(equal(format:format("a, b"), format:format("a, a")))
  end)
end)

local function checked_chain(length)
  local vars, one = {}, relay.const(1)
  for position = 0, length do vars[position] = relay.var("x", { shape = {} }) end
  local chain = vars[length]
  for position = length, 1, -1 do
    chain = relay.Let(vars[position], vars[position - 1] + one, chain)
  end
  assert.are.same({ vars[0] }, relay.analysis.free_vars(chain))
  assert.is_true(relay.analysis.well_formed(chain))
  local module = relay.module({ main = relay.func({ vars[0] }, chain) })
  assert.are.equal(length, select(2, relay.astext(module):gsub("let ", "")))
  assert.are.equal(length, language.in_lua(module, language.real(0)))
  return module
end

describe("a chain of lets is analysed, prints and runs:", function()
  it("1,000, which also parse and build", function()
    local parsed = language.round_trip(checked_chain(1000))
    assert.are.equal(1000, language.on_vm(parsed, language.real(0)))
  end)
  it("100,000 #heavy", function() checked_chain(100000) end)
end)

describe("a real model survives printing and parsing:", function()
  if not lfs.attributes(MODELS) then return pending("there is no " .. MODELS) end

  local function import(name)
    local folder, inputs, shapes = MODELS .. name .. "/", {}, {}
    local file = require("tvm.frontend.onnx.tensor_file")
    for entry in lfs.dir(folder .. "test_data_set_0") do
      if entry:find("^input") then
        local tensor, own = file.load(folder .. "test_data_set_0/" .. entry)
        inputs[own], shapes[own] = tensor, tensor.shape
      end
    end
    -- In this one a rank depends on an open dimension, and a branch on the sample rate.
    local given =
      name == "silero_vad" and { shapes = shapes, constants = { sr = inputs.sr } } or nil
    if given then inputs.sr, shapes.sr = nil, nil end
    return inputs, relay.frontend.from_onnx(folder .. "model.onnx", given)
  end

  for name in lfs.dir(MODELS) do
    if not name:find("^%.") then
      local is_quick = name == "mnist" or name == "mlagents_hallway"
      it(name .. (is_quick and "" or " #heavy"), function()
        local inputs, module, params = import(name)
        language.round_trip(module)
        language.round_trip(relay.optimize(module, { params = params }))
        local parsed = language.round_trip(relay.transform.BindParams(params)(module))
        local expected = relay.build(module, { params = params }):run(inputs)
        for output, tensor in pairs(relay.build(parsed):run(inputs)) do
          assert.is_true(expected[output]:tobytes() == tensor:tobytes(), output)
        end
      end)
    end
  end
end)
