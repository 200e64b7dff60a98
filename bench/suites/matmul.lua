-- A float32 matrix product, written in te and scheduled automatically, against OpenBLAS.

local limits = require("bench.limits")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

-- { kind, m, k, n, epilogue }: an m by k matrix times a k by n one.
local CASES = {
  { "matmul", 256, 256, 256 },
  { "matmul", 512, 512, 512 },
  { "matmul", 1000, 1000, 1000 },
  { "matmul", 1024, 1024, 1024 },
  { "matmul", 2048, 2048, 2048 },
  { "matmul", 333, 517, 251 },
  { "small", 8, 8, 8 },
  { "small", 32, 32, 32 },
  { "small", 64, 64, 64 },
  { "thin", 1, 1024, 1024 },
  { "thin", 16, 1024, 1024 },
  { "thin", 1024, 1024, 16 },
  { "thin", 1024, 16, 1024 },
  { "fused", 1, 256, 256, "ReLU" },
  { "fused", 64, 64, 64, "ReLU" },
  { "fused", 256, 128, 128, "ReLU" },
  { "fused", 128, 384, 384, "residual" },
  { "fused", 3136, 16, 96, "hard swish" },
}

-- Each follows a bias. bench/peers/openblas.c has the same in C.
local EPILOGUES = {
  ReLU = function(sum) return tvm.tir.max(sum, 0) end,
  residual = function(sum, residual) return sum + residual end,
  ["hard swish"] = function(sum)
    return sum * tvm.tir.min(tvm.tir.max(sum * (1 / 6) + 0.5, 0), 1)
  end,
}

local function build(target, m, k, n, epilogue)
  local A = te.placeholder({ m, k }, { name = "A" })
  local B = te.placeholder({ k, n }, { name = "B" })
  local r = te.reduce_axis({ 0, k }, { name = "r" })
  local C = te.compute({ m, n }, function(i, j)
    return te.sum(A(i, r) * B(r, j), { axis = r })
  end, { name = "C" })
  local args = { A, B, C }
  if epilogue then
    local bias = te.placeholder({ n }, { name = "bias" })
    local residual = te.placeholder({ m, n }, { name = "residual" })
    local D = te.compute({ m, n }, function(i, j)
      return EPILOGUES[epilogue](C(i, j) + bias(j), residual(i, j))
    end, { name = "D" })
    args = { A, B, D, bias, residual }
  end
  return tvm.build(args, { name = "matmul", target = target })
end

local function prepare(settings, target, m, k, n, epilogue)
  local openblas, kernel = peers.module("openblas"), build(target, m, k, n, epilogue)
  local a = nd.random({ m, k }, { seed = 1, low = -1 })
  local b = nd.random({ k, n }, { seed = 2, low = -1 })
  local bias = nd.random({ n }, { seed = 3, low = -1 })
  local residual = nd.random({ m, n }, { seed = 4, low = -1 })
  local work = { operations = 2 * m * k * n, bytes = 4 * (a.size + b.size), target = target }
  return function(threads)
    local c, peer_c = outputs.blank({ m, n }), nd.zeros({ m, n })
    local function ours(repeats)
      if epilogue then
        for _ = 1, repeats do kernel(a, b, c, bias, residual) end
      else
        for _ = 1, repeats do kernel(a, b, c) end
      end
    end
    local function peer(repeats)
      openblas.multiply(repeats, m, k, n, a:data(), b:data(), peer_c:data(), epilogue, bias:data(),
        residual:data())
    end
    openblas.set_threads(threads)
    ours(1)
    peer(1)
    outputs.check("C", c, outputs.elements(peer_c))
    -- OpenBLAS uses the best instructions that there are, so it is no peer for another target.
    return turns.measure(settings, ours, not target and peer or nil), limits.of(work, threads)
  end
end

local suite = {
  title = "Matrix products, m x k x n",
  peer = "OpenBLAS",
  is_charted = true,
  means = { { name = "small, thin and fused", patterns = { "^small", "^thin", "^fused" } } },
}

---@param settings bench.Settings
---@param target? string
---@return bench.Case[]
function suite.cases(settings, target)
  local cases = {}
  for position, case in ipairs(CASES) do
    local kind, m, k, n, epilogue = table.unpack(case)
    cases[position] = {
      name = ("%s %dx%dx%d%s"):format(kind, m, k, n, epilogue and ", bias, " .. epilogue or ""),
      prepare = function() return prepare(settings, target, m, k, n, epilogue) end,
    }
  end
  return cases
end

return suite
