-- Usage: lua5.4 written_forms.lua LOCALE FOLDER
--
-- Writes each kind of text that programs read, and the results of reading it back.

local locale, folder = ...
assert(os.setlocale(locale))

local files = require("tvm.runtime.files")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local results = {}

local function write(name, text)
  files.write(folder .. "/" .. name, text)
  return text
end

local function note(tensor) results[#results + 1] = tostring(tensor) end

local x = relay.var("ini_\231t\233", { shape = { 2 } })
local module = relay.module({ main = relay.func({ x },
  relay.nn.leaky_relu(x * 1.5 + relay.const(nd.array({ 0, 1.25e-9 })), { alpha = 0.1 })) })
local input, model = nd.array({ 0.25, -1 }), relay.build(module)
note(model(input))
note(relay.build(tvm.ir.load_json(write("model.json", tvm.ir.save_json(module))))(input))
write("MINI.RLY", relay.astext(module))
note(tvm.compile(folder .. "/MINI.RLY")(input))
note(assert(load(write("model.lua", relay.to_lua(module))))().main(input))
model:export(folder .. "/mini.c")
model:export(folder .. "/mini.wasm", { target = "wasm" })

local script = tvm.script("function(a) a[0] = a[0] * 1.5 + 2.5e-3 end")
script(input)
note(input)
write("loops.txt", tostring(tvm.tir.parse(tostring(script:lower(input)))))

for _, name in ipairs({ "tensors.SAFETENSORS", "tensors.NPZ" }) do
  nd.save(folder .. "/" .. name, { x = input })
  note(nd.load(folder .. "/" .. name).x)
  os.remove(folder .. "/" .. name)
end
write("results.txt", table.concat(results, "\n"))
