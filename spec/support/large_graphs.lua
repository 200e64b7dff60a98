-- Models of any number of operators, in the shapes that make a careless compiler quadratic.
-- Each shape gives a model for the ONNX writer, and the value that every element of its first
-- output has when every element of its inputs is 1.

local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local shapes = {}

local ROW, IMAGE = { 1, 16 }, { 1, 4, 4, 4 }

local function filled(shape, value)
  local tensor, count = { shape = shape }, 1
  for _, extent in ipairs(shape) do count = count * extent end
  for position = 1, count do tensor[position] = value end
  return tensor
end

local function integers(...) return { dtype = "int64", ... } end

-- `build` gets a function that adds a node and one that adds a weight. Both give its name.
local function define(name, input_shape, build)
  shapes[name] = function(count)
    local model = { inputs = { { "x", input_shape } }, nodes = {}, initializers = {} }
    local weight_count = 0
    local function add(op, inputs, attrs)
      local output = "t" .. #model.nodes
      model.nodes[#model.nodes + 1] = { op, inputs, output, attrs }
      return output
    end
    local function weight(tensor)
      weight_count = weight_count + 1
      model.initializers["w" .. weight_count] = tensor
      return "w" .. weight_count
    end
    local outputs, expected = build(count, add, weight, model)
    model.outputs = type(outputs) == "table" and outputs or { outputs }
    return model, expected
  end
end

local function define_chain(name, input_shape, operators_per_link, link)
  define(name, input_shape, function(count, add, weight)
    local x = "x"
    for _ = 1, count // operators_per_link do x = link(x, add, weight) end
    return x, 1
  end)
end

define_chain("chain", ROW, 2, function(x, add, weight)
  return add("Abs", { add("Max", { x, weight(filled({ 1 }, 0.5)) }) })
end)

define_chain("diamonds", ROW, 3, function(x, add)
  return add("Min", { add("Abs", { x }), add("Sqrt", { x }) })
end)

local function dense(x, add, weight)
  local product = add("MatMul", { x, weight(filled({ 16, 16 }, 1 / 32)) })
  return add("Relu", { add("Add", { product, weight(filled({ 16 }, 0.5)) }) })
end

define_chain("layers", ROW, 3, dense)
define_chain("open_layers", { "batch", 16 }, 3, dense)

define_chain("residuals", IMAGE, 4, function(x, add, weight)
  local layer = add("Conv", { x, weight(filled({ 4, 4, 1, 1 }, 0.25)) })
  return add("Mul", { add("Add", { add("Relu", { layer }), x }), weight(filled({ 1 }, 0.5)) })
end)

define_chain("rearrangements", IMAGE, 4, function(x, add, weight)
  local flat = add("Reshape", { add("Transpose", { x }, { perm = { 0, 2, 3, 1 } }),
    weight(integers(8, 8)) })
  return add("Reshape", { add("Abs", { flat }), weight(integers(table.unpack(IMAGE))) })
end)

define_chain("scales", IMAGE, 2, function(x, add, weight)
  local doubled = add("Mul", { x, weight(filled({ 4, 1, 1 }, 2)) })
  return add("Sub", { doubled, weight(filled({ 4, 1, 1 }, 1)) })
end)

define_chain("shifts", ROW, 2, function(x, add, weight)
  local rest = add("Slice", { x, weight(integers(1)), weight(integers(17)), weight(integers(1)) })
  return add("Concat", { rest, weight(filled({ 1, 1 }, 1)) }, { axis = 1 })
end)

local function branches(count, add, weight)
  local ends = {}
  for position = 1, count do
    ends[position] = add("Max", { "x", weight(filled({ 16 }, -position)) })
  end
  return ends
end

define("outputs", ROW, function(count, add, weight) return branches(count, add, weight), 1 end)

define("concatenation", ROW, function(count, add, weight)
  return add("Concat", branches(count, add, weight), { axis = 1 }), 1
end)

-- Each term of a sum counts as an addition, and each part of a split as an operator.
define("sum", ROW, function(count, add, weight)
  return add("Sum", branches(count // 2, add, weight)), count // 2
end)

define("pieces", ROW, function(operator_count, add, weight, model)
  local count = operator_count // 2
  local tiled, pieces = add("Tile", { "x", weight(integers(count, 1)) }), {}
  for position = 1, count do pieces[position] = "piece" .. position end
  table.insert(model.nodes, { "Split", { tiled }, pieces, { num_outputs = count } })
  return add("Sum", pieces), count
end)

define("inputs", ROW, function(count, add, _, model)
  local total = "x"
  for position = 1, count do
    table.insert(model.inputs, { "x" .. position, ROW })
    total = add("Min", { total, "x" .. position })
  end
  return total, 1
end)

define("conditions", ROW, function(count, add, weight)
  local x, zero = "x", weight(filled({}, 0))
  local is_positive = add("Greater", { add("ReduceMax", { x }, { keepdims = 0 }), zero })
  for position = 1, count // 3 do
    local function side(op)
      return { nodes = { { op, { x }, op .. position } }, outputs = { op .. position } }
    end
    x = add("If", { is_positive }, { then_branch = side("Abs"), else_branch = side("Neg") })
  end
  return x, 1
end)

define("parallel_layers", ROW, function(count, add, weight)
  local ends = {}
  for position = 1, count // 3 do ends[position] = dense("x", add, weight) end
  return add("Concat", ends, { axis = 1 }), 1
end)

-- All of the first half's values are alive until the second half, as in a U-Net.
define("skips", ROW, function(count, add, weight)
  local values, scale = { "x" }, weight(filled({ 16, 16 }, 1 / 16))
  for position = 1, count // 2 do
    values[position + 1] = add("MatMul", { values[position], scale })
  end
  local x = values[#values]
  for position = #values - 1, 1, -1 do x = add("Min", { x, values[position] }) end
  return x, 1
end)

-- Write a model to `path`, compile it, and raise unless it is right. Gives the compile's CPU time.
local function check(name, count, path)
  local description, expected = shapes[name](count)
  files.write(path, writer.model(description))
  local start, inputs = os.clock(), {}
  local model = tvm.compile(path)
  local seconds = os.clock() - start
  for _, input in ipairs(model.inputs) do
    inputs[input.name] = tvm.nd.full(input.shape[1] == "batch" and ROW or input.shape, 1)
  end
  local output = model:run(inputs)[model.outputs[1].name]
  assert(output:tobytes() == string.pack("f", expected):rep(output.size), name .. " is wrong")
  return seconds
end

return { shapes = shapes, check = check }
