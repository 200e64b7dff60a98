-- Short ways to write loops and whole Programs by hand.

local codegen = require("tvm.codegen")
local ir = require("tvm.ir")
local model = require("tvm.runtime.model")
local nodes = require("spec.support.nodes")
local tir = require("tvm.tir")

local programs = {}

programs.size, programs.scalar, programs.buffer = nodes.size, nodes.var, nodes.buffer
programs.allocate, programs.load = nodes.allocate, nodes.load

function programs.store(buffer, indices, value)
  value = tir.convert(value, buffer.dtype)
  return ir.make("Store", { buffer = buffer, indices = indices, value = value })
end

function programs.loop(kind, extent, body)
  local i = programs.scalar("i")
  return ir.make("For", { var = i, min = 0, extent = extent, kind = kind, body = body(i) })
end

function programs.seq(statements)
  return ir.make("Seq", { statements = statements })
end

function programs.func(params, body, in_place)
  return ir.make("PrimFunc", { name = "f", params = params, body = body, in_place = in_place })
end

function programs.invoke(name, func, args)
  return ir.make("Invoke", { name = name, func = func, args = args })
end

---A function of `arity` vectors and an output: output[i] = combine(a[i], b[i], ...).
function programs.elementwise(extent, arity, combine, is_in_place)
  local params = {}
  for position = 1, arity + 1 do params[position] = programs.buffer("p" .. position, { extent }) end
  local output = params[arity + 1]
  local body = programs.loop("parallel", extent, function(i)
    local elements = {}
    for position = 1, arity do elements[position] = programs.load(params[position], i) end
    return programs.store(output, { i }, combine(table.unpack(elements)))
  end)
  local pair = is_in_place and ir.make("InPlace", { input = params[1], output = output }) or nil
  return programs.func(params, body, { pair })
end

---A model from the fields of a Program, which has one output unless they say otherwise.
function programs.model(fields, options)
  fields.name, fields.output_count = "net", fields.output_count or 1
  return model.new(codegen.executable(ir.make("Program", fields), options))
end

---A model that is one function, whose last param is the output.
function programs.model_of(params, body, options)
  local invoke = programs.invoke("layer", programs.func(params, body), params)
  return programs.model({ params = params, invokes = { invoke } }, options)
end

return programs
