-- The PyTorch importer, on the fixtures that fixtures.py wrote and on TorchScript written here.

local archives = require("spec.frontend.pytorch.archives")
local conformance = require("spec.support.conformance")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local fixture, nd, relay = archives.fixture, tvm.nd, tvm.relay

local function fails_with(text, ...)
  local ok, failure = pcall(...)
  assert.is_false(ok)
  assert(tostring(failure):find(text, 1, true), failure)
end

describe("the PyTorch importer", function()
  local folder
  lazy_setup(function() folder = shell.new_folder() end)
  lazy_teardown(function() shell.remove(folder) end)

  local function written(content, name)
    local path = folder .. "/" .. (name or "model.pt")
    files.write(path, content)
    return path
  end

  ---Of a vector of 4.
  local function compiled(lines, options)
    options = options or {}
    options.shapes = options.shapes or { x = { 4 } }
    return tvm.compile(written(archives.script("x: Tensor", lines)), options)
  end

  it("gives PyTorch's outputs for each fixture", function()
    conformance.check(archives.FIXTURES)
  end)

  it("knows an archive under any name, even if its first entry is empty", function()
    local content = files.read(fixture("gelu.script"))
    -- PyTorch's writer gives no version. An empty entry lacks the flag for sizes after its data.
    for _, start in ipairs({ "PK\3\4\0\0\8\8", "PK\3\4\0\0\0\8" }) do
      local model = tvm.compile(written(start .. content:sub(#start + 1), "model.jit"))
      assert.is_near(0.8413447, model(nd.array({ 1, -3 })):get(0), 1e-6)
    end
  end)

  it("computes GELU by erf, and not by its approximation", function()
    for _, name in ipairs({ "gelu.export", "gelu.script" }) do
      local result = tvm.compile(fixture(name))(nd.array({ 1, -3 }))
      assert.is_near(0.8413447, result:get(0), 1e-6)
      assert.is_near(-0.0040497, result:get(1), 1e-6)
    end
  end)

  it("compiles TorchScript for each shape and dtype that a call has", function()
    local model = tvm.compile(written(archives.script("x: Tensor", { "return torch.add(x, x)" })))
    assert.are.same({ 2, 4 }, model(nd.array({ 1, 2 })):totable())
    assert.are.equal("int64", model(nd.array({ { 3 } }, { dtype = "int64" })).dtype)
    assert.are.equal(2, model.specializations)
    fails_with("`shapes`", model.export, model, folder .. "/model.so")
  end)

  it("takes shapes, with names for what stays open, and dtypes", function()
    local model =
      compiled({ "return torch.sum(x)" }, { shapes = { x = { "n" } }, dtypes = { x = "int32" } })
    assert.is_nil(model.specializations)
    assert.are.equal(6, model(nd.array({ 1, 2, 3 }, { dtype = "int32" })):item())
    fails_with("no input 'y'", compiled, { "return x" }, { dtypes = { y = "int32" } })
    fails_with("not a dtype", compiled, { "return x" }, { dtypes = { x = "long" } })
  end)

  it("names the parts of arguments and results, and takes an optional input if it is named",
    function()
    local shapes = { x = { 1 }, state_0 = { 1 }, state_1 = { 2 }, mask = { 1 } }
    local model = tvm.compile(fixture("structures.script"),
      { shapes = shapes, constants = { gain = 2, count = 1 } })
    local out = model:run({ x = nd.array({ 3 }), state_0 = nd.array({ 5 }),
      state_1 = nd.array({ 7, 8 }), mask = nd.array({ -1 }) })
    assert.are.same({ { 7 }, { 7 } }, { out.sum:totable(), out.head:totable() })
  end)

  it("keeps a module's state, which can be saved, reset and exported", function()
    local model, x = tvm.compile(fixture("counter.export")), nd.array({ 1, 1, 1 })
    assert.are.same({ 1, 3, 4 }, model(x):totable())
    local saved = model:get_state()
    assert.are.same({ 1, 3, 4 }, saved.tensors["self.total"]:totable())
    model:reset()
    assert.are.same({ 1, 3, 4 }, model(x):totable())
    model:export(folder .. "/counter.so")
    local loaded = require("tvm.runtime").load(folder .. "/counter.so")
    loaded:set_state(saved)
    assert.are.same({ 1, 4, 5 }, loaded(x):totable())
  end)

  it("keeps the state of a model that compiles on first use", function()
    local model = tvm.compile(fixture("lazy.script"))
    model(nd.array({ 4 }))
    local clone = model:clone()
    clone:set_state(model:get_state())
    assert.are.same({ (4 + 8) / 2 + 2 }, clone(nd.array({ 8 })):totable())
    fails_with("call reset() first", model, nd.array({ 1, 2 }))
    model:reset()
    assert.are.same({ 2, 3 }, model(nd.array({ 1, 2 })):totable())
  end)

  it("needs no branch for a first call that makes a state of zeros", function()
    for start, has_branch in pairs({ zeros = false, ones = true }) do
      local path = written(archives.script("x: Tensor", {
        "h = self.h", "if torch.__is__(h, None):", ("  h = torch.%s([1])"):format(start),
        "self.h = torch.add(h, x)", "return self.h",
      }, "\x80\2c__torch__\nM\n)\x81}X\1\0\0\0hNsb."))
      local options, first = { shapes = { x = { 1 } } }, has_branch and 3 or 2
      local main = relay.frontend.from_pytorch(path, options).functions.main
      assert.are.equal(has_branch, main.attrs.has_control or false)
      local model, x = tvm.compile(path, options), nd.array({ 2 })
      assert.are.same({ first, first + 2 }, { model(x):item(), model(x):item() })
    end
  end)

  describe("stretches an open size of 1 in a broadcast of which only the shape is used", function()
    local ONES = "torch.ones_like(torch.add(a, b))"
    local function path_of(lines, pickle)
      return written(archives.script("a: Tensor, b: Tensor", lines, pickle))
    end
    local function of_two(...)
      return tvm.compile(path_of(...), { shapes = { a = { "n" }, b = { "m" } } })
    end
    local function counts_two(model)
      local one, two = nd.array({ 5 }), nd.array({ 5, 5 })
      assert.are.same({ 2, 2, 2 },
        { model(two, two):item(), model(one, two):item(), model(two, one):item() })
    end

    it("at the top, unless the sizes do not fit", function()
      local model = of_two({ ("return torch.sum(%s)"):format(ONES) })
      counts_two(model)
      fails_with("cannot broadcast", model, nd.zeros({ 2 }), nd.zeros({ 3 }))
    end)

    it("in a branch, which may avoid it", function()
      local model = of_two({ "y = torch.sum(a)", "if bool(torch.gt(y, 0)):",
        ("  y = torch.sum(%s)"):format(ONES), "return y" })
      counts_two(model)
      assert.are.equal(0, model(nd.zeros({ 2 }), nd.zeros({ 3 })):item())
    end)

    it("in a loop", function()
      counts_two(of_two({ "y = torch.neg(torch.sum(a))", "while bool(torch.lt(y, 0)):",
        ("  y = torch.sum(%s)"):format(ONES), "return y" }))
    end)

    it("in products and attention", function()
      for _, call in ipairs({ "matmul(p, q)", "scaled_dot_product_attention(p, q, q)" }) do
        counts_two(of_two({ "y = torch.sum(a)", "if bool(torch.gt(y, 0)):",
          "  p = torch.unsqueeze(torch.unsqueeze(a, 1), 1)",
          "  q = torch.unsqueeze(torch.unsqueeze(b, 1), 1)",
          ("  y = torch.sum(torch.ones_like(torch.%s))"):format(call), "return y" }))
      end
    end)

    it("in a module with state", function()
      counts_two(of_two({ "self.h = torch.sum(a)", ("return torch.sum(%s)"):format(ONES) },
        "\x80\2c__torch__\nM\n)\x81}X\1\0\0\0hNsb."))
    end)

    it("where data gives the size", function()
      counts_two(of_two({ "b = torch.masked_select(b, torch.gt(b, 0))",
        ("return torch.sum(%s)"):format(ONES) }))
    end)

    it("under tvm.import", function()
      local add = tvm.import(path_of({ "return torch.broadcast_tensors([a, b])[0]" }))
      counts_two(tvm.compile(function(a, b) return relay.dims(add(a, b).shape) end,
        { inputs = { { shape = { "n" } }, { shape = { "m" } } } }))
    end)
  end)

  it("checks in each run a mask whose open size has another name", function()
    local model = tvm.compile(
      written(archives.script("x: Tensor, m: Tensor", { "return torch.index(x, [m])" })),
      { shapes = { x = { "n" }, m = { "k" } }, dtypes = { m = "bool" } })
    local mask = nd.array({ false, true }, { dtype = "bool" })
    assert.are.same({ 6 }, model(nd.array({ 5, 6 }), mask):totable())
    fails_with("k must equal n", model, nd.zeros({ 3 }), mask)
  end)

  it("compiles for each value of a named size that decides a rank", function()
    local model = compiled({ "return torch.squeeze(x)" }, { shapes = { x = { "n" } } })
    assert.are.same({ 0, 1 }, { model(nd.zeros({ 1 })).ndim, model(nd.zeros({ 2 })).ndim })
  end)

  it("leaves an input as it is, and offers what the model made of it as an output", function()
    local model =
      compiled({ "_0 = torch.add_(x, 1)", "return torch.sum(x)" }, { state = { x = "x:next" } })
    assert.are.same({ 4, 8 }, { model():item(), model():item() })
  end)

  it("fails the runs in which the model raises, or a size is outside its range", function()
    fails_with("the second is negative", tvm.compile(fixture("raises.script")), nd.array({ 1, -1 }))
    fails_with("at most 8", tvm.compile(fixture("layers.export")), nd.zeros({ 9, 2, 4, 4 }))
  end)

  it("refuses to read what a change in place may or may not have reached", function()
    fails_with("may share memory", compiled, {
      "y = torch.reshape(torch.t(torch.view(x, [2, 2])), [4])", "_0 = torch.zero_(y)", "return x",
    })
  end)

  it("names an operator or an argument that it lacks, unless that never runs", function()
    fails_with("aten::lgamma is not supported", compiled, { "return torch.lgamma(x)" })
    fails_with("colour=int", compiled, { "return torch.relu(x, colour=1)" })
    compiled({ "if False:", "  x = torch.lgamma(x)", "else:", "  pass", "return x" })
  end)

  it("reads the operators that only old files have", function()
    local model = compiled({ "n = (ops.prim.shape(x))[0]",
      "first = ops.prim.ImplicitTensorToNum(torch.select(x, 0, 0))",
      "return torch.full([n], first)" })
    assert.are.same({ 5, 5, 5, 5 }, model(nd.array({ 5, 6, 7, 8 })):totable())
  end)

  it("takes the user's operators", function()
    local model = compiled({ "return ops.acme.scale(x, 3)" },
      { operators = { ["acme::scale"] = function(x, by) return x * by end } })
    assert.are.same({ 3, 3, 3, 3 }, model(nd.full({ 4 }, 1)):totable())
  end)

  it("serves relay.frontend and tvm.import", function()
    local module, params =
      relay.frontend.from_pytorch(fixture("layers.trace"), { shapes = { input = { 1, 2, 4, 4 } } })
    assert.are.equal("{ 5, 2, 3, 3 }", tostring(params["0.weight"].shape))
    local network, x = tvm.import(fixture("layers.export")), nd.random({ 1, 2, 4, 4 }, { seed = 1 })
    local doubled = tvm.compile(function(image)
      return network(image) * 2
    end, { inputs = { { shape = x.shape } } })
    assert.is_near(2 * relay.build(module, { params = params })(x):get(0, 1), doubled(x):get(0, 1),
      1e-5)
    fails_with("keeps 'self.total'", tvm.import(fixture("counter.export")), nd.zeros({ 3 }))
  end)

  it("says what a file is that holds no network", function()
    nd.save(folder .. "/weights.safetensors", { w = nd.zeros({ 1 }) })
    for path, text in pairs({
      [archives.FIXTURES .. "/state_dict.bin"] = "a state_dict or a checkpoint",
      [archives.FIXTURES .. "/old.ckpt"] = "the old format of torch.save",
      [archives.FIXTURES .. "/module.pt"] = "torch.nn.modules.linear.Linear",
      [folder .. "/weights.safetensors"] = "only weights",
    }) do
      fails_with(text, tvm.compile, path)
      fails_with("torch.export.save", tvm.compile, path)
    end
    fails_with("Caffe2", tvm.compile,
      written("\n\3net\18\12\n\1x\18\1y\34\4Relu", "predict_net.pb"))
  end)

  it("calls nothing that a pickle names", function()
    local touch = ("X%s"):format(("<s4"):pack("touch " .. folder .. "/called"))
    local pickle = "\x80\2c__torch__\nM\n)\x81}X\1\0\0\0acos\nsystem\n" .. touch .. "\x85Rsb."
    fails_with("its pickle names os.system", tvm.compile,
      written(archives.script("x: Tensor", { "return x" }, pickle)), { shapes = { x = {} } })
    assert.is_nil(io.open(folder .. "/called"))
  end)

  it("refuses a file, or any file within it, that is cut short", function()
    for name,
      shapes in pairs({ ["layers.export"] = {}, ["layers.trace"] = { input = { 1, 2, 4, 4 } } }) do
      local content, entries = files.read(fixture(name)), archives.entries(name)
      for length = 0, #content - 1, 97 do
        fails_with("cannot read '", tvm.compile, written(content:sub(1, length)))
      end
      for path, bytes in pairs(entries) do
        if path:find("/data%.pkl$") or path:find("%.json$") and #bytes > 20
          or path:find("/weight_0$") or path:find("/data/0$") then
          entries[path] = bytes:sub(1, #bytes // 2)
          local ok, failure = pcall(relay.frontend.from_pytorch, written(archives.encode(entries)),
            { shapes = shapes })
          assert(not ok and (failure:find("truncated") or failure:find("ends too soon")
            or failure:find("not valid JSON")), path)
          entries[path] = bytes
        end
      end
    end
  end)

  it("stops code that recurs for ever", function()
    fails_with("nested too deeply", compiled, { "return (self).forward(x, )" })
  end)
end)
