local Perceptron = require("spec.support.perceptron")
local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local sandbox

-- Runs Lua in a new process. `say` prints whether the model was compiled there, and its result.
local PRELUDE = [[
local tvm = require("tvm")
local function say(model, ...)
  local how = package.loaded["tvm.compile"] and "compiled " or "cached "
  local x = tvm.nd.array({ { 1, -2, 3, 0, 1 } })
  io.write(how, (select("#", ...) > 0 and model(...) or model(x)):item(), ";")
end
]]

local function command_for(code, environment)
  sandbox:write("script.lua", PRELUDE .. (code or 'say(tvm.compile("it.onnx"))'))
  return ("cd %s && TVM_CACHE_MB= TVM_CACHE_DIR=cache/deep %s lua5.4 script.lua")
    :format(shell.quote(sandbox.folder), environment or ""):gsub("%%", "%%%%")
end

local function run(code, environment) return shell.run((command_for(code, environment))) end

local function entries()
  local paths = {}
  for path in shell.try("ls -d %s/cache/deep/*/* 2>/dev/null", sandbox.folder):gmatch("[^\n]+") do
    paths[#paths + 1] = path
  end
  return paths
end

local function answer(how, seed)
  return ("%s %s;"):format(how, Perceptron.new(seed):apply(Perceptron.ROWS)[1][1])
end

local function write_network(seed) sandbox:write_model("it.onnx", Perceptron.new(seed):model()) end

local function write_external(location)
  sandbox:write_model("it.onnx", {
    inputs = { { "x", { 1, 5 } } },
    initializers = { w = { shape = { 5, 1 }, external = { location = location } } },
    nodes = { { "MatMul", { "x", "w" }, "y" } },
    outputs = { "y" },
  })
  shell.run("sleep 0.1") -- a file that is as new as the compile may have changed during it
end

setup(function() shell.run("sleep 1") end) -- nothing is stored in the second of a build

before_each(function()
  sandbox = Sandbox.new()
  write_network(1)
end)

after_each(function() sandbox:remove() end)

describe("the disk cache", function()
  it("serves a later process without LLVM, from a private folder", function()
    assert.are.equal(answer("compiled", 1), run())
    assert.are.equal(answer("cached", 1) .. "nil", run([[
      say(tvm.compile("it.onnx"))
      io.write(tostring(io.open("/proc/self/maps"):read("a"):find("LLVM")))]]))
    assert.are.equal("rwx------", lfs.attributes(entries()[1]:match("^(.*)/"), "permissions"))

    assert.are.equal(answer("cached", 1) .. answer("compiled", 1) .. "true true", run([[
      local model = tvm.compile("it.onnx"):clone()
      say(model)
      local profile = model:profile({ x = tvm.nd.zeros({ 1, 5 }) })
      require("lfs").chdir("cache")
      model:export("it.so", { target = "llvm" })
      say(tvm.runtime.load("it.so"))
      io.write(tostring(#profile > 0), " ", tostring(model:get_source():find("define") ~= nil))]]))
  end)

  it("gives source and exports once the model's files and the entry have gone", function()
    shell.run("mkdir %s", sandbox:path("data"))
    sandbox:write("data/w.bin", ("<fffff"):pack(1, 1, 1, 1, 1))
    write_external("data/w.bin")
    run()
    assert.are.equal("cached 3;compiled 3;true", run([[
      local model = tvm.compile("it.onnx")
      say(model)
      io.open("data/w.bin", "w"):close()
      assert(os.execute("rm -r it.onnx cache"))
      model:export("it.so", { target = "llvm" })
      say(tvm.runtime.load("it.so"))
      io.write(tostring(model:get_source():find("define") ~= nil))]], "TMPDIR=data"))
    assert.are.equal("w.bin\n", shell.run("ls %s", sandbox:path("data")))
  end)

  it("keeps each version of a model that compiles on first use", function()
    sandbox:write_model("it.onnx", {
      inputs = { { "x", { 1, 5 } }, { "axes", { 1 }, "int64" } },
      nodes = { { "ReduceSum", { "x", "axes" }, "y", { keepdims = 0 } } },
      outputs = { "y" },
    })
    local code = [[
      local model, build, builds = tvm.compile("it.onnx"), tvm.relay.build, 0
      function tvm.relay.build(...) builds = builds + 1 return build(...) end
      for axis = 0, 1 do
        local axes = tvm.nd.array({ axis }, { dtype = "int64" })
        io.write(table.concat(model(tvm.nd.full({ 1, 5 }, 2), axes):totable(), " "), ";")
      end
      io.write(builds, " ", tostring(model:get_source():find("define") ~= nil))]]
    assert.are.equal("2.0 2.0 2.0 2.0 2.0;10.0;2 true", run(code))
    assert.are.equal("2.0 2.0 2.0 2.0 2.0;10.0;0 true", run(code))
  end)

  it("follows the file's content, and compiles again if an entry is damaged", function()
    run()
    local time = lfs.attributes(sandbox:path("it.onnx"), "modification")
    local entry = entries()[1]
    write_network(2)
    lfs.touch(sandbox:path("it.onnx"), time, time)
    assert.are.equal(answer("compiled", 2), run())
    write_network(1)
    local bytes = files.read(entry)
    files.write(entry, bytes:sub(1, 200) .. "????" .. bytes:sub(205))
    assert.are.equal(answer("compiled", 1), run())
    assert.are.equal(answer("cached", 1), run())
  end)

  it("follows external data", function()
    sandbox:write("w.bin", ("<fffff"):pack(1, 1, 1, 1, 1))
    write_external("w.bin")
    assert.are.same({ "compiled 3;", "cached 3;" }, { run(), run() })
    sandbox:write("w.bin", ("<fffff"):pack(2, 1, 1, 1, 1))
    assert.are.equal("compiled 4;", run())
  end)

  it("follows the options, and is passed by where a user's code takes part", function()
    run([[
      local rows = tvm.nd.array({ { 1, -2, 3, 0, 1 } })
      tvm.compile("it.onnx")
      tvm.compile("it.onnx", { progress = function() end })
      for _ = 1, 2 do
        tvm.compile("it.onnx", { constants = { x = rows } })
        rows:set(0, 0, 5)
      end
      tvm.compile("it.onnx", { operators = { Unused = print } })
      tvm.transform.PassContext({ opt_level = 0 }):run(tvm.compile, "it.onnx")]])
    assert.are.equal(3, #entries())
    assert.matches("unknown option 'shape'",
      (shell.try((command_for('tvm.compile("it.onnx", { shape = {} })')))), 1, true)
    assert.matches("false$", run([[
      tvm.register_func("onnx.read_model", function() error("mine") end)
      io.write(tostring((pcall(tvm.compile, "it.onnx"))))]]))
  end)

  it("follows the compiler's sources #heavy", function()
    shell.run("cp -r lua %s && sleep 1", sandbox.folder)
    local copy = "LUA_PATH_5_4='lua/?.lua;lua/?/init.lua;;'"
    assert.are.same({ answer("compiled", 1), answer("cached", 1) },
      { run(nil, copy), run(nil, copy) })
    shell.run("echo >>%s/lua/tvm/frontend/keras/init.lua", sandbox.folder)
    assert.are.equal(answer("cached", 1), run(nil, copy))
    shell.run("echo >>%s/lua/tvm/relay/init.lua && sleep 1", sandbox.folder)
    assert.are.same({ answer("compiled", 1), answer("cached", 1) },
      { run(nil, copy), run(nil, copy) })
    shell.run("echo >>%s/lua/tvm/frontend/onnx/operators/layers.lua", sandbox.folder)
    assert.are.equal(answer("compiled", 1), run(nil, copy))
  end)

  it("serves a model with nothing of the compiler or of any importer", function()
    run()
    local loaded = run([[tvm.compile("it.onnx")
      for name in pairs(package.loaded) do print(name) end]])
    for name in loaded:gmatch("tvm%.(%S+)") do
      assert(name:find("^cache") or name:find("^runtime") or ({ native = true, system = true,
        origins = true, ["records.sources"] = true, ["frontend.main_file"] = true })[name], name)
    end
  end)

  it("keeps state, and the slower model for inputs that the first lacks #heavy", function()
    sandbox:write_model("it.onnx", {
      inputs = { { "a", { "n" } }, { "b", { "m" } }, { "sum", {} } },
      nodes = { { "Add", { "a", "b" }, "c" }, { "ReduceSum", { "c" }, "d", { keepdims = 0 } },
        { "Add", { "d", "sum" }, "next" }, { "Neg", { "next" }, "y" } },
      outputs = { "y", "next" },
    })
    local code = [[
      local model = tvm.compile("it.onnx", { state = { sum = "next" } })
      say(model, tvm.nd.array({ 1, 2 }), tvm.nd.array({ 3, 4 }))
      say(model, tvm.nd.array({ 1, 2 }), tvm.nd.array({ 3 }))]]
    assert.are.equal("compiled -10;compiled -19;", run(code))
    assert.are.equal("cached -10;cached -19;", run(code))
  end)

  it("stays within its limit, and serves processes that fill it at once #heavy", function()
    local command = command_for()
    assert.are.equal(answer("compiled", 1):rep(2),
      (shell.run(("(%s) & (%s); wait"):format(command, command)):gsub("cached", "compiled")))
    local oldest = entries()[1]
    lfs.touch(oldest, 1, 1)
    write_network(2)
    run(nil, "TVM_CACHE_MB=" .. 1.5 * lfs.attributes(oldest, "size") / 2 ^ 20)
    assert.are.equal(1, #entries())
    assert.are.equal(answer("cached", 2), run())
  end)

  it("does no harm where it is off, shared, unwritable or has no linker #heavy", function()
    assert.are.equal(answer("compiled", 1), run(nil, "TVM_CACHE_MB=0"))
    assert.are.equal(answer("compiled", 1), run(nil, "TVM_CACHE_DIR=it.onnx/cache"))
    local lua = shell.run("command -v lua5.4"):gsub("\n", "")
    shell.write_script(sandbox:path("bin/lua5.4"), ('exec %s "$@"'):format(lua))
    assert.are.equal(answer("compiled", 1), run(nil, "PATH=bin"))
    assert.are.same({}, entries())
    run()
    shell.run("chmod go+w %s", (entries()[1]:match("^(.*)/")))
    assert.are.equal(answer("compiled", 1), run())
    assert.matches("TVM_CACHE_MB must be", (shell.try((command_for(nil, "TVM_CACHE_MB=lots")))))
  end)
end)
