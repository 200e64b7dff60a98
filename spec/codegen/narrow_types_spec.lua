-- Narrow elements, through every stage of the compiler.

local codegen = require("spec.support.codegen")
local tvm = require("tvm")
local nd, relay, te = tvm.nd, tvm.relay, tvm.te

describe("lanes that are gathered one by one", function()
  for _, dtype in ipairs({ "int8", "uint8", "float16", "int32", "float32" }) do
    it("keep their order in " .. dtype, function()
      local A = te.placeholder({ 4, 2 }, { dtype = dtype })
      local B = te.compute({ 4, 4 }, function(j, k)
        return te.if_then_else(te.all(j:ge(1), j:le(2)), A(k, j - 1), 0)
      end)
      local schedule = te.create_schedule(B)
      schedule[B]:vectorize((select(2, schedule[B]:axes())))
      local a = nd.array({ { 0, 1 }, { 2, 3 }, { 4, 5 }, { 6, 7 } }, { dtype = dtype })
      for _, target in ipairs(codegen.targets) do
        local b = nd.empty({ 4, 4 }, { dtype = dtype })
        tvm.build(schedule, { A, B }, { target = target })(a, b)
        assert.are.same({ { 0, 0, 0, 0 }, { 0, 2, 4, 6 }, { 1, 3, 5, 7 }, { 0, 0, 0, 0 } },
          b:totable())
      end
    end)
  end

  it("put the first of a float16 pair in the low half", function()
    local A = te.placeholder({ 2, 2 }, { dtype = "float16" })
    local B = te.compute({ 2 }, function(k) return A(k, 0) end)
    local schedule = te.create_schedule(B)
    schedule[B]:vectorize(schedule[B]:axes())
    local b = nd.empty({ 2 }, { dtype = "float16" })
    tvm.build(schedule, { A, B })(nd.array({ { 1, 9 }, { 2, 9 } }, { dtype = "float16" }), b)
    assert.are.equal(0x40003C00, (string.unpack("<I4", b:tobytes())))
  end)
end)

describe("a convolution of bytes into int32", function()
  -- Checks that every output is `expected`, when the data and the weights each hold one value.
  local function assert_sums(expected, data, weight, build_options)
    local x = relay.var("x", { shape = data.shape, dtype = data.dtype })
    local w = relay.const(nd.full(weight.shape, weight.value, { dtype = weight.dtype }))
    local body = relay.nn.conv2d(x, w, { out_dtype = "int32" })
    local model = relay.build(relay.module({ main = relay.func({ x }, body) }), build_options)
    assert.are.same(nd.full(body.shape, expected, { dtype = "int32" }):totable(),
      model(nd.full(data.shape, data.value, { dtype = data.dtype })):totable())
  end

  for _, case in ipairs({
    { "uint8", 255, "int8", 127, sum = 129540 },
    { "uint8", 200, "uint8", 200, sum = 160000 },
    { "int8", -100, "int8", 100, sum = -40000 },
  }) do
    it(("neither saturates nor loses a sign, in %s by %s"):format(case[1], case[3]), function()
      for _, target in ipairs(codegen.targets) do
        assert_sums(case.sum, { shape = { 1, 4, 2, 2 }, dtype = case[1], value = case[2] },
          { shape = { 16, 4, 1, 1 }, dtype = case[3], value = case[4] }, { target = target })
      end
    end)
  end

  it("is exact at each level, at sizes where floats would take Winograd's method too", function()
    for level = 0, 3 do
      for channels, side in pairs({ [1] = 4, [48] = 8 }) do
        assert_sums(291465 * channels,
          { shape = { 1, channels, side, side }, dtype = "uint8", value = 255 },
          { shape = { channels, channels, 3, 3 }, dtype = "int8", value = 127 },
          { opt_level = level })
      end
    end
  end)
end)
