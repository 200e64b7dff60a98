-- Shorthands for elementwise work, mostly for formats in which even a truth is a number.

local pointwise = {}

---Each word of a line is a format's name, with ":" and our operator if that has another.
---@param line string
---@return fun(): string?, string?
function pointwise.renamed(line)
  local next_entry = line:gmatch("([^%s:]+):?(%S*)")
  return function()
    local name, op = next_entry()
    return name, op ~= "" and op or name
  end
end

---A call whose result has its first tensor's dtype: a truth is 1 or 0.
---@param node tvm.ImportCall
---@param op string
---@param args (tvm.Value|number)[]
---@return tvm.Value
function pointwise.numeric(node, op, args)
  local ops, dtype = node:composer(), nil
  for position, arg in ipairs(args) do
    if type(arg) ~= "number" then dtype = dtype or arg.dtype end
    if op:find("^logical") then args[position] = ops:call("not_equal", { arg, 0 }) end
  end
  return ops:cast(ops:call(op, args), dtype)
end

---Combine any number of values from the left.
---@param node tvm.ImportCall
---@param op string
---@param values tvm.Value[]
---@return tvm.Value
function pointwise.fold(node, op, values)
  local result = values[1]
  for position = 2, #values do result = node:call(op, { result, values[position] }) end
  return result
end

---x * scale + shift, with no call for a step that changes nothing.
---@param node tvm.ImportCall
---@param x tvm.Value
---@param scale number
---@param shift? number
---@return tvm.Value
function pointwise.affine(node, x, scale, shift)
  local ops = node:composer()
  if scale ~= 1 then x = ops:multiply(x, scale) end
  return shift and shift ~= 0 and ops:add(x, shift) or x
end

return pointwise
