-- Find a log-softmax that is spelled out. The operator is one kernel, and neither overflows nor
-- loses a logarithm that is near 0.
--
--   before:  x - log(sum(exp(x), { axis = 1, keepdims = true }))
--   after:   log_softmax(x, { axis = 1 })

local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local signature = require("tvm.relay.signature")

---The first argument and the attributes, if the value is a call of `op`.
local function operand(value, op)
  local known = value and signature.of(value)
  if known and known.op == op then return value.args[1], known.attrs end
end

local function recognize(call, args)
  if not operand(call, "subtract") then return nil end
  local terms, attrs = operand(operand(args[2], "log"), "sum")
  if attrs and attrs.keepdims and attrs.axis and rawequal(operand(terms, "exp"), args[1]) then
    return make.call("nn.log_softmax", { args[1] }, { axis = attrs.axis }, call.name)
  end
end

---@return tvm.Pass
return function()
  return graph.pass("RecognizeLogSoftmax", function(func) return graph.rewrite(func, recognize) end)
end
