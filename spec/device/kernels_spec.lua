-- Device tensors, and kernels that take them, on each driver that this machine has.

local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local function numbers(shape, dtype)
  return nd.random(shape, { dtype = "int32", seed = #shape }):astype(dtype or "float32")
end

drivers.each("a tensor", function(kind)
  it("holds what it is given, in every dtype", function()
    for _, dtype in ipairs({ "bool", "int8", "float16", "int32", "float64" }) do
      local x = numbers({ 3, 5 }, dtype)
      for _, there in ipairs({ x:to(kind), nd.array(x, { device = kind }), x:to(kind):copy(),
        nd.array(x:totable(), { dtype = dtype, device = kind }),
        nd.frombytes(x:tobytes(), x.shape, { dtype = dtype, device = kind }) }) do
        assert.are.equal(kind .. ":0", there.device)
        assert.are.same(x:totable(), there:totable())
        assert.are.equal(x:tobytes(), there:to("cpu"):tobytes())
      end
    end
    assert.are.same({}, nd.zeros({ 0, 3 }, { device = kind }):totable())
    assert.are.equal(7, nd.array(7, { device = kind }):item())
    assert.are.equal(nd.random({ 9 }, { seed = 4 }):tobytes(),
      nd.random({ 9 }, { seed = 4, device = kind }):tobytes())
  end)

  it("has views, elements and conversions as on the host", function()
    local function work(x)
      x:slice(1, 1, 3):fill(-1)
      x:set(2, 4, x:get(0, 0) + 1)
      x:slice(0, 1, 4):copyfrom(x:slice(0, 0, 3))
      x:slice(1, 5):copyfrom({ 1, 2, 3, 4 })
      return { x:totable(), x:reshape({ -1 }):slice(0, 7, 9):astype("int8"):totable() }
    end
    assert.are.same(work(numbers({ 4, 6 })), work(numbers({ 4, 6 }):to(kind)))
  end)

  it("is copied from any byte to any other", function()
    local x = nd.random({ 700 }, { dtype = "uint8", seed = 2 })
    local there, first = x:to(kind), x:copy()
    for _, case in ipairs({ { 1, 302, 5 }, { 258, 3, 255 }, { 8, 20, 12 }, { 21, 20, 1 } }) do
      local to, from, count = table.unpack(case)
      for _, own in ipairs({ x, there }) do
        own:slice(0, to, to + count):copyfrom(own:slice(0, from, from + count))
        own:slice(0, 699 - count, 699):copyfrom(first:slice(0, to, to + count))
      end
      assert.are.same(x:slice(0, to):totable(), there:slice(0, to):totable())
      assert.are.same(x:totable(), there:totable())
    end
  end)

  it("is copied in pieces when it is large", function()
    local x = nd.random({ (17 << 20) + 3 }, { dtype = "uint8", seed = 1 })
    assert(x:tobytes() == x:to(kind):tobytes())
  end)

  it("prints, saves, and refuses to be read as the host's memory", function()
    local x, folder = nd.array({ 1, 2 }, { device = kind }), shell.new_folder()
    finally(function() shell.remove(folder) end)
    assert.are.equal("tensor float32 { 2 } on " .. kind .. ":0 { 1, 2 }", tostring(x))
    assert.is_true(rawequal(x, x:to(tvm.device(kind))))
    nd.save(folder .. "/x.npz", { x = x })
    assert.are.same({ 1, 2 }, nd.load(folder .. "/x.npz").x:totable())
    fails("not on the CPU", x.data, x)
    fails('pass its :to("cpu")', function() return x + x end)
    fails('pass its :to("cpu")', tvm.relay.const, x)
    fails("out of memory on " .. kind, nd.empty, { 1 << 45 }, { device = kind })
    fails("there is no device " .. kind .. ":63", tvm.device, kind .. ":63")
  end)

  it("is seen by the collector", function()
    local alive, most = setmetatable({}, { __mode = "k" }), 0
    for _ = 1, 100 do
      alive[nd.empty({ 4 << 20 }, { device = kind })] = true
      local count = 0
      for _ in pairs(alive) do count = count + 1 end
      most = math.max(most, count)
    end
    assert.is_true(most < 40)
  end)
end)

drivers.each("a kernel", function(kind)
  local scale = te.var("scale", { dtype = "float32" })
  local X = te.placeholder({ te.var("rows"), te.var("columns") }, { name = "X" })
  local Y = te.compute(X.shape, function(i, j) return X(i, j) * scale + i end, { name = "Y" })
  local affine

  lazy_setup(function() affine = tvm.build({ X, Y, scale }, { target = kind }) end)

  local function check(x, y, factor)
    local expected = x:totable()
    for i, row in ipairs(expected) do
      for j = 1, #row do row[j] = row[j] * factor + i - 1 end
    end
    affine(x, y, factor)
    assert.are.same(expected, y:totable())
  end

  it("takes any mix of host and device tensors, of sizes that come and go", function()
    for trip = 1, 30 do
      local shape = { trip * 7 % 11, 1 + trip % 3 * 50 }
      check(numbers(shape):to(trip % 2 == 0 and kind or "cpu"),
        nd.empty(shape, { device = trip % 4 < 2 and kind or "cpu" }), trip % 5)
    end
  end)

  it("leaves what lies around and between a view's rows", function()
    for _, home in ipairs({ "cpu", kind }) do
      for first = 0, 1 do
        local whole = nd.full({ 5, 9 }, -1, { device = home })
        check(numbers({ 6, 8 }):to(home):slice(0, 1):slice(1, 1, 4),
          whole:slice(1, first, first + 3), 2)
        assert.are.same(nd.full({ 5, 5 }, -1):totable(), whole:slice(1, 4):totable())
        whole:fill(-1)
        check(numbers({ 2, 9 }), whole:slice(0, first, first + 2), 3)
        assert.are.same(nd.full({ 2, 9 }, -1):totable(), whole:slice(0, 3):totable())
      end
    end
  end)

  it("works in place, and refuses harmful overlap", function()
    local x = numbers({ 4, 4 }):to(kind)
    check(x, x, 2)
    fails("overlaps", affine, x:slice(0, 0, 3), x:slice(0, 1), 1)
  end)

  it("keeps calls in order, on its own stream too", function()
    local x, stream = nd.zeros({ 2, 1 }, { device = kind }), tvm.device(kind):new_stream()
    for _ = 1, 20 do affine(x, x, 1) end
    assert.are.same({ { 0 }, { 40 } }, stream:run(function()
      for _ = 1, 20 do affine(x, x, 1) end
      return x:totable()
    end))
    fails("mine", stream.run, stream, error, "mine")
    assert.is_true(affine:time(x, x, 0).median > 0)
  end)

  it("passes the limit of a grid", function()
    local A = te.placeholder({ 70000 }, { dtype = "int32" })
    local B = te.compute(A.shape, function(i) return A(i) + i:astype("int32") end)
    local s = te.create_schedule(B)
    s[B]:bind(s[B]:axes(), te.thread_axis("blockIdx.y"))
    local b = nd.empty(A.shape, { dtype = "int32" })
    tvm.build(s, { A, B }, { target = kind })(nd.full(A.shape, 5, { dtype = "int32" }), b)
    for i, value in ipairs(b:totable()) do assert(value == i + 4) end
  end)

  it("reports a bad index, and then goes on", function()
    local values = te.placeholder({ 4 }, { name = "values" })
    local picks = te.placeholder({ 3 }, { dtype = "int64" })
    local pick = tvm.build({ values, picks, te.compute({ 3 }, function(i)
      return values(picks(i))
    end) }, { target = kind })
    local x, y = nd.array({ 5, 6, 7, 8 }, { device = kind }), nd.empty({ 3 }, { device = kind })
    local indices = nd.array({ 0, 1 << 40, 3 }, { dtype = "int64", device = kind })
    fails("index 1099511627776 is out of range", pick, x, indices, y)
    pick(x, indices:copyfrom({ 3, 0, 1 }), y)
    assert.are.same({ 8, 5, 6 }, y:totable())
  end)
end)
