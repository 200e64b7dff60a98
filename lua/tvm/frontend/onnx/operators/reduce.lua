-- ONNX's reductions.

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function square(node, x) return node:call("multiply", { x, x }) end

local function applying(op)
  return function(node, x) return node:call(op, { x }) end
end

-- ONNX takes roots of integers too.
local function root(node, x)
  local real = x.dtype:find("float") and x or node:cast(x, "float64")
  return node:cast(node:call("sqrt", { real }), x.dtype)
end

for name, row in pairs({
  ReduceL1 = { op = "sum", before = applying("abs") },
  ReduceL2 = { op = "sum", before = square, after = root },
  ReduceLogSum = { op = "sum", after = applying("log") },
  ReduceLogSumExp = { op = "logsumexp" },
  ReduceMax = { op = "max" },
  ReduceMean = { op = "mean" },
  ReduceMin = { op = "min" },
  ReduceProd = { op = "prod" },
  ReduceSum = { op = "sum" },
  ReduceSumSquare = { op = "sum", before = square },
}) do
  operators[name] = {
    inputs = { 1, 2 },
    attributes = { axes = "ints", keepdims = "int", noop_with_empty_axes = "int" },
    translate = function(node, x)
      local attrs = { axis = node:setting("axes", 2) or {}, keepdims = node:flag("keepdims", true) }
      if #attrs.axis == 0 and not node:flag("noop_with_empty_axes") then attrs.axis = nil end
      local total = node:call(row.op, { row.before and row.before(node, x) or x }, attrs)
      return row.after and row.after(node, total) or total
    end,
  }
end

for name, op in pairs({ ArgMax = "argmax", ArgMin = "argmin" }) do
  operators[name] = {
    inputs = { 1, 1 },
    attributes = { axis = "int", keepdims = "int", select_last_index = "int" },
    translate = function(node, x)
      return node:call(op, { x }, {
        axis = node.attributes.axis,
        keepdims = node:flag("keepdims", true),
        select_last_index = node:flag("select_last_index"),
      })
    end,
  }
end

return operators
