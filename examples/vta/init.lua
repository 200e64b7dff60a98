-- VTA as a back end of tvm. Loading this registers the simulator, and the code generator "vta".

local hardware = require("vta.hardware")
local passes = require("vta.passes")
local primitives = require("vta.primitives")

require("vta.codegen")

return {
  gemm = primitives.gemm,
  measure = hardware.measure,
  passes = passes,
  set_scope = primitives.set_scope,
  virtual_threads = primitives.virtual_threads,
}
