-- The first inputs of each target, from our own writers and the specs' generators.

local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local ir, nd, relay = tvm.ir, tvm.nd, tvm.relay

local LARGEST_CASE, LARGEST_CONSTANT = 1500, 100
local SCRIPT = "function(x, y) local s = 0 for i in parallel(#x) do s = s + x[i] end return s end"

local seeds = {}

local function support(name) return (require("spec.support." .. name)) end

local function random_program(seed)
  math.randomseed(seed)
  return (support("random_relay")(2))
end

local function lowered_script(seed)
  local text, arguments, env = support("random_script").new(seed)
  return pcall(function() return tvm.script(text, { env = env }):lower(table.unpack(arguments)) end)
end

---What makes a case's later inputs initializers when it is appended, so that axes are known.
local function later_inputs_of(folder)
  local tensors = {}
  for position = 1, math.huge do
    local path = ("%s/test_data_set_0/input_%d.pb"):format(folder, position)
    if not support("onnx_cases").exists(path) then break end
    local tensor = files.read(path)
    tensors[#tensors + 1] = #tensor <= LARGEST_CONSTANT and tensor or nil
  end
  return writer.field(7, writer.field(5, tensors))
end

function seeds.onnx(add)
  add(writer.model(support("perceptron").new(1, 2):model()))
  for _, mistake in ipairs(support("mistaken_models")) do add(mistake.content) end
  -- The suite's cases bring every operator.
  local root = support("onnx_nodes").fetch() or "/usr/share/libonnx-testdata/data/node"
  for _, name in ipairs(support("onnx_cases").list(root)) do
    local model = files.read(("%s/%s/model.onnx"):format(root, name))
    if #model <= LARGEST_CASE and not name:find("expanded") then
      add(model)
      add(model .. later_inputs_of(root .. "/" .. name))
    end
  end
end

function seeds.tflite(add)
  for _, group in ipairs({ "element", "layer", "shape" }) do
    support("tflite." .. group .. "_cases")
  end
  for _, case in ipairs(support("tflite.cases").all) do add((case.make())) end
end

function seeds.module(add, scratch)
  local function add_export(path)
    for _, input in ipairs({ require("spec.fuzz.modules").inputs_of(path) }) do add(input) end
  end
  local function export(built)
    built:export(scratch .. "/seed.so", { target = "llvm" })
    add_export(scratch .. "/seed.so")
  end
  add_export("spec/export/version1.tvm")
  export(tvm.script(SCRIPT):specialize(nd.zeros({ 2 }), 1))
  export(relay.build(relay.parse(random_program(1))))
  for seed = 1, 2 do export(relay.build(support("random_graph")(seed, 2, seed == 1))) end
end

function seeds.tensors(add, scratch)
  local function save(extension, value, given)
    nd.save(scratch .. "/seed." .. extension, value, given)
    add(extension .. " " .. files.read(scratch .. "/seed." .. extension))
  end
  for _, dtype in ipairs({ "float32", "int64", "bool", "float16" }) do
    local tensor = nd.full({ 2, 3 }, 1, { dtype = dtype })
    for _, extension in ipairs({ "npy", "pb" }) do save(extension, tensor) end
    for _, extension in ipairs({ "npz", "safetensors" }) do
      save(extension, { a = tensor, b = nd.zeros({}) })
    end
  end
  for channels = 1, 4 do
    local image = nd.full({ 3, 2, channels }, 7, { dtype = "uint8" })
    for _, extension in ipairs({ "png", "jpg" }) do
      save(extension, image)
      add("image " .. files.read(scratch .. "/seed." .. extension))
    end
    save("wav", nd.zeros({ 5, channels }), { rate = 8000 })
  end
  add("image P6 1 2 255 rgbrgb")
  add("image BM" .. ("<I4I4I4I4i4i4I2I2c24"):pack(58, 0, 54, 40, 1, 1, 1, 24, "") .. "bgr\0")
  add('header {"__metadata__":{"a":"b"},"x":{"dtype":"F32","shape":[2,3],"data_offsets":[0,24]}}')
  add("npy \x93NUMPY\2\0" .. ("<s4"):pack("{'descr':'>i2','fortran_order':True,'shape':(2,2)}")
    .. "aabbccdd")
end

function seeds.json(add)
  add(files.read("spec/ir/version1.json"))
  for seed = 1, 12 do
    add(ir.save_json(support("random_graph")(seed, 2, seed % 2 == 0)))
    add(ir.save_json(relay.transform.RemoveUnusedFunctions()(relay.parse(random_program(seed)))))
    local case = support("random_compute")()
    add(ir.save_json(case.outputs))
    add(ir.save_json(tvm.lower(tvm.te.create_schedule(case.outputs), case.args)))
  end
  add(ir.save_json(tvm.script(SCRIPT):lower(nd.zeros({ 2 }), 1)))
end

---The long strings of the specs that match `glob`.
local function quoted_in(glob, add)
  for text in support("shell").run("cat " .. glob):gmatch("%[%[(.-)%]%]") do add(text) end
end

function seeds.relay(add)
  add(files.read("examples/trees/network.rly"))
  quoted_in("spec/language/*_spec.lua", add)
  for seed = 1, 30 do add(relay.astext(support("random_graph")(seed, 3, seed % 2 == 0))) end
  for seed = 1, 3 do add(random_program(seed)) end
end

function seeds.text(add)
  quoted_in("spec/script/*_spec.lua", function(text) add("script " .. text) end)
  for seed = 1, 20 do
    add("script " .. support("random_script").new(seed))
    local is_valid, loops = lowered_script(seed)
    if is_valid then add("loops " .. tostring(loops)) end
  end
  add("loops " .. tostring(tvm.script(SCRIPT):lower(nd.zeros({ 2 }), 1)))
  for name, flags in pairs(require("tvm.presets")) do
    add("target " .. name .. " -l1-bytes=32768")
    add("target llvm " .. flags)
  end
  add("layout NCHW16c")
  add("url redis://user:p%40ss@[::1]:6379/2")
  add('records {"version":1,"workload":"a","processor":"b","threads":1,"time":2,"choices":{"k":4}}')
  add("flags m.onnx --shape x=1x3x2 --dim n=4 --state a=b --threads 2 --output-name y --exact")
  add("flags m.onnx --constant k=[[1,2],[3,4]] --constant b=true --constant r=0.5")
end

return seeds
