-- Counting the multiply-adds of a graph: the terms of every sum of products in its operators'
-- computes. So a new operator needs no entry anywhere.

local arith = require("tvm.arith")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

local function is_sum_of_products(reduce)
  local term = reduce.source
  return reduce.reducer.name == "sum" and ir.kind(term) == "Mul"
    and not ir.structural_equal(term.a, term.b)
end

local function add_terms(counts, known)
  local tensors, seen = shapes.slice(known.outputs, 1), {}
  for _, tensor in ipairs(tensors) do
    local compute = tensor.op
    if ir.kind(compute) == "ComputeOp" and not seen[compute] then
      seen[compute] = true
      local reduce = ir.collect(compute.body, "Reduce")[1]
      local read = ir.collect(compute.body, "TeTensor")
      table.move(read, 1, #read, #tensors + 1, tensors)
      if reduce and is_sum_of_products(reduce) then
        local count = 1
        for _, axis in ipairs(shapes.join(compute.axis, compute.reduce_axis)) do
          count = count * axis.extent
        end
        counts[#counts + 1] = count
      end
    end
  end
end

---What depends only on constants is left out, and so are the bodies of branches and loops.
---@param func tvm.Function
---@return tvm.Dim count A formula, if sizes are open.
return function(func)
  local counts, total = {}, 0
  for _, value in ipairs(graph.dataflow(func).order) do
    local known = signature.of(value)
    if known and not value.is_constant then add_terms(counts, known) end
  end
  for _, count in ipairs(counts) do total = arith.simplify(total + count) end
  return total
end
