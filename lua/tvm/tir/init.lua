-- Expressions: their operators, and the functions that make them. The rest loads on first use.

local lazy = require("tvm.runtime.lazy")

require("tvm.tir.calls")
require("tvm.tir.expr")
require("tvm.tir.float_bits")

return setmetatable(require("tvm.tir.functions"), getmetatable(lazy.module({
  analysis = { "tvm.tir.analysis" },
  bijective_layout = { "tvm.tir.layout", "bijective" },
  layout = { "tvm.tir.layout", "parse" },
  parse = { "tvm.script.printed", "parse" },
  pass = { "tvm.tir.passes", "pass" },
  post_order_visit = { "tvm.tir.passes", "post_order_visit" },
  rewrite = { "tvm.tir.passes", "rewrite" },
  transform = { "tvm.tir.transform" },
})))
