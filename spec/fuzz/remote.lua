-- The targets for the two ends of the remote protocol. An input is a word, a space, and payloads
-- that each get a sound frame; after "raw" it is the bytes of the line as they are.

local Connection = require("tvm.remote.connection")
local files = require("tvm.runtime.files")
local frames = require("tvm.remote.frames")
local servers = require("spec.support.servers")
local tvm = require("tvm")
local wire = require("tvm.remote.wire")

local SEPARATOR, PAIR = "|~|", tvm.nd.array({ 1, 2 })

local function framed(payloads, magic, kind)
  local pieces = {}
  for payload in (payloads .. SEPARATOR):gmatch("(.-)" .. SEPARATOR) do
    pieces[#pieces + 1] = frames.header(magic, frames.KIND[kind], #pieces + 1, payload) .. payload
  end
  return table.concat(pieces)
end

local function joined(word, values)
  return word .. " " .. table.concat(require("tvm.runtime.lists").map(values,
    function(value) return wire.encode(value) end), SEPARATOR)
end

-- The server ------------------------------------------------------------------------------------

local function handle(number)
  return setmetatable({ held = { number_for = function() return number end } }, {})
end

local preamble

---Requests that leave a model with state as handle 0, a kernel as 1, and a tensor as 2.
local function load_things(path)
  local inputs = { { name = "x", shape = { "n" } }, { name = "sum", shape = { "n" } } }
  local A, factor = tvm.te.placeholder({ 2 }), tvm.te.var("factor", { dtype = "float32" })
  local requests = {}
  for _, compiled in ipairs({
    tvm.compile(function(x, sum) return { y = x * sum, next = x + sum } end,
      { inputs = inputs, state = { sum = "next" } }),
    tvm.build({ A, factor, tvm.te.compute({ 2 }, function(i) return A(i) * factor end) }),
  }) do
    compiled:export(path, { target = "llvm" })
    local module = require("spec.support.module_bytes").bare(files.read(path))
    requests[#requests + 1] = servers.request(1, "load", module, "")
  end
  return table.concat(requests) .. servers.request(1, "keep", PAIR)
end

local server = {}

function server.read(input, context)
  local serve = require("fuzzed_servers")
  local word, rest = input:match("^(%l+) (.*)")
  if word == "raw" then return serve("model", rest) end
  -- A client may well ask for hours of repeats.
  if not word or rest:find("repeat.*i.[^\0]") or rest:find("repeat.*i..\0?\0?[^\0]") then return end
  local requests = framed(rest, frames.REQUEST_MAGIC, "request")
  if word ~= "hosted" then return serve(word, requests) end
  preamble = preamble or load_things(context.file("so", ""))
  return serve(word, preamble .. requests)
end

function server.seeds(add)
  local model, kernel, tensor = handle(0), handle(1), handle(2)
  for _, word in ipairs({ "hosted", "model", "kernel" }) do
    local of_kernel = { PAIR, 2.5, word == "hosted" and tensor or PAIR:copy() }
    local of_model = word == "hosted" and { PAIR } or { PAIR, 2 }
    for _, request in ipairs({
      { "hello" }, { "linked" }, { "set_threads", 1 }, { "load", "code", "weights" },
      { "find_function", "runtime.random_key" }, { "keep", PAIR }, { "fetch", tensor },
      { "release", { 1 } }, { "call", model, of_model }, { "call", kernel, of_kernel },
      { "call", kernel, { PAIR, { key = true }, PAIR } }, { "time", model, of_model, 0.5 },
      { "time", kernel, of_kernel, 0.5 }, { "repeat", kernel, of_kernel, 2 }, { "reset", model },
      { "profile", model, of_model, 0.5 }, { "seed", model, 1 }, { "get_state", model },
      { "set_state", model, ("s"):rep(16) },
    }) do
      add(joined(word, { request, { "call", model, of_model } }))
    end
  end
  add("raw " .. frames.PROBE .. servers.request(1, "hello") .. servers.request(2, "linked"))
end

-- The client ------------------------------------------------------------------------------------

---A child that prints these bytes, a few at a time, and ends.
local function pretending(bytes)
  local position = 1
  local function nothing() end
  return {
    try_write = nothing, kill = nothing, wait = nothing, close_input = nothing,
    read_some = function()
      position = position + 61
      if position - 61 > #bytes then return nil, "closed" end
      return bytes:sub(position - 61, position - 1)
    end,
  }
end

local function use(loaded)
  if not loaded.inputs then return tostring(loaded), loaded(PAIR), tostring(loaded:time(PAIR)) end
  return tostring(loaded), loaded:run({ x = PAIR }, {}), tostring(loaded:time({ x = PAIR })),
    tostring(loaded:profile({ x = PAIR })), loaded:get_state()
end

local client = {}

function client.read(input, context)
  local word, rest = input:match("^(%l+) (.*)")
  if not word then return end
  local line = word == "raw" and rest
    or servers.reply("started", 0) .. framed(rest, frames.REPLY_MAGIC, "result")
  local ok, message = pcall(function()
    local device <close> = tvm.remote.greet(Connection.open(pretending(line), 1000, function() end))
    return use(device:load(not device.is_bare and context.file("so", "") or nil))
  end)
  -- A message that quotes the device may look like one of Lua's own.
  local is_quoting = not ok and message:find("^%S*fuzz/remote.lua:%d+: ")
    and not message:find("reply is malformed")
  if not (ok or is_quoting) then error(message, 0) end
end

function client.seeds(add)
  local board = { target = "cortex-m4", threads = 1, is_bare = true }
  local hosted = { architecture = "aarch64", system = "linux", processor_id = 0x410fd083,
    threads = 4, l1_bytes = 1, l2_bytes = 0, features = { dotprod = true, sve = false } }
  local params = { { name = "x", dtype = "float32", shape = { 2 } },
    { name = "y", dtype = "float32", shape = { "n" } } }
  local model = { handle = 0, kind = "model", name = "m", params = params, inputs = { 0 },
    outputs = { 1 }, state = { 0 }, step_names = { "a", "b" }, scales = { y = { 0.5, 1 } } }
  local kernel = { handle = 0, kind = "kernel", name = "k", params = params,
    results = { count = 1, list = { { value = 1, when = 1 } } } }
  local runs = tvm.nd.array({ { 1, -1 }, { 2, -1 } }, { dtype = "float64" })
  for _, machine in ipairs({ board, hosted }) do
    add(joined("framed", { machine, model, { PAIR }, { {}, { 0.5 } }, runs, "state" }))
    add(joined("framed", { machine, kernel, { 1, PAIR }, { { 1, PAIR }, { 0.5, 0.25 } } }))
  end
  add("raw Welcome\n" .. servers.GREETING .. "noise" .. servers.reply("failure", 2, "no"))
end

return { server = server, client = client }
