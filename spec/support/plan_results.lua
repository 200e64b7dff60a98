-- Ends a call that a host of our own has made from `tvm.launches`: fills the outputs among `args`,
-- and gives the others. `bytes_of(position)` reads each output's buffer in turn.

local nd = require("tvm.runtime.nd")

return function(plan, args, bytes_of)
  local results = {}
  for position, buffer in ipairs(plan.buffers) do
    if buffer.role == "output" then
      local tensor = args[buffer.argument] or nd.zeros(buffer.shape, { dtype = buffer.dtype })
      tensor:copyfrom(bytes_of(position):sub(1, #tensor:tobytes()))
      if buffer.argument > args.n then results[#results + 1] = tensor end
    end
  end
  return table.unpack(results)
end
