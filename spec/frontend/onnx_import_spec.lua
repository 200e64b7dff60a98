-- Importing small ONNX graphs: names, open dimensions, errors, and attributes newer than the suite.

local arrays = require("spec.support.arrays")
local frontend = require("tvm.frontend")
local relay = require("tvm.relay")
local writer = require("tvm.frontend.onnx.writer")

local function import(model, options)
  local path = os.tmpname()
  local file = assert(io.open(path, "wb"))
  assert(file:write(writer.model(model)))
  file:close()
  local ok, mod, params = pcall(frontend.from_onnx, path, options)
  os.remove(path)
  if not ok then error(mod, 0) end
  return mod, params
end

local function compile(model, options)
  local mod, params = import(model, options)
  return relay.build(mod, { params = params })
end

local function import_error(model, options)
  local ok, message = pcall(import, model, options)
  assert.is_false(ok)
  return message
end

local function integers(...) return { dtype = "int64", ... } end

-- Runs one node on `x`. Its other inputs are initializers, or "" for one that is left out.
local function check_node(op, x, others, attributes, expected, opset)
  local names, initializers = { "x" }, {}
  for position, tensor in ipairs(others) do
    names[position + 1] = tensor == "" and "" or "input" .. position
    if tensor ~= "" then initializers[names[position + 1]] = tensor end
  end
  local model = compile({
    opset = opset,
    inputs = { { "x", x.shape, x.dtype } },
    initializers = initializers,
    nodes = { { op, names, "y", attributes } },
    outputs = { "y" },
  })
  arrays.assert_equal(expected, model(arrays.to_tensor(x)))
end

describe("Pow", function()
  it("is exact past 2^53 for integers of two dtypes", function()
    local model = compile({
      inputs = { { "x", { 4 }, "int64" } },
      initializers = { e = { dtype = "int32", 39, -1, -3, 0 } },
      nodes = { { "Pow", { "x", "e" }, "y" } },
      outputs = { "y" },
    })
    local bases = require("tvm").nd.array({ 3, 2, -1, 0 }, { dtype = "int64" })
    assert.are.same({ 4052555153018976267, 0, -1, 1 }, model(bases):totable())
  end)
end)

describe("a withdrawn activation", function()
  local function tanh(v) return 1 - 2 / (math.exp(2 * v) + 1) end
  local x, factors = arrays.random({ 2, 5 }), { alpha = 1.5, beta = -0.25 }
  for _, case in ipairs({
    { "Affine", factors, function(v) return 1.5 * v - 0.25 end },
    { "Affine", {}, function(v) return v end },
    { "ParametricSoftplus", factors, function(v) return 1.5 * math.log(math.exp(-v / 4) + 1) end },
    { "Scale", { scale = -2.5 }, function(v) return -2.5 * v end },
    { "ScaledTanh", factors, function(v) return 1.5 * tanh(-v / 4) end },
  }) do
    it(case[1] .. " follows its formula", function()
      local expected = arrays.generate(x.shape, function(...) return case[3](x(...)) end)
      check_node(case[1], x, {}, case[2], expected, 9)
    end)
  end
end)

describe("attributes", function()
  it("have the defaults of the highest opset that the model names", function()
    local zeros = arrays.of({ 1, 2, 2 }, { 0, 0, 0, 0 })
    check_node("Softmax", zeros, {}, {}, arrays.of(zeros.shape, { 0.5, 0.5, 0.5, 0.5 }), { 11, 13 })
  end)

  it("of strings work when given and when absent", function()
    check_node("Pad", arrays.of({ 2 }, { 1, 2 }), { integers(1, 2) }, {},
      arrays.of({ 5 }, { 0, 1, 2, 0, 0 }))
    local deep = arrays.of({ 1, 8, 1, 1 }, { 0, 1, 2, 3, 4, 5, 6, 7 })
    local interleaved = arrays.of({ 1, 2, 2, 2 }, { 0, 2, 4, 6, 1, 3, 5, 7 })
    check_node("DepthToSpace", deep, {}, { blocksize = 2 }, interleaved)
    check_node("DepthToSpace", deep, {}, { blocksize = 2, mode = "DCR" }, interleaved)
    check_node("DepthToSpace", deep, {}, { blocksize = 2, mode = "CRD" },
      arrays.of({ 1, 2, 2, 2 }, deep.values))
  end)

  it("leave GatherND's coordinates on the last axis", function()
    check_node("GatherND", arrays.of({ 2, 2, 2 }, { 0, 1, 2, 3, 4, 5, 6, 7 }),
      { { dtype = "int64", shape = { 2, 3 }, 1, 0, 0, 0, 1, 1 } }, {},
      arrays.of({ 2 }, { 4, 3 }))
  end)

  it("list all of Conv's starting pads, then all its ending ones", function()
    local ones = arrays.generate({ 1, 1, 3, 3 }, function() return 1 end)
    local weight = { shape = ones.shape, table.unpack(ones.values) }
    local function outer(rows, columns)
      return arrays.generate({ 1, 1, #rows, #columns }, function(_, _, y, x)
        return rows[y + 1] * columns[x + 1]
      end)
    end
    check_node("Conv", ones, { weight }, { pads = { 1, 1, 2, 2 } },
      outer({ 2, 3, 2, 1 }, { 2, 3, 2, 1 }))
    check_node("Conv", ones, { weight }, { pads = { 1, 2, 1, 2 } },
      outer({ 2, 3, 2 }, { 1, 2, 3, 2, 1 }))
  end)

  it("from opset 18 on name the axes of Pad, Resize and reductions", function()
    local x = arrays.of({ 2, 2 }, { 1, 2, 3, 4 })
    check_node("Pad", x, { integers(1, 0), "", integers(-1) }, { mode = "wrap" },
      arrays.of({ 2, 3 }, { 2, 1, 2, 4, 3, 4 }))
    check_node("Resize", x, { "", "", integers(4) }, { axes = { 0 } },
      arrays.of({ 4, 2 }, { 1, 2, 1, 2, 3, 4, 3, 4 }))
    check_node("ReduceMean", x, { integers(0) }, { keepdims = 0 }, arrays.of({ 2 }, { 2, 3 }))
    check_node("ReduceSumSquare", x, {}, { noop_with_empty_axes = 1 },
      arrays.of({ 2, 2 }, { 1, 4, 9, 16 }))
  end)
end)

describe("inputs", function()
  local sum = {
    inputs = { { "a", { "batch", 2 } }, { "b", { "batch", -1 } } },
    nodes = { { "Concat", { "a", "b" }, "y", { axis = 1 } } },
    outputs = { { "y", { 1, 1 } } },
  }

  it("share open dimensions by name, whatever the outputs are declared to be", function()
    local model = compile(sum)
    for _, rows in ipairs({ 1, 3 }) do
      local a, b = arrays.random({ rows, 2 }), arrays.random({ rows, rows })
      local expected = arrays.generate({ rows, rows + 2 }, function(i, j)
        return a(i, j) or b(i, j - 2)
      end)
      arrays.assert_equal(expected, model(arrays.to_tensor(a), arrays.to_tensor(b)))
    end
  end)

  it("give sizes that pass through floats", function()
    local model = compile({
      inputs = { { "x", { "n" } } },
      initializers = { start = { shape = {}, 0 }, step = { shape = {}, 2 } },
      nodes = {
        { "Size", { "x" }, "count" },
        { "Cast", { "count" }, "stop", { to = 1 } },
        { "Range", { "start", "stop", "step" }, "y" },
      },
      outputs = { "y" },
    })
    assert.are.same({ 0, 2, 4 }, model(arrays.to_tensor(arrays.random({ 5 }))):totable())
  end)

  it("are fixed by `shapes`, along with those of the same name", function()
    local main = import(sum, { shapes = { a = { 5, 2 } } }).functions.main
    assert.are.equal(5, main.params[2]:dim(0))
    assert.matches("{ batch, 2 }, which { 5, 3 } does not fit",
      import_error(sum, { shapes = { a = { 5, 3 } } }))
    assert.matches("no input 'c'; its inputs are: a, b", import_error(sum, { shapes = { c = {} } }))
  end)

  it("that give axes must be bound by `constants`", function()
    local model = {
      inputs = { { "x", { 6 } }, { "to", { 1 }, "int64" } },
      nodes = { { "Unsqueeze", { "x", "to" }, "y", name = "fold" } },
      outputs = { "y" },
    }
    assert.matches("node 'fold': the elements of input 'to' .* `constants`", import_error(model))
    local main = import(model, { constants = { to = { -1 } } }).functions.main
    assert.are.equal(1, #main.params)
    assert.are.equal("{ 6, 1 }", tostring(main.body.shape))
  end)
end)

describe("a graph", function()
  local function graph(nodes)
    return { inputs = { { "x", { 2 } } }, nodes = nodes, outputs = { "y" } }
  end

  it("may list its nodes in any order, and calls keep their names", function()
    local body = import(graph({
      { "Exp", { "a" }, "y", name = "100%s" },
      { "Neg", { "x" }, "a" },
    })).functions.main.body
    assert.are.same({ "100%s", "Neg a" }, { body.name, body.args[1].name })
  end)

  it("returns any of its tensors on request", function()
    local model = compile(graph({ { "Neg", { "x" }, "a" }, { "Exp", { "a" }, "y" } }),
      { outputs = { "a" } })
    local x = arrays.to_tensor(arrays.of({ 2 }, { 1, 2 }))
    assert.are.same({ -1, -2 }, model:run({ x = x }).a:totable())
  end)

  it("has all that is unsupported listed in one error", function()
    local message = import_error(graph({
      { "Fancy", { "x" }, "a", name = "first" },
      { "Relu", { "a" }, "b", { slope = 0.5 }, name = "second" },
      { "Fancy", { "b" }, "c", name = "third" },
      { "Resize", { "c" }, "d", { mode = "lanczos" }, name = "fourth" },
      { "Cast", { "d" }, "e", { to = 8 }, name = "fifth" },
      { "Softmax", { "e" }, "y", { axis = 0.5 }, name = "sixth" },
    }))
    for _, line in ipairs({
      "operator Fancy, in nodes 'first', 'third'",
      "Relu with attribute 'slope', in node 'second'",
      "Resize with attribute 'mode' = lanczos, in node 'fourth'",
      "Cast with attribute 'to' = string, in node 'fifth'",
      "Softmax with attribute 'axis' of type float, not int, in node 'sixth'",
    }) do
      assert.matches(line, message, 1, true)
    end
  end)

  it("that is malformed is refused, with the node", function()
    for text, nodes in pairs({
      ["node 'Neg y' reads 'hiden', which is no input"] = { { "Neg", { "hiden" }, "y" } },
      ["depends on its own output"] = { { "Neg", { "a" }, "y" }, { "Neg", { "y" }, "a" } },
      ["defines 'y', which already"] = { { "Neg", { "x" }, "y" }, { "Abs", { "x" }, "y" } },
      ["node 'Add y': input 2 of Add is missing"] = { { "Add", { "x" }, "y" } },
      ["node 'Concat y': attribute 'axis' is missing"] = { { "Concat", { "x" }, "y" } },
      ["the graph returns 'y', which is no"] = {},
    }) do
      assert.matches(text, import_error(graph(nodes)), 1, true)
    end
  end)
end)
