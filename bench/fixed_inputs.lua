-- The options that compile a model for just these inputs.

---@param inputs tvm.Tensors
---@return { shapes: table<string, integer[]>, constants: tvm.Tensors }
return function(inputs)
  local given = { shapes = {}, constants = {} }
  for name, tensor in pairs(inputs) do
    -- A scalar may choose a branch.
    given.constants[name] = tensor.ndim == 0 and tensor or nil
    given.shapes[name] = tensor.ndim > 0 and tensor.shape or nil
  end
  return given
end
