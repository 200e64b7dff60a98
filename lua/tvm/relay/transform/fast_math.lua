-- Take the cheaper forms of some functions, which are less exact in their last bits.
--
--   before:  tanh(x)          erf(x)          exp(x)
--   after:   fast_tanh(x)     fast_erf(x)     fast_exp(x)

local dataflow = require("tvm.relay.dataflow_pattern")
local make = require("tvm.relay.make")

local is_op = dataflow.is_op

---@return tvm.Pass
return function()
  return dataflow.rewrite_pass("FastMath", {
    pattern = is_op("erf") | is_op("exp") | is_op("tanh"),
    callback = function(call) return make.call("fast_" .. call.op, call.args, {}, call.name) end,
    rewrite_once = true,
  })
end
