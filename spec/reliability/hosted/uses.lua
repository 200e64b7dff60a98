-- Things that a shipped game does, by name. Each raises unless its results are right.

local runtime = require("tvm.runtime")

local nd = runtime.nd

local uses = {}

local function expect(expected, actual)
  if actual ~= expected then error(("WRONG: %s for %s"):format(actual, expected)) end
end

-- The model gives the sum of its inputs so far.
local function add_up(model)
  local inputs = { x = nd.full({ 3, 300 }, 2):slice(1, 0, 256) }
  expect(2, model(inputs.x):get(2, 255))
  local out = model:new_outputs(inputs)
  expect(4, model:run(inputs, out).y:get(2, 255))
  local clone = model:clone()
  clone:set_state(model:get_state())
  expect(6, clone:start(inputs, out):wait().y:get(2, 255))
  expect(6, model:steps(inputs):wait().y:get(2, 255))
  model:reset()
  expect(1, model(nd.full({ 40, 256 }, 1)):get(39, 0))
end

function uses.table() add_up(runtime.load("table.so")) end

function uses.vm() add_up(runtime.load("vm.so")) end

function uses.weights()
  local model = runtime.load("apart.so")
  model:load_weights("apart.weights")
  expect(5, model(nd.full({ 1, 256 }, 5)):get(0, 9))
end

local function integer(number) return nd.full({}, number, { dtype = "int32" }) end

function uses.program()
  local model = runtime.load("program.so")
  expect(210, model(integer(20)):item())
  expect(6, model:start({ n = integer(3) }):wait()[model.outputs[1].name]:item())
end

function uses.sequence()
  local y = runtime.load("sequence.so")(nd.array({ { 1, 2 }, { 3, 4 }, { 5, 6 } }))
  expect(6, y.shape[1])
  expect(4, y:totable()[5][2])
end

function uses.sized()
  local model, x = runtime.load("where.so"), nd.array({ 0, 1, 0, 1 })
  expect(3, model(x):get(1, 0))
  local out = model:new_outputs({ x = x })
  expect(2, model:run({ x = x }, out).output1:get(1, 0))
end

function uses.kernel()
  runtime.register_func("spec.triple", function(x) return 3 * x end, { override = true })
  local tripled = nd.empty({ 2, 4 })
  runtime.load("kernel.so")(nd.full({ 2, 6 }, 2):slice(1, 0, 4), tripled)
  expect(6, tripled:get(1, 3))
end

-- A model that outlives a failure. A run that fails must leave its state alone.
local function keeper(path)
  local kept
  return function()
    kept = kept or runtime.load(path)
    local model = kept:clone()
    local x = nd.full({ 2, 256 }, 1)
    model(x)
    local inputs, out = { x = x }, { y = nd.empty({ 2, 256 }) }
    if not pcall(model.run, model, inputs, out) then model:run(inputs, out) end
    expect(2, out.y:get(0, 0))
  end
end

uses.table_again, uses.vm_again = keeper("table.so"), keeper("vm.so")

for _, extension in ipairs({ "npy", "npz", "safetensors", "png", "jpg" }) do
  uses[extension] = function()
    local path, image = "tensor." .. extension, nd.full({ 8, 8, 3 }, 128, { dtype = "uint8" })
    local is_named = extension == "npz" or extension == "safetensors"
    nd.save(path, is_named and { image = image } or image)
    local loaded = nd.load(path)
    expect(128, (is_named and loaded.image or loaded):get(7, 7, 2))
  end
end

-- ---- And things that need the compiler ----

function uses.target()
  local target = require("tvm.target").create({ kind = "llvm", mtriple = "aarch64-linux-gnu" })
  expect(16, target.vector_bytes)
end

function uses.compile_kernel(factor)
  local tvm, te = require("tvm"), require("tvm.te")
  factor = factor or 2
  local A, k = te.placeholder({ te.var("n"), 20 }), te.reduce_axis({ 0, 20 })
  local B = te.compute({ A.shape[1] }, function(i)
    return te.sum(A(i, k) * factor, { axis = k })
  end)
  local b = nd.empty({ 3 })
  tvm.build({ A, B })(nd.full({ 3, 20 }, 1), b)
  expect(20 * factor, b:get(2))
end

function uses.compile_script(factor)
  local x = nd.full({ 9 }, 1)
  require("tvm").script("function(x) for i in parallel(#x) do x[i] = x[i] * K end end",
    { env = { K = factor or 2 } })(x)
  expect(factor or 2, x:get(8))
end

function uses.compile_model(factor)
  local relay = require("tvm.relay")
  factor = factor or 2
  local model = require("tvm").compile(function(x)
    return relay.nn.relu(relay.nn.dense(x, relay.const(nd.full({ 4, 8 }, factor)))) + 1
  end, { inputs = { { name = "x", shape = { 2, 8 } } } })
  expect(8 * factor + 1, model(nd.full({ 2, 8 }, 1)):get(1, 3))
  return model
end

function uses.compile_file()
  expect(4, require("tvm").compile("sequence.onnx")(nd.zeros({ 2, 2 })).shape[1])
end

-- The other formats, from `host:write_models()`. Each comes with its framework's first output.
-- The shape is fixed, since open sizes fill a cache, which would look like a leak.
for name, model in pairs(require("spec.reliability.hosted.models")) do
  uses[name] = function()
    local folder = model.path:match("^.*/")
    local x = nd.load(folder .. "run0_input0.npy")
    local shapes = { [model.input] = { table.unpack(x.shape) } }
    local result = require("tvm").compile(model.path, { shapes = shapes })(x)
    local expected = nd.load(folder .. "run0_output0.npy")
    local function last(tensor) return tensor:reshape({ tensor.size }):get(tensor.size - 1) end
    expect(true, math.abs(last(result) - last(expected)) < 1e-4)
  end
end

function uses.export()
  local path = ("exported%d.so"):format(host.number)
  uses.compile_model():export(path)
  expect(17, runtime.load(path)(nd.full({ 2, 8 }, 1)):get(1, 3))
end

return uses
