-- Starts a family of TensorFlow's operators.

---@return table<string, tvm.TensorflowOperator> operators
---@return fun(name: string, inputs: any, translate: function, attributes?: table): table define
return function()
  local operators = {}
  return operators, function(name, inputs, translate, attributes)
    operators[name] = { inputs = inputs, attributes = attributes, translate = translate }
    return operators[name]
  end
end
