-- A float32 matrix product, written in te and scheduled automatically, against OpenBLAS.

local limits = require("bench.limits")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

-- { m, k, n }: an m by k matrix times a k by n one.
local SHAPES = {
  { 256, 256, 256 },
  { 512, 512, 512 },
  { 1000, 1000, 1000 },
  { 1024, 1024, 1024 },
  { 2048, 2048, 2048 },
  { 64, 64, 64 },
  { 333, 517, 251 },
  { 1, 1024, 1024 },
  { 16, 1024, 1024 },
  { 1024, 1024, 16 },
  { 1024, 16, 1024 },
}

local function build(m, k, n, target)
  local A = te.placeholder({ m, k }, { name = "A" })
  local B = te.placeholder({ k, n }, { name = "B" })
  local r = te.reduce_axis({ 0, k }, { name = "r" })
  local C = te.compute({ m, n }, function(i, j)
    return te.sum(A(i, r) * B(r, j), { axis = r })
  end, { name = "C" })
  return tvm.build({ A, B, C }, { name = "matmul", target = target })
end

local function prepare(settings, target, m, k, n)
  local openblas, kernel = peers.module("openblas"), build(m, k, n, target)
  local a = nd.random({ m, k }, { seed = 1, low = -1 })
  local b = nd.random({ k, n }, { seed = 2, low = -1 })
  local work = { operations = 2 * m * k * n, bytes = 4 * (a.size + b.size), target = target }
  return function(threads)
    local c, peer_c = outputs.blank({ m, n }), nd.zeros({ m, n })
    local function ours(repeats)
      for _ = 1, repeats do kernel(a, b, c) end
    end
    local function peer(repeats)
      openblas.multiply(repeats, m, k, n, a:data(), b:data(), peer_c:data())
    end
    openblas.set_threads(threads)
    ours(1)
    peer(1)
    outputs.check("C", c, outputs.elements(peer_c))
    -- OpenBLAS uses the best instructions that there are, so it is no peer for another target.
    return turns.measure(settings, ours, not target and peer or nil), limits.of(work, threads)
  end
end

local suite = { title = "Matrix products, m x k x n", peer = "OpenBLAS", is_charted = true }

---@param settings bench.Settings
---@param target? string
---@return bench.Case[]
function suite.cases(settings, target)
  local cases = {}
  for position, shape in ipairs(SHAPES) do
    cases[position] = {
      name = "matmul " .. table.concat(shape, "x"),
      prepare = function() return prepare(settings, target, table.unpack(shape)) end,
    }
  end
  return cases
end

return suite
