-- ONNX models that a run decides about: sizes, axes and ranks from inputs, subgraphs, functions.

local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local nd = tvm.nd

-- The file is gone before the model is first called.
local function compile(model)
  local path = os.tmpname()
  files.write(path, writer.model(model))
  local ok, result = pcall(tvm.compile, path)
  os.remove(path)
  return ok and result or error(result, 0)
end

local function one_node(op, inputs, attributes, initializers)
  local names = {}
  for position, input in ipairs(inputs) do names[position] = input[1] end
  return compile({
    inputs = inputs,
    initializers = initializers,
    nodes = { { op, names, "y", attributes, name = "node" } },
    outputs = { "y" },
  })
end

local function integers(...) return nd.array({ ... }, { dtype = "int64" }) end
local function indices(name, count) return { name, { count }, "int64" } end
local function graph(output, ...) return { nodes = { ... }, outputs = { output } } end

describe("sizes that an input gives", function()
  local rows = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })

  it("slice as ONNX specifies, from one compile for each step", function()
    local model = one_node("Slice", { { "x", { "n" } }, indices("begin", 1), indices("stop", 1),
      indices("axes", 1), indices("step", 1) })
    local data = { 10, 11, 12, 13, 14 }
    local bounds = { math.mininteger, -6, -2, 0, 1, 4, 5, math.maxinteger }
    local function clamp(bound, low, high)
      return math.max(low, math.min(bound < 0 and bound + #data or bound, high))
    end
    for _, step in ipairs({ 1, 2, -1, -3 }) do
      local last = step > 0 and #data or #data - 1
      for _, begin in ipairs(bounds) do
        for _, stop in ipairs(bounds) do
          local expected, limit = {}, clamp(stop, step > 0 and 0 or -1, last)
          for index = clamp(begin, 0, last), step > 0 and limit - 1 or limit + 1, step do
            expected[#expected + 1] = data[index + 1]
          end
          local found =
            model(nd.array(data), integers(begin), integers(stop), integers(0), integers(step))
          assert.are.same(expected, found:totable())
        end
      end
    end
    assert.are.equal(4, model.specializations)
  end)

  it("leave the other axes of a slice fixed", function()
    local model = compile({
      inputs = { { "x", { 2, 3 } }, indices("count", 1) },
      initializers = { begins = { dtype = "int64", 0, 1 }, three = { dtype = "int64", 3 } },
      nodes = {
        { "Concat", { "count", "three" }, "stops", { axis = 0 } },
        { "Slice", { "x", "begins", "stops" }, "y", name = "cut" },
      },
      outputs = { "y" },
    })
    assert.are.same({ "cut", 2 }, model.outputs[1].shape)
    assert.are.same({ { 2, 3 } }, model(rows, integers(1)):totable())
  end)

  it("reshape, with 0 and -1", function()
    local model = one_node("Reshape", { { "x", { "n", 3 } }, indices("shape", 3) })
    assert.is_nil(model.specializations)
    assert.are.same({ 2, 1, 3 }, model(rows, integers(0, -1, 3)).shape)
    assert.are.same({ { { 1, 2 }, { 3, 4 }, { 5, 6 } } }, model(rows, integers(-1, 0, 2)):totable())
    fails("node 'node': cannot reshape", model, rows, integers(4, -1, 1))
  end)

  it("pad or crop, with a value that is an input too", function()
    local model = one_node("Pad", { { "x", { 2, 3 } }, indices("pads", 4), { "value", {} } })
    assert.are.same({ { 9, 9, 9 }, { 2, 3, 9 } },
      model(rows, integers(1, -1, -1, 1), nd.full({}, 9)):totable())
  end)

  it("expand, where 1 keeps the data's extent", function()
    local model = one_node("Expand", { { "x", { 2, 3 } }, indices("shape", 3) })
    assert.are.same({ 4, 2, 3 }, model(rows, integers(4, 1, 3)).shape)
    fails("cannot broadcast", model, rows, integers(1, 5, 3))
  end)
end)

describe("a model whose axes or ranks depend on its inputs", function()
  local rows = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })

  it("is compiled once for each value, and not for each size", function()
    local model =
      one_node("ReduceSum", { { "x", { "n", 3 } }, indices("axes", 1) }, { keepdims = 0 })
    assert.are.same({ 0, "axes" }, { model.specializations, model.inputs[2].name })
    local inputs = { x = rows, axes = integers(0) }
    local out = model:new_outputs(inputs)
    assert.are.same({ 5, 7, 9 }, model:run(inputs, out).y:totable())
    inputs.axes:set(0, 1)
    assert.are.same({ 6, 15 }, model:run(inputs).y:totable())
    assert.are.same({ 1, 2, 3 }, model:clone()(rows:slice(0, 0, 1), integers(0)):totable())
    assert.are.equal(2, model.specializations)
    fails("axis 2 is out of range", model, rows, integers(2))
    fails("input 'axes' is missing", model.run, model, { x = rows })
    fails("input 'axes' must have dtype int64", model, rows, nd.zeros({ 1 }, { dtype = "float64" }))
  end)

  it("keeps a bounded number of specialisations", function()
    local model = one_node("Unsqueeze", { { "x", { 2, 3 } }, indices("axes", 2) })
    for first = -4, 3 do
      for offset = 1, 3 do
        assert.are.equal(4, model(rows, integers(first, (first + offset) % 4)).ndim)
      end
    end
    assert.are.equal(16, model.specializations)
  end)

  it("squeezes the open dimensions that are 1", function()
    local model = one_node("Squeeze", { { "x", { "n", "m" } } })
    for _, case in ipairs({ { { 1, 4 }, { 4 } }, { { 1, 5 }, { 5 } }, { { 2, 3 }, { 2, 3 } } }) do
      assert.are.same(case[2], model(nd.zeros(case[1])).shape)
    end
    assert.are.equal(2, model.specializations)
  end)

  it("takes an input with no declared shape at any rank", function()
    local model = one_node("Transpose", { { "x" } })
    assert.are.same({ 3, 2 }, model(rows).shape)
    assert.are.same({ 4, 1, 2 }, model(nd.zeros({ 2, 1, 4 })).shape)
  end)

  it("keeps one branch of two whose ranks differ", function()
    local model = compile({
      inputs = { { "flag", {}, "bool" }, { "x", { 2, 3 } } },
      nodes = { { "If", { "flag" }, "y", {
        then_branch = graph("sum", { "ReduceSum", { "x" }, "sum", { keepdims = 0 } }),
        else_branch = graph("x"),
      } } },
      outputs = { "y" },
    })
    assert.are.equal(21, model(nd.full({}, true, { dtype = "bool" }), rows):item())
    assert.are.same(rows:totable(), model(nd.full({}, false, { dtype = "bool" }), rows):totable())
  end)

  it("is refused if they depend on a large input", function()
    fails("node 'sum': the elements of 'axes' are needed at compile time", compile, {
      inputs = { { "x", { 2, 2000 } } },
      nodes = {
        { "ArgMax", { "x" }, "axes", { axis = 1, keepdims = 0 } },
        { "ReduceSum", { "x", "axes" }, "y", name = "sum" },
      },
      outputs = { "y" },
    })
  end)
end)

describe("an open extent that is 1", function()
  local rows, row = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }), nd.array({ { 10, 20, 30 } })
  local sums = { { 11, 22, 33 }, { 14, 25, 36 } }

  it("broadcasts, however the model is called", function()
    local model = one_node("Add", { { "a", { "n", "m" } }, { "b", { "k", "l" } } })
    assert.are.same({ { 20, 40, 60 } }, model(row, row):totable())
    assert.are.same(sums, model(row, rows):totable())
    assert.are.same({ { 11, 21, 31 }, { 12, 22, 32 } },
      model(nd.array({ { 1 }, { 2 } }), row):totable())
    local inputs = { a = row, b = rows }
    local out = model:new_outputs(inputs)
    assert.are.same(sums, model:clone():run(inputs, out).y:totable())
    assert.is_table(model:profile(inputs))
    fails("node 'node': cannot broadcast", model, rows, nd.zeros({ 3, 3 }))
    fails("input 'b' is missing", model.run, model, { a = row })
    assert.are.same(sums, model:run({ a = rows, b = row }).y:totable())
  end)

  it("broadcasts against a fixed extent, in a batch of matrices, and in Expand", function()
    assert.are.same(sums,
      one_node("Add", { { "a", { 2, 3 } }, { "b", { "n", 3 } } })(rows, row):totable())
    local product = one_node("MatMul", { { "a", { "n", 1, 3 } }, { "b", { "k", 3, 1 } } })
    assert.are.same({ { { 140 } }, { { 320 } } },
      product(rows:reshape({ 2, 1, 3 }), row:reshape({ 1, 3, 1 })):totable())
    local expand = one_node("Expand", { { "x", { "n", 3 } }, indices("shape", 2) })
    assert.are.same({ { 10, 20, 30 }, { 10, 20, 30 } }, expand(row, integers(2, 1)):totable())
    assert.are.same(rows:totable(), expand(rows, integers(1, 3)):totable())
    fails("cannot broadcast", expand, rows, integers(3, 3))
  end)

  it("broadcasts as the bias of Gemm and as the mask of Attention", function()
    local gemm = one_node("Gemm", { { "a", { "n", 1 } }, { "b", { 1, 3 } }, { "c", { "m", 3 } } })
    assert.are.same({ { 20, 40, 60 }, { 30, 60, 90 } },
      gemm(nd.array({ { 1 }, { 2 } }), row, row):totable())
    local shape = { "n", 1, 3, 1 }
    local attention = one_node("Attention",
      { { "q", shape }, { "k", shape }, { "v", shape }, { "mask", { "m", 1, "rows", 3 } } })
    local x, last = rows:reshape({ 2, 1, 3, 1 }), nd.array({ { { { -1e9, -1e9, 0 } } } })
    assert.are.same({ 3, 3, 3, 6, 6, 6 }, attention(x, x, x, last):reshape({ 6 }):totable())
  end)

  it("broadcasts in a value of which only the shape is used", function()
    local model = compile({
      inputs = { { "a", { "n", 3 } }, { "b", { "m", 3 } } },
      nodes = { { "Add", { "a", "b" }, "sum" }, { "Shape", { "sum" }, "y" } },
      outputs = { "y" },
    })
    assert.are.same({ 2, 3 }, model(row, rows):totable())
    assert.are.same({ 2, 3 }, model(rows, row):totable())
  end)

  it("broadcasts in a subgraph or a function, where only the shape is used", function()
    local add, shape = { "Add", { "a", "b" }, "sum" }, { "Shape", { "sum" }, "y" }
    local inputs = { { "a", { "n", 3 } }, { "b", { "m", 3 } }, { "flag", {}, "bool" } }
    local function choose(output, then_branch, else_branch)
      return { "If", { "flag" }, output, { then_branch = then_branch, else_branch = else_branch } }
    end
    local inner = graph("sum", add)
    local functions = { { name = "Plus", domain = "local", inputs = { "a", "b" },
      nodes = { add }, outputs = { "sum" } } }
    for _, nodes in ipairs({
      { choose("y", graph("s", add, { "Shape", { "sum" }, "s" }),
        graph("t", { "Shape", { "a" }, "t" })) },
      { choose("either", inner, graph("a")), { "Shape", { "either" }, "y" } },
      { { "Plus", { "a", "b" }, "sum", domain = "local" }, shape },
    }) do
      local model =
        compile({ inputs = inputs, nodes = nodes, functions = functions, outputs = { "y" } })
      local yes = nd.full({}, true, { dtype = "bool" })
      assert.are.same({ 2, 3 }, model(row, rows, yes):totable())
      assert.are.same({ 2, 3 }, model(rows, row, yes):totable())
    end
  end)

  it("broadcasts under tvm.import, where only the shape is used", function()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    files.write(path, writer.model({
      inputs = { { "a", { "n", 3 } }, { "b", { "m", 3 } } },
      nodes = { { "Add", { "a", "b" }, "sum" }, { "Shape", { "sum" }, "y" } },
      outputs = { "y" },
    }))
    local model = tvm.compile(tvm.import(path),
      { inputs = { { shape = { "n", 3 } }, { shape = { "m", 3 } } } })
    assert.are.same({ 2, 3 }, model(row, rows):totable())
    assert.are.same({ 2, 3 }, model(rows, row):totable())
  end)

  local function import_add()
    local path = os.tmpname()
    finally(function() os.remove(path) end)
    files.write(path, writer.model({
      inputs = { { "a", { "n", 3 } }, { "b", { "m", 3 } } },
      nodes = { { "Add", { "a", "b" }, "sum" } },
      outputs = { "sum" },
    }))
    return tvm.import(path)
  end

  it("stretches under tvm.import, in a relay.func that would not check it", function()
    local relay = tvm.relay
    local a = relay.var("a", { shape = { tvm.te.var("n"), 3 } })
    local b = relay.var("b", { shape = { tvm.te.var("m"), 3 } })
    local main = relay.func({ a, b }, relay.dims(import_add()(a, b).shape))
    local model = relay.build(relay.module({ main = main }))
    assert.are.same({ 2, 3 }, model(row, rows):totable())
    assert.are.same({ 2, 3 }, model(rows, row):totable())
  end)

  it("checks under tvm.import a broadcast of which the Lua uses only the shape", function()
    local add = import_add()
    local model = tvm.compile(function(a, b) return tvm.relay.dims(add(a, b).shape) end,
      { inputs = { { shape = { "n", 3 } }, { shape = { "m", 3 } } } })
    assert.are.same({ 2, 3 }, model(rows, rows):totable())
    assert.error_matches(function() model(row, rows) end, "cannot broadcast")
    assert.error_matches(function() model(rows, row) end, "cannot broadcast")
  end)

  it("broadcasts with a size from data, where only the shape is used", function()
    local model = compile({
      inputs = { { "x", { 3 } }, { "b", { "n" }, "int64" } },
      nodes = {
        { "NonZero", { "x" }, "places" },
        { "Mul", { "b", "places" }, "product" },
        { "Shape", { "product" }, "y" },
      },
      outputs = { "y" },
    })
    assert.are.same({ 1, 2 }, model(nd.array({ 0, 1, 1 }), integers(3)):totable())
    assert.are.same({ 1, 2 }, model(nd.array({ 0, 0, 1 }), integers(3, 4)):totable())
  end)

  it("may have the name of a larger one", function()
    local shape = { "n", 1, "length", 1 }
    local attention = one_node("Attention",
      { { "q", shape }, { "k", shape }, { "v", shape }, { "m", { "n", 1, "length", "length" } } })
    local x, last = rows:reshape({ 2, 1, 3, 1 }), nd.array({ { { { -1e9, -1e9, 0 } } } })
    assert.are.same({ 3, 3, 3, 6, 6, 6 }, attention(x, x, x, last):reshape({ 6 }):totable())
    local model = one_node("Add", { { "a", { "n", 3 } }, { "b", { "n", 3 } } })
    local inputs = { a = row, b = rows }
    assert.are.same(sums, model:clone():run(inputs, model:new_outputs(inputs)).y:totable())
    fails("n is 2, from axis 0 of input 'a'", model, rows, nd.zeros({ 3, 3 }))
  end)

  it("broadcasts if it depends on data", function()
    local model = compile({
      inputs = { { "x", { 3 } }, { "b", { "n" } } },
      nodes = {
        { "NonZero", { "x" }, "places" },
        { "Cast", { "places" }, "found", { to = 1 } },
        { "Mul", { "found", "b" }, "y" },
      },
      outputs = { "y" },
    })
    assert.are.same({ { 3, 8 } }, model(nd.array({ 0, 1, 1 }), nd.array({ 3, 4 })):totable())
    assert.are.same({ { 6, 8 } }, model(nd.array({ 0, 0, 1 }), nd.array({ 3, 4 })):totable())
  end)
end)

describe("an open extent of a new shape", function()
  it("keeps a dimension if it comes to 0, and is inferred if it comes to -1", function()
    local function constant(value) return { value, shape = { 1 }, dtype = "int64" } end
    for _, last in ipairs({ 3, -1 }) do
      local model = compile({
        inputs = { { "x", { "n", "m" } }, { "like", { "k" } } },
        initializers = { two = constant(2), last = constant(last) },
        nodes = {
          { "Shape", { "like" }, "k" },
          { "Sub", { "k", "two" }, "first" },
          { "Concat", { "first", "last" }, "shape", { axis = 0 } },
          { "Reshape", { "x", "shape" }, "y" },
        },
        outputs = { "y" },
      })
      local x = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })
      for _, first in ipairs({ 2, 0, last ~= -1 and -1 or nil }) do
        assert.are.same(x:totable(), model(x, nd.zeros({ first + 2 })):totable())
      end
      fails("cannot reshape", model, x, nd.zeros({ 7 }))
    end
  end)
end)

describe("subgraphs", function()
  it("fail only when a branch with a faulty node runs", function()
    local faults = {
      { "Gather", { "x", "far" }, "g", name = "bad" },
      { "Gather", { "small", "far" }, "g", name = "bad" },
      { "Gather", { "large", "far" }, "g", name = "bad" },
      { "MatMul", { "x", "small" }, "g", name = "bad" },
    }
    local large = { shape = { 2000 } }
    for position = 1, 2000 do large[position] = position end
    for _, fault in ipairs(faults) do
      for sign, sides in pairs({ [1] = { "then", "else" }, [-1] = { "else", "then" } }) do
        local model = compile({
          inputs = { { "x", { 3 } } },
          initializers = { far = { 7000, shape = {}, dtype = "int64" }, zero = { 0, shape = {} },
            small = { 1, 2, shape = { 2 } }, large = large },
          nodes = {
            { "ReduceSum", { "x" }, "sum", { keepdims = 0 } },
            { "Greater", { "sum", "zero" }, "flag" },
            { "If", { "flag" }, "y", {
              [sides[1] .. "_branch"] = graph("h", fault, { "Neg", { "g" }, "h" }),
              [sides[2] .. "_branch"] = graph("sum"),
            } },
          },
          outputs = { "y" },
        })
        assert.are.equal(-3 * sign, model(nd.full({ 3 }, -sign)):item())
        fails("bad", model, nd.full({ 3 }, sign))
      end
    end
  end)

  local function nested(depth)
    local inner = graph("y0", { "Neg", { "x" }, "y0" })
    for level = 1, depth do
      local name, branches = "y" .. level, { then_branch = inner, else_branch = graph("x") }
      inner = graph(name, { "If", { "flag" }, name, branches })
    end
    inner.inputs = { { "flag", {}, "bool" }, { "x", {} } }
    return inner
  end

  it("may nest 16 deep, and read from any outer scope", function()
    local model = compile(nested(16))
    assert.are.equal(-2, model(nd.full({}, true, { dtype = "bool" }), nd.full({}, 2)):item())
    fails("subgraphs nested more than 16 deep", compile, nested(17))
  end)

  it("have their unsupported operators and unknown names reported", function()
    local model = nested(2)
    local node = model.nodes[1][4].then_branch.nodes[1][4].then_branch.nodes[1]
    node[1] = "Frob"
    fails("operator Frob", compile, model)
    node[1], node[2] = "Neg", { "nothing" }
    fails("'nothing', which is no input", compile, model)
  end)

  it("scan along any axis, in either direction", function()
    local model = compile({
      inputs = { { "zero", { 2 } }, { "x", { 2, "t" } } },
      nodes = { { "Scan", { "zero", "x" }, { "total", "sums" }, {
        num_scan_inputs = 1,
        scan_input_axes = { 1 },
        scan_input_directions = { 1 },
        scan_output_axes = { -1 },
        scan_output_directions = { 1 },
        body = { inputs = { "a", "b" }, nodes = { { "Add", { "a", "b" }, "c" } },
          outputs = { "c", "c" } },
      } } },
      outputs = { "sums" },
    })
    assert.are.same({ 2, "t" }, model.outputs[1].shape)
    assert.are.same({ { 6, 5, 3 }, { 15, 11, 6 } },
      model(nd.zeros({ 2 }), nd.array({ { 1, 2, 3 }, { 4, 5, 6 } })):totable())
  end)

  it("are not needed to unbind an open axis, as PyTorch writes that", function()
    local model = compile({
      inputs = { { "x", { "n", 2 } } },
      nodes = {
        { "Constant", {}, "one", { value_int = 1 } },
        { "SplitToSequence", { "x", "one" }, "rows", { keepdims = 0 } },
      },
      outputs = { "rows" },
    })
    assert.are.same({ 3, 4 }, model(nd.array({ { 1, 2 }, { 3, 4 } }))[2]:totable())
  end)

  it("are not needed to split into a sequence by a length that a run gives", function()
    local model = one_node("SplitToSequence", { { "x", { "n" } }, { "length", {}, "int64" } })
    local parts = model(nd.array({ 1, 2, 3, 4, 5 }), nd.full({}, 3, { dtype = "int64" }))
    assert.are.same({ 2, { 1, 2, 3 }, { 4, 5 } },
      { #parts, parts[1]:totable(), parts[2]:totable() })
  end)
end)

describe("a model's own functions", function()
  local function model_calling(...)
    return {
      inputs = { { "x", { 2 } } },
      nodes = {
        { "Outer", { "x" }, "y", { slope = 3.0 }, domain = "local" },
        { "Inner", { "x" }, "z", domain = "local" },
      },
      outputs = { "y", "z" },
      functions = {
        { name = "Outer", inputs = { "a" }, outputs = { "b" },
          nodes = { { "Inner", { "a" }, "b", { k = { refers_to = "slope" } },
            domain = "local" } } },
        { name = "Inner", inputs = { "a", "limit" }, outputs = { "b" }, defaults = { k = 0.5 },
          nodes = { ... } },
      },
    }
  end

  it("take attributes, defaults and inputs that are left out", function()
    local y, z = compile(model_calling(
      { "LeakyRelu", { "a" }, "t", { alpha = { refers_to = "k" } } },
      { "Clip", { "t", "limit" }, "b" }))(nd.array({ -2, 1 }))
    assert.are.same({ { -6, 1 }, { -1, 1 } }, { y:totable(), z:totable() })
  end)

  it("may not call themselves", function()
    fails("calls itself", compile, model_calling({ "Outer", { "a" }, "b", domain = "local" }))
  end)
end)
