-- Lua's arithmetic on whole tensors, as calls of operators. Formulas and graphs both have it.

local dtypes = require("tvm.ir.dtypes")

local OPERATORS = {
  __add = "add",
  __sub = "subtract",
  __mul = "multiply",
  __idiv = "floor_divide",
  __mod = "floor_mod",
  __pow = "power",
}

---@param class table Gets the metamethods.
---@param is_tensor fun(operand: any): boolean
---@param apply fun(op: string, ...: any): any
return function(class, is_tensor, apply)
  for method, op in pairs(OPERATORS) do
    class[method] = function(a, b) return apply(op, a, b) end
  end

  local function as_float(operand)
    local is_integral = is_tensor(operand) and not dtypes.is_float(operand.dtype)
    return is_integral and operand:astype("float32") or operand
  end

  function class.__div(a, b) return apply("divide", as_float(a), as_float(b)) end

  function class.__unm(a) return apply("negative", a) end
end
