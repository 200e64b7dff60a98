-- Models that cannot run are refused with their cause, through Lua, C and the command line.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local mistakes = require("spec.support.mistaken_models")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local CAPS = "ulimit -t 1; ulimit -v 2000000; "

require("spec.support.open_plugin")("spec/reliability/careless_host.c")
local function host(name) return tvm.get_global_func("careless_host." .. name) end

describe("a mistaken model", function()
  local sandbox

  lazy_setup(function() sandbox = Sandbox.new() end)
  lazy_teardown(function() sandbox:remove() end)

  local function compile_and_run(path)
    local model = tvm.compile(path)
    return model(tvm.nd.empty(model.inputs[1].shape))
  end

  for _, mistake in ipairs(mistakes) do
    -- Without a cap, a system that overcommits would grant the memory.
    if mistake.cause ~= "memory" then
      it("is refused for " .. mistake.name, function()
        sandbox:write("model.onnx", mistake.content)
        fails(mistake.cause, compile_and_run, sandbox:path("model.onnx"))
      end)
    end

    it("is refused in 1 s of processor time and 2 GB, for " .. mistake.name .. " #heavy", function()
      sandbox:write("model.onnx", mistake.content)
      local output, status = shell.try(CAPS .. "cd %s && tvm run model.onnx", sandbox.folder)
      assert.matches(mistake.cause, output, 1, true)
      assert.are.equal(1, status)
    end)
  end

  it("is refused as an export, from Lua and from C", function()
    for _, mistake in ipairs(mistakes) do
      sandbox:write("model.so", mistake.content)
      fails("model.so", tvm.runtime.load, sandbox:path("model.so"))
      fails("model.so", host("load"), sandbox:path("model.so"))
    end
  end)
end)

it("tells a C host what is wrong with its call", function()
  local sandbox = Sandbox.new()
  finally(function() sandbox:remove() end)
  tvm.compile(function(index) return tvm.relay.take(tvm.nd.array({ 5, 6, 7 }), index) end,
    { inputs = { { name = "index", shape = { 1 }, dtype = "int64" } } })
    :export(sandbox:path("take.so"), { target = "llvm" })
  local function run(...) return host("run")(sandbox:path("take.so"), ...) end
  local function index(value) return tvm.nd.array(value, { dtype = "int64" }) end
  local output = tvm.nd.zeros({ 1 })
  fails("777", run, index({ 777 }), output)
  fails("float64", run, tvm.nd.zeros({ 1 }, { dtype = "float64" }), output)
  fails("'index'", run, index({ { 1 } }), output)
  fails("output", run, index({ 1 }), tvm.nd.zeros({ 2 }))
  fails("input 'index' is NULL", run, nil, output)
  fails("is NULL", run, index({ 1 }), nil)
  assert.is_true(host("survives_null")())
  run(index({ 1 }), output)
  assert.are.same({ 6 }, output:totable())
end)

describe("a file that is cut short", function()
  local sandbox

  lazy_setup(function() sandbox = Sandbox.new() end)
  lazy_teardown(function() sandbox:remove() end)

  local function check_each_length(name, read, spare_bytes)
    local path = sandbox:path(name)
    local content = require("tvm.runtime.files").read(path)
    read(path)
    for length = 0, #content - 1 - (spare_bytes or 0) do
      shell.write(path, content:sub(1, length))
      fails(name, read, path)
    end
  end

  it("is refused by name, if it is a model", function()
    sandbox:write_model("model.onnx", { inputs = { { "x", { 2 } } }, outputs = { "y" },
      initializers = { w = { 1, 2 } }, nodes = { { "Add", { "x", "w" }, "y" } } })
    check_each_length("model.onnx", tvm.compile)
  end)

  -- The checksum of a PNG's closing chunk covers no pixel.
  local CLOSING_BYTES = { png = 4 }

  for _, extension in ipairs({ "npy", "npz", "safetensors", "pb", "png", "jpg", "wav" }) do
    it("is refused by name, if it is a ." .. extension, function()
      local value, options = tvm.nd.random({ 4, 3 }, { seed = 1 }), nil
      if extension == "png" or extension == "jpg" then
        value = tvm.nd.random({ 8, 8, 3 }, { dtype = "uint8", seed = 1 })
      end
      if extension == "npz" or extension == "safetensors" then value = { x = value } end
      if extension == "wav" then options = { rate = 8000 } end
      tvm.nd.save(sandbox:path("cut." .. extension), value, options)
      check_each_length("cut." .. extension, tvm.nd.load, CLOSING_BYTES[extension])
    end)
  end
end)
