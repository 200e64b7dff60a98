-- The translation of each MXNet operator.

local FAMILIES =
  "arithmetic control detection images indexing layers norms quantized recurrent shape"

for family in FAMILIES:gmatch("%S+") do require("tvm.frontend.mxnet.operators." .. family) end

return require("tvm.frontend.mxnet.registry").translations
