-- What is fuzzed. A new reader is one entry here:
--
--   read(input, context)  gives the input to the reader, which may raise any clear error.
--                         `context.file(extension, bytes)` is the path of a file with those bytes.
--                         Add here the checksum or the container that would hide the parser.
--   seeds(add, scratch)   calls `add` with small sound inputs; `scratch` is a folder.
--   mutate(input)         optional: one of mutations.lua, used beside libFuzzer's own.
--   longest               optional: the most bytes of an input, if 8,192 are too few.
--
-- `make fuzz TARGETS=name SECONDS=60` tries it; `run` says where the findings go.

local frameworks = require("spec.fuzz.tensorflow")
local modules = require("spec.fuzz.modules")
local mutations = require("spec.fuzz.mutations")
local remote = require("spec.fuzz.remote")
local seeds = require("spec.fuzz.seeds")
local tvm = require("tvm")

local ir, nd, relay = tvm.ir, tvm.nd, tvm.relay

local targets = {}

---Imports a model, and infers its types.
local function importer(extension, name)
  return function(input, context)
    return relay.transform.InferType()((relay.frontend[name](context.file(extension, input))))
  end
end

---For a target of several readers, whose inputs are a reader's name, a space and the rest.
local function by_first_word(readers)
  return function(input, context)
    local name, rest = input:match("^(%l+) (.*)")
    return readers[name] and readers[name](rest, context)
  end
end

local function tensor_file(extension)
  return function(input, context) return nd.load(context.file(extension, input)) end
end

targets.onnx = {
  read = importer("onnx", "from_onnx"), seeds = seeds.onnx, mutate = mutations.protobuf,
}

targets.tflite = {
  read = importer("tflite", "from_tflite"), seeds = seeds.tflite, mutate = mutations.words,
}

targets.keras = { read = frameworks.read_description, seeds = frameworks.descriptions,
  mutate = frameworks.mutate_description, longest = 1 << 16 }

targets.hdf5 = {
  read = importer("h5", "from_keras"), seeds = frameworks.hdf5_files, longest = 1 << 15,
}

targets.tensorflow = {
  read = importer("pb", "from_tensorflow"), seeds = frameworks.graphs, mutate = mutations.protobuf,
  longest = 1 << 15,
}

targets.saved_model = {
  read = frameworks.read_saved_model, seeds = frameworks.saved_models, mutate = mutations.protobuf,
  longest = 1 << 16,
}

targets.pytorch = require("spec.fuzz.pytorch")
for name, target in pairs(require("spec.fuzz.other_formats")) do targets[name] = target end

targets.module = { read = modules.read, seeds = seeds.module }

targets.server, targets.client = remote.server, remote.client

---As ONNX's ImageDecoder does.
local function decode_image(bytes)
  local plugin, sides = require("tvm.plugin"), nd.zeros({ 2 }, { dtype = "int64" })
  local file = nd.frombytes(bytes, { #bytes }, { dtype = "uint8" })
  plugin["image.measure"](file, sides)
  local height, width = sides:get(0), sides:get(1)
  if height * width > 1 << 16 then return end
  plugin["image.decode_into"](file, nd.empty({ height, width, 3 }, { dtype = "uint8" }))
end

targets.tensors = {
  seeds = seeds.tensors,
  read = by_first_word({
    npy = tensor_file("npy"), npz = tensor_file("npz"), pb = tensor_file("pb"),
    safetensors = tensor_file("safetensors"), wav = tensor_file("wav"), png = tensor_file("png"),
    jpg = tensor_file("jpg"), image = decode_image,
    header = function(text, context)
      return nd.load(context.file("safetensors", ("<s8"):pack(text) .. ("\0"):rep(24)))
    end,
  }),
}

targets.json = {
  seeds = seeds.json,
  mutate = mutations.text,
  read = function(input)
    local root = ir.load_json(input)
    if ir.kind(root) == "Module" then relay.transform.InferType()(root) end
    if ir.kind(root) == "PrimFunc" then require("tvm.tir.pipeline").admit(root) end
    return tostring(root), ir.structural_equal(root, ir.load_json(ir.save_json(root)))
  end,
}

targets.relay = {
  seeds = seeds.relay,
  mutate = mutations.text,
  read = function(input) return relay.astext(relay.transform.InferType()(relay.parse(input))) end,
}

local function lower_script(text)
  local vector, indices = nd.zeros({ 4 }), nd.zeros({ 4 }, { dtype = "int64" })
  local script = tvm.script(text, { env = { K = 12, F = 0.1 } })
  local arguments = { vector, vector, nd.zeros({ 4, 3 }), indices, indices, 2, 0.5, true }
  return tostring(script:lower(table.unpack(arguments, 1, #script.func.parameters)))
end

local function parse_flags(text)
  local flags, words = require("tvm.cli.flags"), {}
  local parser = require("argparse")():add_help(false)
  function parser.error(_, message) error(message, 0) end
  flags.declare_model(parser)
  for word in text:gmatch("%S+") do words[#words + 1] = word end
  local args = parser:parse(words)
  -- These would run or read whatever file the input names.
  args.require, args.quantize = {}, nil
  return not text:find("/") and flags.options(args)
end

targets.text = {
  seeds = seeds.text,
  mutate = mutations.text,
  read = by_first_word({
    script = lower_script,
    loops = function(text) return require("tvm.tir.pipeline").admit(tvm.tir.parse(text)) end,
    layout = function(text) return tostring(tvm.tir.layout(text)) end,
    target = function(text) return tostring(tvm.target.create(text)) end,
    flags = parse_flags,
    url = require("tvm.fleet.url"),
    records = function(text, context)
      local path = context.file("jsonl", text)
      return tvm.autotvm.merge_records({ path }, path)
    end,
  }),
}

return targets
