-- What a call of a kernel or a model costs, beside the least that any call from Lua to C does.

local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local function prepare(settings)
  local A, B = te.placeholder({ 1 }, { name = "A" }), te.placeholder({ 1 }, { name = "B" })
  local C = te.compute({ 1 }, function(i) return A(i) + B(i) end, { name = "C" })
  local kernel = tvm.build({ A, B, C }, { name = "add" })
  local a, b, c = nd.array({ 1 }), nd.array({ 2 }), outputs.blank({ 1 })
  local function side_of(callee)
    return function(repeats)
      for _ = 1, repeats do callee(a, b, c) end
    end
  end
  kernel(a, b, c)
  outputs.check("C", c, { 3 })
  return function()
    return turns.measure(settings, side_of(kernel), side_of(peers.module("probes").empty))
  end
end

local function prepare_model(settings, options)
  options.inputs = { { name = "a", shape = { 1 } }, { name = "b", shape = { 1 } } }
  local model = tvm.compile(function(a, b) return { c = a + b, next = b * 1.0 } end, options)
  local inputs = { a = nd.array({ 3 }), b = not options.state and nd.array({ 0 }) or nil }
  local out, empty = { c = outputs.blank({ 1 }) }, peers.module("probes").empty
  outputs.check("c", model:run(inputs, out).c, { 3 })
  return function()
    return turns.measure(settings, function(repeats)
      for _ = 1, repeats do model:run(inputs, out) end
    end, function(repeats)
      for _ = 1, repeats do empty(model, inputs, out) end
    end)
  end
end

local suite = { title = "The cost of a call", peer = "Empty lua_CFunction", is_cost = true }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local function model_case(name, options)
    options.outputs = { "c" }
    return { name = name, prepare = function() return prepare_model(settings, options) end }
  end
  return {
    { name = "three tensors", prepare = function() return prepare(settings) end },
    model_case("a model, by name", {}),
    model_case("a realtime model with state", { realtime = true, state = { b = "next" } }),
  }
end

return suite
