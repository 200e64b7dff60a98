-- The same kernels as AVX2 code, against the AVX2 peak, on a machine whose best is AVX-512.

local conv = require("bench.suites.conv")
local limits = require("bench.limits")
local matmul = require("bench.suites.matmul")

local suite = { title = "The same kernels as AVX2 code", target = "llvm -mcpu=haswell" }

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  if limits.vector_bytes() < 64 then return {}, "Skipped: this machine has no AVX-512." end
  local cases = matmul.cases(settings, suite.target)
  local convolutions = conv.cases(settings, suite.target)
  return table.move(convolutions, 1, #convolutions, #cases + 1, cases)
end

return suite
