-- Damaged TensorFlow Lite files get clear errors. TVM_FUZZ_SEEDS sets how many are tried.

local Sandbox = require("spec.support.sandbox")
local builder = require("spec.support.tflite.builder")
local cases = require("spec.support.tflite.cases").all
local fails = require("spec.support.fails")
local flatbuffer = require("tvm.frontend.tflite.flatbuffer")
local from_tflite = require("tvm.frontend").from_tflite
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local shell = require("spec.support.shell")

for _, group in ipairs({ "element", "layer", "shape" }) do
  require(("spec.support.tflite.%s_cases"):format(group))
end

local SEEDS = tonumber(os.getenv("TVM_FUZZ_SEEDS")) or 100
local MUTATIONS_A_SEED = 8
local LUA_S_OWN =
  { "attempt to", "bad argument", "invalid ", "overflow", "no integer rep", "memory" }

local sandbox
setup(function() sandbox = Sandbox.new() end)
teardown(function() sandbox:remove() end)

local function import(bytes)
  shell.write(sandbox:path("model.tflite"), bytes)
  return from_tflite(sandbox:path("model.tflite"))
end

---Most of a file is padding, so bytes that are not zero are changed more often.
local function mutated(bytes)
  for _ = 1, math.random(3) do
    local at = math.random(#bytes)
    at = math.random(3) > 1 and bytes:find("[^\0]", at) or at
    local byte = ({ 0, 1, 255, bytes:byte(at) + 1 & 255, math.random(0, 255) })[math.random(5)]
    bytes = bytes:sub(1, at - 1) .. string.char(byte) .. bytes:sub(at + 1)
  end
  return bytes
end

local function any(list) return list[math.random(math.max(#list, 1))] end

---Changes that leave a sound FlatBuffer of a model that makes no sense.
local ALTERATIONS = {
  function(tensor) tensor.shape = any({ {}, { 0 }, { 1 }, { 2, 1 }, { 1, 1, 1, 1, 1 } }) end,
  function(tensor) tensor.shape_signature = lists.map(tensor.shape, function() return -1 end) end,
  function(tensor) tensor.type = math.random(0, 17) end,
  function(tensor) tensor.quantization = any({ {}, { scales = { any({ 0, 1e-38, 1e38 }) } } }) end,
  function(_, operator) table.remove(any({ operator.inputs, operator.outputs })) end,
  function(tensor, operator)
    operator.inputs[math.random(#operator.inputs + 1)] = any({ -1, tensor.index })
  end,
  function(_, operator)
    local name = any(lists.sorted_keys(operator.options or {}))
    if name and type(operator.options[name]) == "number" then
      operator.options[name] = any({ 0, -1, 9, 100 })
    end
  end,
}

local function senseless(case, seed)
  return (case.make(function(graph)
    math.randomseed(seed)
    any(ALTERATIONS)(any(graph.tensors), any(graph.operators))
  end))
end

describe("the TFLite reader", function()
  it("names a file that is none", function()
    fails("is not a TensorFlow Lite model", import, "")
    fails("is not a TensorFlow Lite model", import, "<!DOCTYPE html>")
    fails("cannot read", from_tflite, sandbox:path("absent.tflite"))
  end)

  it("refuses a file that is cut anywhere", function()
    local whole = cases[1].make()
    for length = 8, #whole - 9, 7 do
      fails("is truncated or damaged", import, whole:sub(1, length))
    end
  end)

  it("refuses lists that share their parts without end", function()
    local count, layout = 1000, { list = { list = "int32" } }
    local parts = { ("<I4I4"):pack(4, count) }
    for entry = count, 1, -1 do parts[#parts + 1] = ("<I4"):pack(4 * entry) end
    local reader =
      flatbuffer.reader(table.concat(parts) .. ("<I4"):pack(count) .. ("\0"):rep(4 * count), "it")
    fails("its parts overlap", reader.root, reader, layout)
  end)

  it("takes a sparse scalar, which has no levels", function()
    local g = builder.new()
    local scalar = g:constant(nd.full({}, 3), { sparsity = {} })
    local module = import(g:bytes({ g:op("ADD", { g:input({}), scalar }, { shape = {} }) }))
    assert.are.equal(5, require("tvm.relay").build(module)(nd.full({}, 2)):item())
  end)

  it("refuses scales along a weight's inputs, though there are as many as outputs", function()
    local g, bytes = builder.new(), { dtype = "int8", scale = 0.5, shape = { 1, 2 } }
    local weights =
      g:constant(nd.zeros({ 2, 2 }, { dtype = "int8" }), { scale = { 1, 2 }, axis = 1 })
    local result = g:op("FULLY_CONNECTED", { g:input({ 1, 2 }, bytes), weights }, bytes)
    fails("scales for axis 1, but only axis 0", import, g:bytes({ result }))
  end)

  -- As Python's flatbuffers.flexbuffers.Dumps writes it.
  it("reads a FlexBuffer", function()
    local digits = "61000278790003000100d4fe0900050514620063006400650001030101010704042111100f00"
      .. "000007000000000000000100000000000000040000000000000038000000000000000100000000000000"
      .. "9a9999999999b93f3a00000000000000296b0f24242701"
    local bytes = digits:gsub("%x%x", function(hex) return string.char(tonumber(hex, 16)) end)
    assert.are.same({ a = { 1, -300, "xy" }, b = true, c = 0.1, d = { e = 7 } },
      flatbuffer.reader(bytes, "it"):flexible_root())
  end)

  it("imports or clearly refuses whatever is damaged", function()
    local unclear, refused = {}, 0
    for seed = 1, SEEDS do
      math.randomseed(seed)
      local case = any(cases)
      local whole = case.make()
      for trial = 1, MUTATIONS_A_SEED do
        local bytes = trial > 2 and mutated(whole) or senseless(case, 2 * seed + trial)
        local ok, failure = pcall(import, bytes)
        refused = refused + (ok and 0 or 1)
        for _, words in ipairs(ok and {} or LUA_S_OWN) do
          unclear[#unclear + 1] = failure:find(words, 1, true) and case.name .. ": " .. failure
            or nil
        end
      end
    end
    assert.are.same({}, unclear)
    assert.is_true(refused > SEEDS)
  end)
end)
