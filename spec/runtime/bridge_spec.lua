local fails = require("spec.support.fails")
local native = require("tvm.native")
local probe = require("spec.support.probe")
local tvm = require("tvm")
local nd = tvm.nd

local function collect()
  collectgarbage()
  collectgarbage()
end

describe("values crossing the bridge", function()
  it("keep their type and content", function()
    for _, value in ipairs({ true, false, 0, math.mininteger, 2.0, -1 / 0, "", "a\0b%s" }) do
      assert.are.equal(value, probe.echo(value))
      assert.are.equal(math.type(value), math.type(probe.echo(value)))
    end
    assert.is_nil(probe.echo(nil))
    local nested = { list = { 1, { 2.5, "x" }, {} }, map = { ["a\0b"] = false } }
    assert.are.same(nested, probe.echo(nested))
  end)

  it("give a dtype by its name", function()
    for _, name in ipairs({ "bool", "bfloat16", "uint64", "int8x16" }) do
      assert.are.equal(name, probe.dtype(name))
    end
    for _, name in ipairs({ "", "float", "int7", "int8x", "int8x0", "int8x65536", "float32 " }) do
      fails("unknown dtype", probe.dtype, name)
    end
  end)

  it("may be any number of arguments", function()
    local many = {}
    for i = 1, 300 do many[i] = i % 2 == 0 and i or tostring(i) end
    assert.are.same(many, probe.pack(table.unpack(many)))
    assert.are.same(many, probe.call(function(...) return { ... } end, table.unpack(many)))
  end)

  it("give lists that print, and count from 1", function()
    local list = probe.pack(2, { 3, 4 }, {})
    assert.are.equal("{ 2, { 3, 4 }, {} }", tostring(list))
    assert.is_nil(list[4])
    fails("count from 1", function() return list[0] end)
  end)

  it("are refused when C cannot hold them", function()
    local cycle = {}
    cycle[1] = { cycle, cycle }
    fails("argument 2: a table contains itself", probe.pack, "first", cycle)
    fails("without holes", probe.echo, { 1, nil, 3 })
    fails("without holes", probe.echo, { 1, name = 2 })
    fails("cannot pass a thread", probe.echo, { key = { coroutine.create(print) } })
    fails("cannot pass a userdata", probe.echo, io.stdout)
  end)

  it("are released in constant stack, however deep", function()
    fails("nested more than", probe.nest, "core", 300000)
  end)

  it("order a map's keys by content, and let the last of equal keys win", function()
    assert.are.same({ { 3, 4, 1 }, 4 }, probe.map_positions({ "b", "ab", "a", "ab" }, "ab"))
    assert.are.same({ { 1 } }, probe.map_positions({ "ab" }, "a"))
  end)
end)

describe("an object", function()
  it("has one userdata", function()
    local inner = probe.box(1)
    assert.is_true(rawequal(inner, probe.box(inner).content))
    assert.are.same({ "Box", "Container" }, { native.type_of(inner) })
    assert.is_nil(native.type_of({}))
    assert.is_nil(native.type_of(io.stdout))
  end)

  it("takes members from its class, its family and its fields, whenever they are added", function()
    local box, class, family = probe.box(5), native.class("Box"), native.class("Container")
    function family.kind() return "family" end
    function family.__add(a, b) return a.content + b end
    assert.are.same({ "family", 6 }, { box:kind(), box + 1 })
    function class.kind() return "own" end
    function class.getters.content(self) return 2 * native.field(self, "content") end
    assert.are.same({ "own", 11 }, { box:kind(), box + 1 })
    class.kind, class.getters.content, family.__add = nil, nil, nil
    assert.are.same({ "family", 5 }, { box:kind(), box.content })
    fails("arithmetic on a Box", function() return box + 1 end)
  end)

  it("refuses unknown keys and assignment", function()
    local box = probe.box(5)
    fails("a Box has no field or method 'colour'", function() return box.colour end)
    fails("cannot assign to 'content' of a Box", function() box.content = 1 end)
  end)
end)

describe("errors", function()
  it("from C start with the caller's line, and stay text", function()
    local line = debug.getinfo(1, "l").currentline + 1
    local _, message = pcall(function() probe.fail("100%s") end)
    assert.are.equal(("spec/runtime/bridge_spec.lua:%d: 100%%s"):format(line), message)
    assert.matches("x%.%.%.$", fails("xxx", probe.fail, ("x"):rep(10000)))
  end)

  it("from a callback come back as the same value", function()
    for _, value in ipairs({ {}, "plain", 7, false, nd.array(1) }) do
      local function thrower() error(value, 0) end
      local succeeded, caught = pcall(probe.call, probe.call, thrower)
      assert.is_false(succeeded)
      assert.is_true(rawequal(value, caught))
    end
    fails("later", probe.fail, "later")
  end)

  it("from a callback come back unchanged through the compiler", function()
    local ir, value = require("tvm.ir"), {}
    tvm.register_func("spec.throw", function() error(value) end)
    local func = ir.make("PrimFunc", { body = ir.make("CallPacked", { name = "spec.throw" }) })
    local _, caught = pcall(require("tvm.plugin")["tir.interpret"], func)
    assert.are.equal(value, caught)
  end)

  it("can be read and replaced by C", function()
    fails("context: inner", probe.call_adding_context, function() error("inner", 0) end)
    fails("context: a Lua function raised a table", probe.call_adding_context, function()
      error({})
    end)
  end)

  it("stop endless recursion between Lua and C", function()
    local function recurse() return probe.call(recurse) end
    fails("stack overflow", recurse)
    assert.are.equal(1, probe.echo(1))
  end)
end)

describe("a Lua function given to C", function()
  it("comes back as itself", function()
    assert.are.equal(print, probe.echo(print))
    assert.are.equal(probe.pack, probe.echo(probe.pack))
  end)

  it("runs on the calling coroutine, even after the one that gave it has gone", function()
    coroutine.wrap(probe.keep)(function() return tostring(coroutine.running()) end)
    collect()
    local caller = coroutine.create(probe.call_kept)
    assert.are.same({ true, tostring(caller) }, { coroutine.resume(caller) })
    probe.release_on_thread()
  end)

  it("cannot yield through C, run on another thread, or return what C cannot hold", function()
    fails("attempt to yield", coroutine.wrap(probe.call), coroutine.yield)
    assert.matches("only on the thread", probe.call_on_thread(print))
    fails("result: cannot pass a thread", probe.call, coroutine.running)
  end)

  it("is collected once C lets go, on whichever thread", function()
    local weak = setmetatable({}, { __mode = "k" })
    local function give(taker)
      local function callback() return #weak end
      weak[callback] = true
      taker(callback)
    end
    give(probe.call)
    collect()
    assert.is_nil(next(weak))
    give(probe.keep)
    collect()
    assert.is_not_nil(next(weak))
    probe.release_on_thread()
    probe.echo("any later call")
    collect()
    assert.is_nil(next(weak))
  end)

  it("may write to a borrowed tensor, and keep it afterwards", function()
    local whole, kept = nd.array({ { 1, 2 }, { 3, 4 } }), nil
    probe.lend(function(column) kept = column:fill(9) end, whole:slice(1, 1, 2))
    assert.are.same({ { 1, 9 }, { 3, 9 } }, whole:totable())
    whole:free()
    collect()
    assert.are.same({ { 9 }, { 9 } }, kept:totable())
  end)

  it("may free a tensor that its caller is using", function()
    local tensor = nd.full({ 1 << 20 }, 7)
    assert.are.equal(7, probe.call_then_read(function() tensor:free() end, tensor))
    fails("freed", tensor.item, tensor)
  end)
end)

describe("the registry", function()
  it("offers a Lua function to Lua and to C", function()
    tvm.register_func("spec.double", function(x) return 2 * x end)
    assert.are.equal(6, tvm.get_global_func("spec.double")(3))
    assert.are.equal(8, probe.call_named("spec.double", 4))
    fails("already registered", tvm.register_func, "spec.double", print)
    tvm.register_func("spec.double", function(x) return x + x + 1 end, { override = true })
    assert.are.equal(9, probe.call_named("spec.double", 4))
  end)

  it("explains what it refuses", function()
    fails("no function 'spec.absent'", tvm.get_global_func, "spec.absent")
    assert.is_nil(tvm.get_global_func("spec.absent", { allow_missing = true }))
    fails("built-in", tvm.register_func, "probe.echo", print, { override = true })
    fails("must be a function or a kernel, not a number", tvm.register_func, "spec.number", 3)
    fails("no function 'spec.absent'", function() return require("tvm.plugin")["spec.absent"] end)
  end)
end)

describe("DLPack", function()
  local CPU, VPI = 1, 9

  it("shares a producer's data, and calls its deleter once the last view has gone", function()
    local before, tensor = probe.deletion_count(), probe.import(2, CPU)
    assert.are.same({ { 2, 3 }, { 3, 1 }, 3 }, { tensor.shape, tensor.strides, tensor:dim(1) })
    assert.are.same({ { 1, 2, 3 }, { 4, 5, 6 } }, tensor:totable())
    local row = tensor:slice(0, 1, 2)
    tensor:free()
    row:set(0, 2, 60)
    assert.are.same({ 60, before }, { probe.last_produced(), probe.deletion_count() })
    row:free()
    assert.are.equal(before + 1, probe.deletion_count())
  end)

  it("does not look again at a description that has no deleter", function()
    local before = probe.deletion_count()
    probe.import_without_deleter():free()
    assert.are.equal(before, probe.deletion_count())
  end)

  it("keeps an exported tensor alive for the consumer", function()
    local original = nd.array({ 1, 2 })
    local imported = probe.export_and_import(original)
    assert.are.equal(original:data(), imported:data())
    original:free()
    assert.are.same({ 1, 2 }, imported:totable())
  end)

  it("refuses a negative rank and an unknown device", function()
    fails("not -1", probe.import, -1, CPU)
    fails("device type 9, which is not supported", probe.import, 2, VPI)
  end)
end)

describe("memory", function()
  it("of dead tensors is collected without being asked", function()
    collect()
    local before, most = probe.bytes_in_use(), 0
    for _ = 1, 100 do
      nd.empty({ 4 << 20 })
      most = math.max(most, probe.bytes_in_use())
    end
    assert.is_true(most < 2 * before + (100 << 20))
  end)

  it("stays bounded under a stream of small objects", function()
    collect()
    local box, before = probe.box, collectgarbage("count")
    for _ = 1, 1000000 do box(1) end
    assert.is_true(collectgarbage("count") < 3 * before + 30000)
  end)

  it("is not allocated by a call with tensors and numbers", function()
    local nothing, tensor = probe.nothing, nd.zeros({ 2 })
    local function garbage_of_calls()
      local before = collectgarbage("count")
      for i = 1, 1000 do nothing(tensor, tensor, tensor:get(1), i) end
      return collectgarbage("count") - before
    end
    collectgarbage("stop")
    garbage_of_calls()
    local garbage = garbage_of_calls()
    collectgarbage("restart")
    assert.are.equal(0, garbage)
  end)
end)

describe("several Lua states", function()
  local PRELUDE = ([[
    package.path, package.cpath = %q, %q
    local number, tvm = ..., require("tvm")
    local function probe(name) return tvm.get_global_func("probe." .. name) end
  ]]):format(package.path, package.cpath)

  it("run at once, each with its own functions", function()
    assert.are.same({ "2000.0", "4000.0", "6000.0", "8000.0" }, probe.run_states(PRELUDE .. [[
      tvm.register_func("spec.own", function(x) return tvm.nd.array(x:item() + number) end)
      return function()
        local total = tvm.nd.array(0)
        for _ = 1, 2000 do total = probe("call_named")("spec.own", total) end
        return total:item()
      end
    ]], 4))
    assert.is_nil(tvm.get_global_func("spec.own", { allow_missing = true }))
    fails("not registered in this Lua state", probe.call_named, "spec.own")
  end)

  it("may close while C holds one of their functions", function()
    probe.run_states(PRELUDE .. [[return function() probe("keep")(print) end]], 1)
    fails("its own Lua state", probe.call_kept)
    probe.release_on_thread()
  end)

  it("lose nothing, wherever Lua runs out of memory", function()
    local code = PRELUDE .. [[
      local call, box, nd = probe("call"), probe("box"), tvm.nd
      return function()
        local function wrap(x) return { box({ key = x:copy() }), x:slice(1, 0, 1):tobytes() } end
        return call(wrap, nd.zeros({ 2, 2 }))[1].content.key.size
      end
    ]]
    collect()
    local before, allocations = probe.bytes_in_use(), 0
    repeat
      local answer = probe.run_states(code, 1, allocations)[1]
      assert.is_true(answer == "4" or answer:find("memory") ~= nil, answer)
      assert.are.equal(before, probe.bytes_in_use())
      allocations = allocations + 1
    until answer == "4"
  end)
end)
