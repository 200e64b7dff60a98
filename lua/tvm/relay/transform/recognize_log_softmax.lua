-- Find a log-softmax that is spelled out. The operator is one kernel, and neither overflows nor
-- loses a logarithm that is near 0.
--
--   before:  x - log(sum(exp(x), { axis = 1, keepdims = true }))
--   after:   log_softmax(x, { axis = 1 })

local dataflow = require("tvm.relay.dataflow_pattern")
local make = require("tvm.relay.make")

local is_op = dataflow.is_op

local x = dataflow.wildcard()
local total = is_op("sum")(is_op("exp")(x)):has_attr({ keepdims = true })

local function replace(call, found)
  local axis = found[total].attrs.axis
  return axis and make.call("nn.log_softmax", { found[x] }, { axis = axis }, call.name)
end

---@return tvm.Pass
return function()
  return dataflow.rewrite_pass("RecognizeLogSoftmax",
    { pattern = x - is_op("log")(total), callback = replace, rewrite_once = true })
end
