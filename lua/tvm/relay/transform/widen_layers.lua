-- Give 16-bit float layers float32 operands, which is what they multiply anyway.
--
--   before:  conv2d(x, w)                                         float16
--   after:   conv2d(cast(x), cast(w), out_dtype = "float16")      float32 operands
--
-- Each element is then converted once, rather than once for every product that it is in.

local contraction = require("tvm.relay.contraction")
local dtypes = require("tvm.topi.dtypes")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local signature = require("tvm.relay.signature")

local function widen_layers(func)
  return graph.rewrite(func, function(value, args)
    if not contraction.has_constant_weight(value) then return nil end
    local working = dtypes.working(value.dtype)
    if working == value.dtype or value.attrs.out_dtype then return nil end
    local wide, attrs = {}, value.attrs
    for position, arg in ipairs(args) do
      wide[position] = make.call("cast", { arg }, { dtype = working })
    end
    attrs.out_dtype = value.dtype
    return make.call(signature.of(value).op, wide, attrs, value.name)
  end)
end

---@return tvm.Pass
return function() return graph.pass("WidenLayers", widen_layers) end
