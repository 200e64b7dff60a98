-- Every state gives one name its own meaning, while the others compile with theirs.

local tvm = require("tvm")

local round = require("spec.support.number_types").fixed("own", 2 + host.number)

for _, x in ipairs({ 0.3, 1.7, -2.45 }) do
  local model = tvm.compile(function(y) return y * x end,
    { inputs = { { shape = {} } }, datatype = "custom[own]16" })
  assert(model(tvm.nd.full({}, x)):item() == round(round(x) ^ 2))
end
