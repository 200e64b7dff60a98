-- A matrix product as a template. `tvm worker --require` takes this file as it is.

local tvm = require("tvm")

local autotvm, te = tvm.autotvm, tvm.te

local matmul = autotvm.template("matmul", function(rows, terms, columns)
  local A = te.placeholder({ rows, terms }, { name = "A" })
  local B = te.placeholder({ terms, columns }, { name = "B" })
  local k = te.reduce_axis({ 0, terms }, { name = "k" })
  local C = te.compute({ rows, columns }, function(i, j)
    return te.sum(A(i, k) * B(k, j), { axis = k })
  end, { name = "C" })

  local s, cfg = te.create_schedule(C), autotvm.get_config()
  local i, j = s[C]:axes()
  cfg:define_split("tile_i", i, { max_factor = 12 })
  cfg:define_split("tile_j", j, { policy = "power2", max_factor = 128 })
  cfg:define_split("tile_k", k, { policy = "power2", max_factor = 4 })
  local io, ii = cfg.tile_i:apply(s, C, i)
  local jo, ji = cfg.tile_j:apply(s, C, j)
  local ko, ki = cfg.tile_k:apply(s, C, k)
  cfg:define_reorder("order", { io, jo })
  cfg:define_annotate("inner", { ki }, { policy = "try_unroll" })

  s[C]:reorder(io, jo, ko, ki, ii, ji):unroll(ii):vectorize(ji)
  cfg.order:apply(s, C, { io, jo })
  cfg.inner:apply(s, C, { ki })
  return s, { A, B, C }
end)

return { matmul = matmul }
