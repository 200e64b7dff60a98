-- Cases for TensorFlow Lite's operators that move elements, and for its control flow.

local define = require("spec.support.tflite.cases").define
local lists = require("tvm.runtime.lists")

local INTS, LONGS, BOOL =
  { dtype = "int32", shape = {} }, { dtype = "int64", shape = {} }, { dtype = "bool", shape = {} }

local function given(c, values, shape)
  return c:input(shape or { #values }, { dtype = "int32", values = values })
end
local function indices(c, shape, most)
  return c:input(shape, { dtype = "int32", range = { 0, most } })
end

---The operator on data and constant integers, with `count` results of the data's type.
local function moving(ops, shape, constants, options, label, count, kinds)
  define(ops, kinds or "fq", function(c, op)
    local x, results = c:input(shape), {}
    for position = 1, count or 1 do results[position] = c:like(x) end
    return c:op(op, lists.join({ x },
      lists.map(constants, function(values) return c:ints(values) end)), results, options)
  end, label)
end

moving("RESHAPE", { 2, 3, 4 }, { { 4, -1 } })
moving("RESHAPE", { 2, 3, 4 }, {}, { new_shape = { -1, 2 } }, "by its option")
moving("EXPAND_DIMS", { 2, 3 }, { -1 })
moving("SQUEEZE", { 1, 3, 1 }, {}, { axes = { 2 } })
moving("SQUEEZE", { 1, 3, 1 }, {}, {}, "of all axes")
moving("TRANSPOSE", { 2, 3, 4 }, { { 2, 0, 1 } })
moving("REVERSE_V2", { 2, 3, 4 }, { { 1 } })
moving("REVERSE_SEQUENCE", { 2, 5, 2 }, { { 3, 5 } }, { seq_axis = 1, batch_axis = 0 }, nil, 1,
  "fu")
moving("TILE", { 2, 3 }, { { 2, 3 } })
moving("BROADCAST_TO", { 3, 1 }, { { 2, 3, 4 } })
moving("PAD", { 2, 3 }, { { { 1, 0 }, { 2, 3 } } }, nil, nil, 1, "fiquw")
moving("MIRROR_PAD", { 3, 4 }, { { { 1, 2 }, { 2, 3 } } }, { mode = "reflect" })
moving("MIRROR_PAD", { 3, 4 }, { { { 1, 2 }, { 2, 3 } } }, { mode = "symmetric" }, "symmetric")
moving("SLICE", { 4, 5, 6 }, { { 1, 0, 2 }, { 2, -1, 3 } })
moving("SPLIT_V", { 2, 9 }, { { 2, -1, 3 }, -1 }, { count = 3 }, nil, 3)
moving("UNPACK", { 2, 3, 4 }, {}, { count = 3, axis = -2 }, nil, 3)
moving("DEPTH_TO_SPACE SPACE_TO_DEPTH", { 2, 4, 6, 8 }, {}, { block_size = 2 })
moving("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", { 6, 3, 5, 2 }, { { 2, 3 }, { { 1, 0 }, { 2, 2 } } })
moving("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", { 4, 5, 3 }, { { 2 }, { { 0, 1 } } }, nil,
  "of one axis")
moving("ZEROS_LIKE", { 2, 3 }, {}, nil, nil, 1, "fi")
moving("MATRIX_DIAG", { 2, 3 }, {}, nil, nil, 1, "fi")
moving("SEGMENT_SUM", { 4, 3 }, { { 0, 0, 1, 2 } }, nil, nil, 1, "fi")
moving("UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
  { 5, 3 },
  { { 2, 0, -1, 2, 0 }, 4 }, nil, nil, 1, "fi")

for label, options in pairs({
  plain = {},
  masked = { begin_mask = 5, end_mask = 6 },
  shrunk = { shrink_axis_mask = 3 },
  ["with an ellipsis"] = { ellipsis_mask = 1, new_axis_mask = 2 },
}) do
  local bounds = { { 1, -4, 5 }, { 9, -1, 0 }, { 1, label == "shrunk" and 1 or 2, -2 } }
  moving("STRIDED_SLICE", { 4, 5, 6, 2 }, bounds, options, label)
  define("STRIDED_SLICE", "f", function(c, op)
    return c:op(op, { c:input({ 4, 5, 6, 2 }), given(c, bounds[1]), given(c, bounds[2]),
      c:ints(bounds[3]) },
      c:type(), options)
  end, label .. ", by inputs")
end

for label, options in pairs({ plain = {}, aligned = { align_corners = true },
  centred = { half_pixel_centers = true } }) do
  moving("RESIZE_NEAREST_NEIGHBOR", { 2, 5, 14, 3 }, { { 35, 6 } }, options, label)
  moving("RESIZE_BILINEAR", { 2, 5, 14, 3 }, { { 13, 6 } }, options, label, 1, "fquw")
end

define("CONCATENATION PACK", "fiqw", function(c, op)
  local a = c:input({ 2, 3 })
  return c:op(op, { a, c:input({ 2, 3 }, c:like(a)) }, c:like(a), { axis = -1, count = 2 })
end)
define("CONCATENATION", "u", function(c, op)
  return c:op(op, { c:input({ 9, 30 }), c:input({ 20, 30 }) }, c:type())
end)
define("SPLIT", "fq", function(c, op)
  local x = c:input({ 2, 6 })
  return c:op(op, { c:ints(1), x }, { c:like(x), c:like(x) }, { count = 2 })
end)
define("PADV2", "fq", function(c, op)
  local x = c:input({ 2, 3 })
  return c:op(op, { x, c:ints({ { 1, 0 }, { 2, 3 } }), c:input({ 1 }, c:like(x)) }, c:like(x))
end)
define("RESHAPE", "f", function(c, op) return c:op(op, { c:input({ 2, 6 }), given(c, { -1, 3 }) },
  c:type()) end, "by an input")
define("SLICE", "f", function(c, op)
  local x = c:input({ 4, 5 })
  return c:op(op, { x, given(c, { 1, 2 }), c:ints({ 2, -1 }) }, c:type()),
    c:op(op, { x, c:ints({ 1, 2 }), given(c, { -1, 2 }) }, c:type())
end, "by inputs")
define("DYNAMIC_UPDATE_SLICE", "fi", function(c, op)
  return c:op(op, { c:input({ 4, 5, 2 }), c:input({ 2, 3, 2 }), given(c, { 1, 4, 0 }) }, c:type())
end)
define("MATRIX_SET_DIAG", "fi", function(c, op)
  return c:op(op, { c:input({ 2, 4, 3 }), c:input({ 2, 3 }) }, c:type())
end)
define("SHAPE RANK", "fq", function(c, op)
  return c:op(op, { c:input({ 2, 6 }) }, INTS, { output_type = 2 })
end)
define("FILL", "fi", function(c, op)
  return c:op(op, { given(c, { 2, 3 }), c:input({}) }, c:type())
end)
define("RANGE", "i", function(c, op)
  return c:op(op, { c:ints(9), given(c, { -3 }, {}), c:ints(-2) }, INTS)
end)
define("BROADCAST_ARGS", "i", function(c, op)
  return c:op(op, { given(c, { 3, 1 }), given(c, { 2, 1, 4 }) }, INTS)
end)
define("WHERE", "b", function(c, op) return c:op(op, { c:input({ 3, 4 }) }, LONGS) end)
define("UNIQUE", "i", function(c, op)
  return c:op(op, { c:input({ 30 }) }, { INTS, INTS }, { output_type = 2 })
end)
define("TOPK_V2", "fiq", function(c, op)
  local x = c:input({ 3, 30 })
  return c:op(op, { x, c:ints(5) }, { c:like(x), INTS })
end)
for batch_dims = 0, 1 do
  define("GATHER", "fiq", function(c, op)
    local x = c:input({ 2, 3, 5, 2 })
    return c:op(op, { x, indices(c, { 2, 4 }, 4) }, c:like(x),
      { axis = 2, batch_dims = batch_dims })
  end, ("%d shared axes"):format(batch_dims))
end
define("GATHER_ND", "fq", function(c, op)
  local x = c:input({ 3, 3, 2 })
  return c:op(op, { x, indices(c, { 4, 2 }, 2) }, c:like(x))
end)
define("EMBEDDING_LOOKUP", "fh", function(c, op)
  return c:op(op, { indices(c, { 7 }, 4), c:weights({ 5, 3 }, 0) }, c:type())
end)
define("SCATTER_ND", "fi", function(c, op)
  return c:op(op, { indices(c, { 6, 1 }, 3), c:input({ 6, 2 }), c:ints({ 4, 2 }) }, c:type())
end)
define("SPARSE_TO_DENSE", "fi", function(c, op)
  return c:op(op, { c:ints({ { 0, 1 }, { 2, 3 } }), c:ints({ 3, 4 }), c:input({ 2 }), c:input({}) },
    c:type())
end)
define("ONE_HOT", "fi", function(c, op)
  return c:op(op, { given(c, { 0, -1, 3, 4, 2 }), c:ints(4), c:input({}), c:input({}) }, c:type(),
    { axis = 0 })
end)

-- Blocks of 1 x 2, of which each row stores some.
define("DENSIFY", "f", function(c, op)
  local function places(name, values) return name .. "_tag", 1, { values = values } end
  local level = { is_sparse = true }
  for name, values in pairs({ segments = { 0, 2, 2, 3 }, indices = { 0, 2, 1 } }) do
    local tag, number, list = places(name, values)
    level[tag], level[name] = number, list
  end
  local stored = c:constant({ 6 }, {})
  stored.shape = { 3, 6 }
  stored.sparsity =
    { order = { 0, 1, 2 }, block_map = { 1 }, levels = { { size = 3 }, level, { size = 2 } } }
  return c:op("ADD", { c:input({ 3, 6 }), c:op(op, { stored }, { shape = { 3, 6 } }) }, c:type())
end)

local VECTOR = { shape = { 3 } }

local function twice(op)
  return function(g)
    local x = g:input({ 3 })
    return g:op(op, { x, x }, VECTOR)
  end
end

define("IF", "f", function(c, op)
  return c:op(op, { c:input({ 1 }, BOOL), c:input({ 3 }) }, VECTOR,
    { then_branch = c.graph:subgraph(twice("ADD")), else_branch = c.graph:subgraph(twice("MUL")) })
end)
define("STABLEHLO_COMPOSITE", "f", function(c, op)
  return c:op(op, { c:input({ 3 }) }, VECTOR,
    { name = "ours.square", body = c.graph:subgraph(twice("MUL")), attributes = "\0\0\1" })
end)

local function counting(g)
  return g:input({}, INTS), g:input({ 3 }),
    g:constant(require("tvm.runtime.nd").full({}, 1, { dtype = "int32" }))
end

local function is_counting(g)
  local count, _, one = counting(g)
  return g:op("GREATER", { count, one }, BOOL)
end

define("WHILE", "f", function(c, op)
  local body = c.graph:subgraph(function(g)
    local count, x, one = counting(g)
    return g:op("SUB", { count, one }, INTS), g:op("ADD", { x, g:op("SIN", { x }, VECTOR) }, VECTOR)
  end)
  return c:op(op, { given(c, { 5 }, {}), c:input({ 3 }) }, { INTS, VECTOR },
    { condition = c.graph:subgraph(is_counting), body = body })
end)

local function handle(g)
  return g:op("VAR_HANDLE", {}, { dtype = "resource", shape = {} }, { shared_name = "total" })
end

-- A total that starts from a constant, and that a loop adds to on every run.
define("CALL_ONCE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE", "f", function(c)
  local start = c.graph:subgraph(function(g)
    g:op("ASSIGN_VARIABLE", { handle(g), g:constant(require("tvm.runtime.nd").array({ 1, 2, 3 })) },
      {})
  end)
  local body = c.graph:subgraph(function(g)
    local count, x, one = counting(g)
    local total = handle(g)
    g:op("ASSIGN_VARIABLE", { total,
      g:op("ADD", { g:op("READ_VARIABLE", { total }, VECTOR), x }, VECTOR) }, {})
    return g:op("SUB", { count, one }, INTS), g:op("NEG", { g:op("SIN", { x }, VECTOR) }, VECTOR)
  end)
  c:op("CALL_ONCE", {}, {}, { body = start })
  local _, last = c:op("WHILE", { given(c, { 4 }, {}), c:input({ 3 }) }, { INTS, VECTOR },
    { condition = c.graph:subgraph(is_counting), body = body })
  return last, c:op("READ_VARIABLE", { handle(c.graph) }, VECTOR)
end)
