local L = require("spec.support.loops")
local fails = require("spec.support.fails")
local tvm = require("tvm")
local ir, nd, relay, te, tir = tvm.ir, tvm.nd, tvm.relay, tvm.te, tvm.tir

-- The loaded copy, which must save to the very same text.
local function round_trip(root)
  local text = ir.save_json(root)
  local loaded = ir.load_json(text)
  assert.are.equal(text, ir.save_json(loaded))
  return loaded
end

local function bits(number) return string.pack("<d", number) end

local function file_of(nodes, root)
  return ('{"format":"tvm.ir","version":1,"nodes":[%s],"root":{"node":%d}}'):format(nodes,
    root or 0)
end

local function sample_graph()
  local x = relay.var("x", { shape = { te.var("batch"), 2 } })
  local weight = relay.const(nd.array({ { 1, 2 }, { 3, -4 } }))
  return relay.module({ main = relay.func({ x }, relay.nn.relu(relay.nn.dense(x, weight)) + 0.5) })
end

describe("JSON", function()
  it("keeps every bit of a float", function()
    math.randomseed(1)
    local values = { 0.0, -0.0, 0 / 0, -(0 / 0), math.huge, -math.huge, 0.1, 5e-324, 1e308, 2 ^ 63 }
    values[#values + 1] = string.unpack("<d", string.pack("<i8", 0x7ff8000000000123))
    for _ = 1, 500 do
      values[#values + 1] = string.unpack("<d", string.pack("<i8", math.random(0)))
    end
    for _, value in ipairs(values) do
      assert.are.equal(bits(value), bits(round_trip({ value })[1]))
      for _, dtype in ipairs({ "float16", "bfloat16", "float32", "float64" }) do
        local constant = tir.const(value, dtype)
        assert.are.equal(bits(constant.value), bits(round_trip(constant).value))
      end
    end
  end)

  it("keeps integers, names of any bytes, and tensors", function()
    for _, constant in ipairs({ tir.const(-1, "uint64"), tir.const(math.mininteger),
      tir.const(true) }) do
      L.assert_same(constant, round_trip(constant))
    end
    for _, name in ipairs({ "", "é\"\\\n", "\xff\xfe", "a\0b", "\xed\xa0\x80" }) do
      assert.are.equal(name, round_trip(L.var(name)).name)
      assert.are.same({ [name] = 1 }, round_trip({ [name] = 1 }))
    end
    local strided = nd.random({ 3, 4 }, { seed = 1 }):slice(1, 1, 3)
    for _, tensor in ipairs({ strided, nd.empty({ 0, 2 }),
      nd.full({}, true, { dtype = "bool" }) }) do
      local loaded = round_trip({ tensor, tensor })
      assert.are.same({ tensor.shape, tensor.dtype, tensor:tobytes() },
        { loaded[1].shape, loaded[1].dtype, loaded[1]:tobytes() })
      assert.is_true(rawequal(loaded[1], loaded[2]))
    end
  end)

  it("keeps sharing and identity", function()
    local x, twin = L.var("x"), L.var("x")
    local doubled = x + twin
    for _ = 1, 100 do doubled = doubled * doubled end
    local loaded = round_trip({ x = x, twin = twin, doubled = doubled })
    assert.is_true(rawequal(loaded.doubled.a, loaded.doubled.b))
    assert.are.same({ loaded.x, loaded.twin }, { table.unpack(ir.collect(loaded.doubled, "Var")) })
    assert.is_false(rawequal(loaded.x, loaded.twin))
  end)

  it("takes any depth", function()
    local x = L.var("x")
    local chain = x
    for _ = 1, 30000 do chain = chain * x end
    assert.are.equal(30000, #ir.collect(ir.load_json(ir.save_json(chain)), "Mul"))
  end)

  it("keeps formulas, and the loops of random schedules", function()
    for seed = 1, 25 do
      math.randomseed(seed)
      local case = require("spec.support.random_compute")()
      local loaded = round_trip({ args = case.args, outputs = case.outputs })
      assert.are.equal(tostring(tvm.lower(te.create_schedule(case.outputs), case.args)),
        tostring(tvm.lower(te.create_schedule(loaded.outputs), loaded.args)))
      local schedule = require("spec.support.random_schedule")(case.outputs)
      local is_accepted, func = pcall(tvm.lower, schedule, case.args)
      if is_accepted then assert.are.equal(tostring(func), tostring(round_trip(func))) end
    end
  end)

  it("keeps a graph, fused or not", function()
    local model = relay.build(round_trip(sample_graph()))
    assert.are.same({ { 3.5, 0.5 } }, model(nd.array({ { 1, 1 } })):totable())
    local fused = relay.optimize(sample_graph())
    assert.are.equal(tostring(fused), tostring(round_trip(fused)))
  end)

  -- The file stands for those that users have saved, so it is never written anew.
  it("reads a file of version 1", function()
    local sample = ir.load_json(require("tvm.runtime.files").read("spec/ir/version1.json"))
    assert.are.same({ { 3.5, 0.5 } }, relay.build(sample.graph)(nd.array({ { 1, 1 } })):totable())
    local rows = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })
    local from_formula, from_loops = nd.empty({ 2 }), nd.empty({ 2 })
    tvm.build(sample.args)(rows, from_formula)
    L.compile(sample.loops)(rows, from_loops)
    assert.are.same({ { 12, 30 }, { 12, 30 } }, { from_formula:totable(), from_loops:totable() })
    assert.are.same({ "\xff", -math.huge, -1 },
      { sample.var.name, sample.lowest.value, sample.highest.value })
  end)

  it("gives a missing field its default", function()
    local var = ir.load_json(file_of('{"Var":{"dtype":"int32"}}'))
    assert.are.same({ "", "scalar" }, { var.name, var.role })
  end)

  it("refuses what is damaged, foreign or newer", function()
    local text = ir.save_json(sample_graph())
    for length = 0, #text - 1, 7 do fails("cut short", ir.load_json, text:sub(1, length)) end
    for message, damaged in pairs({
      ["version is 2"] = text:gsub('"version":1', '"version":2'),
      ["not written by ir.save_json"] = "[1]",
      ["size of its shape"] = text:gsub('"shape":%[2,2%]', '"shape":[2,4611686018427387906]', 1),
      ["shape of its data"] = text:gsub('"shape":%[2,2%]', '"shape":[4,1]', 1),
      ["item 0 of 'nodes': there is no node 0"] = file_of('{"Not":{"a":{"node":0}}}'),
      ["'root': there is no node 5"] = file_of("", 5),
      ["'Nope' is no kind of node"] = file_of('{"Nope":{}}'),
      ["no field 'colour'"] = file_of('{"Seq":{"colour":1}}'),
      ["Add.b must be"] = file_of('{"Add":{"a":1,"b":1.5}}'),
    }) do
      fails(message, ir.load_json, damaged)
    end
    fails("cannot save a", ir.save_json, { print })
    fails("must be a string", ir.load_json, nil)
  end)

  it("survives any changed digit or dropped field", function()
    math.randomseed(2)
    local A = te.placeholder({ 4, 3 })
    local B = tvm.topi.sum(A * 2, { axis = 1 })
    local text = ir.save_json({ sample_graph(), B, tvm.lower(te.create_schedule(B), { A, B }) })
    for _ = 1, 400 do
      local pattern = math.random(2) == 1 and "%d+" or ',"[%w_]+":%b{}'
      local first, last = text:find(pattern, math.random(#text))
      local new = pattern == "%d+" and math.random(0, 40) or ""
      local is_loaded, loaded = pcall(ir.load_json,
        first and text:sub(1, first - 1) .. new .. text:sub(last + 1) or text)
      for _, node in ipairs(is_loaded and loaded or {}) do pcall(tostring, node) end
      if not is_loaded then assert.matches("ir.load_json", loaded) end
    end
  end)
end)
