-- One operator as a compiled model, on the arrays of spec/support/arrays.lua.

local arrays = require("spec.support.arrays")
local relay = require("tvm.relay")

local compiled = {}

-- The operator's results, as tensors. Extents in the list `open` are symbolic.
function compiled.run(name, inputs, attrs, open)
  local params, data = {}, {}
  for position, input in ipairs(arrays.placeholders(inputs, open or {})) do
    params[position] = relay.var(input.name, { shape = input.shape, dtype = input.dtype })
    data[position] = arrays.to_tensor(inputs[position])
  end
  local main = relay.func(params, relay.tuple({ relay.call(name, params, attrs) }))
  return relay.build(relay.module({ main = main }))(table.unpack(data))
end

-- The same, as nested tables.
function compiled.tables(...)
  local results = { compiled.run(...) }
  for position, tensor in ipairs(results) do results[position] = tensor:totable() end
  return results
end

return compiled
