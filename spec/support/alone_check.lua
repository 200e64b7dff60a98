-- What a shipped game does with the runtime alone, in Lua that LuaJIT reads too. It runs in a
-- folder that holds the exports of spec/packaging/alone_spec.lua.   LUA alone_check.lua EXTENSION

local runtime = require("tvm.runtime")
_G.require, _G.package, _G.debug = nil, nil, nil -- as in a game's sandbox
local nd, extension = runtime.nd, arg[1]

local function fails(text, ...)
  local succeeded, message = pcall(...)
  assert(not succeeded and message:find(text, 1, true), message)
end

runtime.set_threads(2)

local rows = nd.array({ { 1, 2 }, { 3, 4.5 } })
assert(tostring(rows.shape) == "{ 2, 2 }" and tostring(rows):find("4.5", 1, true))
assert(rows:slice(1, 1, 2):astype("int64"):get(1, 0) == 4)
assert(1 / nd.array({ 1 / -math.huge }):item() == -math.huge)
nd.save("rows.npy", nd.zeros({ 1 }))
nd.save("rows.npy", rows)
assert(nd.load("rows.npy"):tobytes() == rows:tobytes())
fails("alone_check.lua:", function() nd.zeros({ 1.5 }) end)
fails("in the full package", nd.load, "photo.png")
fails("absent", runtime.load, "absent." .. extension)

local function check_total(model)
  local inputs = { x = nd.full({ 64, 300 }, 1):slice(1, 0, 256) }
  local out = model:new_outputs(inputs)
  collectgarbage("stop")
  model:run(inputs, out)
  local before = collectgarbage("count")
  for _ = 1, 9 do model:run(inputs, out) end
  assert(collectgarbage("count") == before, "a run made garbage")
  collectgarbage("restart")
  local as_table, as_bytes = model:get_state(), model:get_state("bytes")
  assert(model:start(inputs, out):wait().y:get(63, 255) == 11)
  local job = model:steps(inputs, out)
  repeat until job:advance(0)
  assert(out.y:get(63, 255) == 12)
  for _, saved in ipairs({ as_table, as_bytes }) do
    model:set_state(saved)
    assert(model(inputs.x):get(0, 0) == 11)
  end
  fails("did you mean 'x'?", model.run, model, { xx = inputs.x })
  fails("needs the compiler", model.export, model, "again.so")
  assert(model:profile(inputs).total > 0 and tostring(model):find("x: float32", 1, true))
  model:start(inputs, out)
end

check_total(runtime.load("table." .. extension))
local file = assert(io.open("vm." .. extension, "rb"))
check_total(runtime.load_bytes(file:read("*a")))
file:close()

-- An error in a callback crosses the runtime's own frames as a status.
runtime.register_func("game.fail", function() error("on purpose") end)
fails("on purpose", runtime.load("calling." .. extension), nd.zeros({ 1 }), nd.zeros({ 1 }))

-- After a draw, the seed has more bits than a double.
local noise = runtime.load("noise." .. extension)
noise()
local saved, drawn = noise:get_state(), noise():tobytes()
noise:set_state(saved)
assert(noise():tobytes() == drawn and noise():tobytes() ~= drawn)

local reverse, items = runtime.load("program." .. extension), { tag = "Nil" }
for number = 1, 1000 do
  items = { tag = "Cons", { number, { tag = "Some", { number, 0.5 } } }, items }
end
local first = reverse(items)[1]
assert(first[1]:item() == 1 and first[2].tag == "Some" and first[2][1]:get(1) == 0.5)
fails("int32 cannot hold 1.5", reverse, { tag = "Cons", { 1.5, { tag = "None" } }, items })

local scaled = nd.zeros({ 2, 1 })
runtime.load("scale." .. extension)(rows:slice(1, 1, 2), 2, scaled)
assert(scaled:get(1, 0) == 9)

local digits = runtime.load("digits." .. extension)
local actual = digits(nd.load("pixels.npy")):reshape({ -1 }):totable()
for i, expected in ipairs(nd.load("probabilities.npy"):reshape({ -1 }):totable()) do
  assert(math.abs(actual[i] - expected) < 1e-5)
end

print("all is well in " .. _VERSION)
