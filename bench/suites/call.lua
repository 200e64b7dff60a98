-- What a call of a kernel costs, beside the least that any call from Lua to C does.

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

local suite = { title = "The cost of a call", peer = "Empty lua_CFunction", is_cost = true }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  return { { name = "three tensors", prepare = function() return prepare(settings) end } }
end

return suite
