-- Short ways to write nodes by hand.

local ir = require("tvm.ir")
require("tvm.tir")

local nodes = {}

function nodes.var(name, dtype) return ir.make("Var", { name = name, dtype = dtype or "int64" }) end

function nodes.size(name) return ir.make("Var", { name = name, dtype = "int64", role = "size" }) end

function nodes.buffer(name, shape, dtype, scope)
  return ir.make("Buffer",
    { name = name, shape = shape, dtype = dtype or "float32", scope = scope })
end

function nodes.load(buffer, ...) return ir.make("Load", { buffer = buffer, indices = { ... } }) end

function nodes.store(buffer, indices, value)
  return ir.make("Store", { buffer = buffer, indices = indices, value = value })
end

function nodes.loop(var, extent, body, kind)
  return ir.make("For", { var = var, min = 0, extent = extent, body = body, kind = kind })
end

function nodes.bind(var, value, body)
  return ir.make("Bind", { var = var, value = value, body = body })
end

function nodes.allocate(buffer, body)
  return ir.make("Allocate", { buffer = buffer, body = body })
end

function nodes.seq(...) return ir.make("Seq", { statements = { ... } }) end

function nodes.func(params, body, requirements)
  return ir.make("PrimFunc", {
    name = "f", params = params, body = body, requirements = requirements,
  })
end

function nodes.tensor_type(shape)
  return ir.make("TensorType", { shape = shape, dtype = "float32" })
end

function nodes.graph_var(name, shape)
  return ir.make("GraphVar", { name = name, type = nodes.tensor_type(shape) })
end

function nodes.graph_call(op, args, attrs)
  return ir.make("GraphCall", { op = op, args = args, attrs = attrs, type = args[1].type })
end

---`step` applied `count` times over.
function nodes.repeated(count, first, step)
  local node = first
  for _ = 1, count do node = step(node) end
  return node
end

return nodes
