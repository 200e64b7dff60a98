local codegen = require("spec.support.codegen")
local nd = require("tvm.runtime.nd")
local tir = require("tvm.tir")

local load, store, ramp, splat = codegen.load, codegen.store, codegen.ramp, codegen.splat

local SIZE = 100
local STRIDES = { 1, -1, 0, 2, 3, 4, 5, -2 }

local function counting(dtype)
  local values = {}
  for position = 1, SIZE do values[position] = position end
  return nd.array(values, { dtype = dtype })
end

-- Two lanes in three are on.
local function pattern(lanes)
  local values = {}
  for lane = 1, lanes do values[lane] = lane % 3 ~= 2 end
  return values
end

local function first_offset(stride) return stride < 0 and SIZE - 1 or 3 end

local function check_loads(dtype, lanes, is_masked, target)
  local A, M = codegen.buffer("A", dtype, SIZE), codegen.buffer("M", "bool", lanes)
  local B = codegen.buffer("B", dtype, #STRIDES * lanes)
  local mask, on = is_masked and load(M, ramp(0, 1, lanes)) or nil, pattern(lanes)
  local stores, expected = {}, {}
  for row, stride in ipairs(STRIDES) do
    local value = load(A, ramp(first_offset(stride), stride, lanes), mask)
    stores[row] = store(B, ramp((row - 1) * lanes, 1, lanes), value)
    for lane = 0, lanes - 1 do
      local is_on = on[lane + 1] or not is_masked
      table.insert(expected, is_on and first_offset(stride) + stride * lane + 1 or 0)
    end
  end
  local run = codegen.compile({ A, M }, { B }, codegen.seq(stores), { target = target })
  assert.are.same(expected, run(counting(dtype), nd.array(on, { dtype = "bool" })):totable())
end

local function check_stores(dtype, lanes, is_masked, target)
  local A, M = codegen.buffer("A", dtype, SIZE), codegen.buffer("M", "bool", lanes)
  local B = codegen.buffer("B", dtype, #STRIDES * SIZE)
  local mask, on = is_masked and load(M, ramp(0, 1, lanes)) or nil, pattern(lanes)
  local function clear(i) return store(B, i, tir.const(0, dtype)) end
  local statements = { codegen.loop("serial", #STRIDES * SIZE, clear) }
  local expected = nd.zeros({ #STRIDES * SIZE }):totable()
  for row, stride in ipairs(STRIDES) do
    local first = (row - 1) * SIZE + first_offset(stride)
    table.insert(statements, store(B, ramp(first, stride, lanes), load(A, ramp(0, 1, lanes)), mask))
    for lane = 0, lanes - 1 do
      if on[lane + 1] or not is_masked then expected[first + stride * lane + 1] = lane + 1 end
    end
  end
  local run = codegen.compile({ A, M }, { B }, codegen.seq(statements), { target = target })
  assert.are.same(expected, run(counting(dtype), nd.array(on, { dtype = "bool" })):totable())
end

-- An offset at which any real access would fault.
local FAR = 1 << 44

codegen.on_every_target("memory accesses", function(target)
  for dtype, lanes in pairs({ uint8 = 7, float16 = 2, float32 = 16, int64 = 3 }) do
    for _, is_masked in ipairs({ false, true }) do
      local how = ("%d lanes of %s%s"):format(lanes, dtype, is_masked and ", masked" or "")
      it("load at any stride: " .. how, function()
        check_loads(dtype, lanes, is_masked, target)
      end)
      it("store at any stride: " .. how, function()
        check_stores(dtype, lanes, is_masked, target)
      end)
    end
  end

  it("gather and scatter, touching nothing in lanes that are off", function()
    local A, I = codegen.buffer("A", "int32", SIZE), codegen.buffer("I", "int64", 4)
    local B = codegen.buffer("B", "int32", 4)
    local offsets = load(I, ramp(0, 1, 4))
    local mask = codegen.binary("LT", offsets, splat(tir.const(SIZE, "int64"), 4))
    local run = codegen.compile({ A, I }, { B }, codegen.seq({
      store(B, ramp(0, 1, 4), load(A, offsets, mask)),
      store(B, offsets, splat(tir.const(-1, "int32"), 4),
        codegen.binary("LT", offsets, splat(tir.const(4, "int64"), 4))),
    }), { target = target })
    local indices = nd.array({ 50, FAR, 3, 7 }, { dtype = "int64" })
    assert.are.same({ 51, 0, 4, -1 }, run(counting("int32"), indices):totable())
  end)

  for _, lanes in ipairs({ 1, 4 }) do
    it(("read only the chosen arm of a select of %d lane(s)"):format(lanes), function()
      local A = codegen.buffer("A", "float32", SIZE)
      local B = codegen.buffer("B", "float32", 10 * lanes)
      local padding = splat(tir.const(-1, "float32"), lanes)
      local body = codegen.loop("serial", 2, function(i)
        local near = load(A, ramp(i * FAR, 1, lanes))
        local other = load(A, ramp((1 - i) * FAR, 1, lanes))
        local arms = {
          codegen.select(i:lt(1), near, padding),
          codegen.select(i:lt(1), padding, other),
          codegen.select(i:lt(1), near, other),
          codegen.select(i:lt(1), splat(load(A, i * FAR), lanes), padding),
          load(A, ramp(i * FAR, 1, lanes), splat(i:lt(1), lanes)),
        }
        for row, value in ipairs(arms) do
          arms[row] = store(B, ramp(((row - 1) * 2 + i) * lanes, 1, lanes), value)
        end
        return codegen.seq(arms)
      end)
      local expected = {}
      for _, fill in ipairs({ "A", -1, -1, "A", "A", "A", 1, -1, "A", 0 }) do
        for lane = 1, lanes do table.insert(expected, fill == "A" and lane or fill) end
      end
      local run = codegen.compile({ A }, { B }, body, { target = target })
      assert.are.same(expected, run(counting("float32")):totable())
    end)

    it(("report the first bad index of %d lane(s), and work again"):format(lanes), function()
      local A, I = codegen.buffer("A", "float32", SIZE), codegen.buffer("I", "int64", 4)
      local B = codegen.buffer("B", "float32", 4)
      local body = codegen.loop("serial", 4 // lanes, function(i)
        local place = ramp(i * lanes, 1, lanes)
        local checked = codegen.call("checked_index", load(I, place),
          splat(tir.const(SIZE, "int64"), lanes), splat(tir.const(true, "bool"), lanes))
        return store(B, place, load(A, checked))
      end)
      local run = codegen.compile({ A, I }, { B }, body, { target = target })
      local function take(indices)
        return run(counting("float32"), nd.array(indices, { dtype = "int64" })):totable()
      end
      assert.error_matches(function() take({ 0, 1, -77, 555 }) end, "%-77.*100")
      assert.error_matches(function() take({ 0, 100, 1, 1 }) end, "100.*100")
      assert.are.same({ 100, 1, 8, 8 }, take({ 99, 0, 7, 7 }))
    end)
  end

  it("loads again what a store has changed", function()
    local B = codegen.buffer("B", "int32", 1)
    local doubling = store(B, 0, load(B, 0) * 2)
    local body = codegen.seq({ store(B, 0, tir.const(3, "int32")), doubling, doubling })
    assert.are.same({ 12 }, codegen.compile({}, { B }, body, { target = target })():totable())
  end)
end)
