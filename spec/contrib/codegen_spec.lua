local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local graphs = require("spec.support.graphs")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, relay, transform = tvm.nd, tvm.relay, tvm.relay.transform
local const, module, nn, var = graphs.const, graphs.module, relay.nn, graphs.var

-- Checks the results against the interpreter, and gives the operators that are left.
local function offloaded(name, source)
  local result = transform.Sequential({
    transform.MergeComposite(relay.get_pattern_table(name)),
    transform.AnnotateTarget(name),
    transform.MergeCompilerRegions(),
    transform.PartitionGraph(),
  })(source)
  local inputs = graphs.random_inputs(source)
  graphs.assert_same_tensors(graphs.interpret(source, inputs),
    { relay.build(result)(table.unpack(inputs)) }, name)
  local outline = graphs.outline(transform.CallExternal()(result))
  return (outline:gsub("transpose ?", ""):gsub("reshape ?", ""):gsub(" $", ""))
end

local function assert_open_shapes(name, shape, network, ...)
  local given = { inputs = { { name = "x", shape = shape } } }
  local own = tvm.compile(network, given)
  given.external = { name }
  local other = tvm.compile(network, given)
  for _, sizes in ipairs({ ... }) do
    local input = graphs.tensor(sizes)
    graphs.assert_same_tensors({ own(input) }, { other(input) }, name)
  end
end

describe("the code generator cblas", function()
  it("takes dense layers and products, with any leading axes", function()
    local x, y = var("x", { 2, 3, 4, 5 }), var("y", { 2, 3, 5, 6 })
    assert.are.equal("extern relu",
      offloaded("cblas", module({ x }, nn.relu(nn.dense(x, const({ 7, 5 }))))))
    assert.are.equal("extern", offloaded("cblas", module({ x, y }, relay.matmul(x, y))))
    assert.are.equal("extern", offloaded("cblas", module({ x }, relay.matmul(x, const({ 5, 2 })))))
  end)

  it("leaves a product that broadcasts", function()
    local x, y = var("x", { 2, 4, 5 }), var("y", { 1, 5, 6 })
    assert.are.equal("matmul", offloaded("cblas", module({ x, y }, relay.matmul(x, y))))
  end)

  it("serves open shapes", function()
    local weight = graphs.tensor({ 3, 4 })
    assert_open_shapes("cblas", { "a", "b", 4 }, function(x) return nn.dense(x, weight) end,
      { 2, 3, 4 }, { 1, 0, 4 })
  end)
end)

describe("the code generator dnnl", function()
  local image = var("image", { 2, 4, 7, 6 })

  it("takes a convolution with its bias and ReLU", function()
    for _, attrs in ipairs({
      { padding = { 1, 0, 2, 1 }, strides = { 2, 1 } },
      { dilation = 2, padding = "same_lower" },
      { groups = 2 },
      { groups = 4, padding = 1 },
    }) do
      local layer = nn.conv2d(image, const({ 8, 4 // (attrs.groups or 1), 3, 2 }), attrs)
      assert.are.equal("extern",
        offloaded("dnnl", module({ image }, nn.relu(layer + const({ 8, 1, 1 })))))
    end
  end)

  it("takes other ranks and layouts, and dense layers", function()
    local row, volume = var("row", { 1, 9, 3 }), var("volume", { 1, 2, 3, 4, 5 })
    assert.are.equal("extern extern extern", offloaded("dnnl", module({ row, volume },
      nn.conv1d(row, const({ 5, 3, 2 }), { layout = "NWC" }) + const({ 5 }),
      nn.conv3d(volume, const({ 3, 2, 2, 2, 2 })),
      nn.relu(const({ 4 }) + nn.dense(row, const({ 4, 3 }))))))
  end)

  it("leaves a sum that is no bias, though it has as many elements", function()
    local layer = nn.conv2d(image, const({ 6, 4, 1, 1 }))
    assert.are.equal("extern add relu",
      offloaded("dnnl", module({ image }, nn.relu(layer + const({ 6 })))))
  end)

  it("takes the pools that it computes as we do", function()
    local function pool(op, attrs)
      attrs.pool_size, attrs.strides = 3, 2
      return offloaded("dnnl", module({ image }, nn[op](image, attrs)))
    end
    assert.are.equal("extern", pool("max_pool2d", { padding = 1, ceil_mode = true }))
    assert.are.equal("extern", pool("avg_pool2d", { padding = 1, ceil_mode = true }))
    assert.are.equal("extern", pool("avg_pool2d", { padding = 1, count_include_pad = true }))
    assert.are.equal("avg_pool2d",
      pool("avg_pool2d", { ceil_mode = true, count_include_pad = true }))
    assert.are.equal("max_pool2d", pool("max_pool2d", { dilation = 2 }))
  end)

  it("serves open shapes", function()
    local weight, last = graphs.tensor({ 20, 3, 3, 3 }), graphs.tensor({ 70, 20 })
    assert_open_shapes("dnnl", { "n", 3, "h", "w" }, function(x)
      local layer = nn.conv2d(x, weight, { padding = "same_upper", strides = 2 })
      return nn.dense(relay.mean(nn.max_pool2d(layer, { pool_size = 2 }), { axis = { 2, 3 } }),
        last)
    end, { 1, 3, 4, 5 }, { 3, 3, 20, 9 }, { 0, 3, 4, 4 })
  end)

  it("refuses a weight that it has not reordered", function()
    fails("not reordered", tvm.get_global_func("tvm.contrib.dnnl.layer"), nd.zeros({ 1, 20 }),
      nd.zeros({ 20, 20 }), nd.zeros({ 20 }), nd.zeros({ 1, 20 }), 0, 1)
  end)

  it("names its package if the library cannot be loaded", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    sandbox:write("libdnnl.so.2", "no library")
    sandbox:write("use.lua", [[
      local tvm = require("tvm")
      local function layer(x) return tvm.relay.nn.dense(x, tvm.nd.zeros({ 2, 2 })) end
      print(pcall(tvm.compile, layer, { inputs = { { shape = { 1, 2 } } }, external = { "dnnl" } }))
    ]])
    local out = shell.run("LD_LIBRARY_PATH=%s lua5.4 %s", sandbox.folder, sandbox:path("use.lua"))
    assert.matches("false.*install the package libdnnl2", out)
  end)

  it("exports calls by name, which the compiler's library serves", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local x, input = var("x", { 2, 4 }), graphs.tensor({ 2, 4 })
    local model =
      relay.build(module({ x }, nn.dense(x, const({ 3, 4 }))), { external = { "dnnl" } })
    model:export(sandbox:path("model.so"))
    local loaded = require("tvm.runtime").load(sandbox:path("model.so"))
    graphs.assert_same_tensors({ model(input) }, { loaded(input) }, "export")
  end)
end)

describe("real models #heavy", function()
  for _, name in ipairs({ "cblas", "dnnl" }) do
    it("give their recorded results through " .. name, function()
      local folder = lfs.currentdir() .. "/../shared/models/onnx/"
      if not lfs.attributes(folder) then return pending("there is no " .. folder) end
      local sandbox = Sandbox.new()
      finally(function() sandbox:remove() end)
      local status, out = sandbox:tvm("check", "--external", name, "--scaled", "1e-4",
        folder .. "mnist", folder .. "ultraface_rfb320", folder .. "mlagents_gridworld",
        folder .. "silero_vad")
      assert.are.equal(0, status, out)
    end)
  end
end)
