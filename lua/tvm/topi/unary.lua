-- Defining an operator from what it does to one element.

local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")

local unary = {}

---@param name string
---@param kind "any"|"float"|"integer"|"numeric"|"bool" The elements that it takes.
---@param element fun(x: tvm.Expr, attrs: table): tvm.Expr
---@param attrs? table
function unary.define(name, kind, element, attrs)
  local function compute(x, given)
    return shapes.compute(name:match("[^.]+$"), x.shape, function(index)
      return element(shapes.read(x, index), given)
    end)
  end
  operator.define(name, {
    attrs = attrs,
    check = function(x) dtypes.expect(kind, x) end,
    compute = attrs and compute or function(x) return compute(x, {}) end,
  })
end

---The same for a formula on floats, which is evaluated in the working precision.
---@param name string
---@param formula fun(x: tvm.Expr, attrs: table): tvm.Expr
---@param attrs? table
function unary.define_real(name, formula, attrs)
  unary.define(name, "float", function(x, given)
    return formula(dtypes.widen(x), given):astype(x.dtype)
  end, attrs)
end

return unary
