-- The speed of a kernel is decided in its innermost loop, so these specs read that loop.

local codegen = require("spec.support.codegen")
local ir = require("tvm.ir")
local plugin = require("tvm.plugin")
local target = require("tvm.target")
local tir = require("tvm.tir")

local load, store, loop, ramp = codegen.load, codegen.store, codegen.loop, codegen.ramp
local splat = codegen.splat

local AVX512 = "llvm -mtriple=x86_64-linux-gnu -mcpu=skylake-avx512"
local ZEN4 = "llvm -mtriple=x86_64-linux-gnu -mcpu=znver4"
local AVX2 = "llvm -mtriple=x86_64-linux-gnu -mcpu=haswell"
local SSE2 = "llvm -mtriple=x86_64-linux-gnu"
local NEON = "llvm -mtriple=aarch64-linux-gnu"

local function source(params, body, machine, format)
  local func = ir.make("PrimFunc", { name = "main", params = params, body = body })
  return plugin["codegen.llvm_source"]({ func }, target.create(machine), format or "asm")
end

-- The instructions of the first loop to close, which is an innermost one.
local function innermost_loop(assembly)
  local instructions, starts = {}, {}
  for line in assembly:gmatch("[^\n]+") do
    local label = line:match("^(%.LBB[%d_]+):")
    if label then starts[label] = #instructions + 1 end
    if line:match("^\t%a") then
      table.insert(instructions, line:sub(2))
      local start = starts[line:match("%.LBB[%d_]+")]
      if start then return { table.unpack(instructions, start) } end
    end
  end
end

local function count(instructions, pattern)
  local found = 0
  for _, instruction in ipairs(instructions) do
    if instruction:find(pattern) then found = found + 1 end
  end
  return found
end

local function f32(name, extent, scope) return codegen.buffer(name, "float32", extent, scope) end

-- C = A * B by tiles of `rows` x `vectors`. Each row of a tile is also summed, lane by lane.
local function matmul(rows, vectors, lanes, machine)
  local width, depth, tiles = vectors * lanes, 256, 8
  local A, B = f32("A", tiles * rows * depth), f32("B", depth * width)
  local C, tile = f32("C", tiles * rows * width), f32("tile", rows * width, "register")
  local function each_vector(statement)
    local statements = {}
    for row = 0, rows - 1 do
      for column = 0, width - 1, lanes do
        table.insert(statements, statement(ramp(row * width + column, 1, lanes), row, column))
      end
    end
    return codegen.seq(statements)
  end
  local body = loop("serial", tiles, function(i)
    return codegen.allocate(tile, {
      each_vector(function(at) return store(tile, at, splat(tir.const(0, "float32"), lanes)) end),
      loop("serial", depth, function(k)
        return each_vector(function(at, row, column)
          local a = splat(load(A, (i * rows + row) * depth + k), lanes)
          local b = load(B, ramp(k * width + column, 1, lanes))
          return store(tile, at, load(tile, at) + a * b)
        end)
      end),
      each_vector(function(at, row, column)
        local last_lane = splat(load(tile, row * width + column + lanes - 1), lanes)
        local place = ramp((i * rows + row) * width + column, 1, lanes)
        return store(C, place, row == 0 and load(tile, at) + last_lane or load(tile, at))
      end),
    })
  end)
  return source({ A, B, C }, body, machine)
end

describe("the innermost loop", function()
  local TILES = {
    { 6, 4, 16, AVX512, "^vfmadd.*zmm" },
    { 6, 4, 16, ZEN4, "^vfmadd.*zmm" },
    { 14, 2, 16, AVX512, "^vfmadd.*zmm" },
    { 14, 2, 16, ZEN4, "^vfmadd.*zmm" },
    { 6, 2, 8, AVX2, "^vfmadd.*ymm" },
    { 6, 4, 4, NEON, "^fmla" },
  }
  for _, tile in ipairs(TILES) do
    local rows, vectors, lanes, machine, fma = table.unpack(tile)
    it(("of a %d x %d tile is loads and FMAs on %s"):format(rows, vectors, machine), function()
      local assembly = matmul(rows, vectors, lanes, machine)
      local instructions = innermost_loop(assembly)
      local listing = table.concat(instructions, "\n")
      assert.are.equal(rows * vectors, count(instructions, fma), listing)
      assert.are.equal(0, count(instructions, "sp%f[%A]"), listing)
      assert.is_true(#instructions <= rows * vectors + rows + vectors + 5, listing)
      assert.matches("%.p2align%s+6", assembly)
    end)
  end

  for _, lanes in ipairs({ 1, 8 }) do
    it(("pads %d lane(s) without a branch"):format(lanes), function()
      local A, B = f32("A", 4096), f32("B", 4096)
      local body = loop("serial", 100, function(i)
        local padding = splat(tir.const(-1, "float32"), lanes)
        local inner = codegen.select(i:lt(90), load(A, ramp((i - 3) * 8, 1, lanes)), padding)
        return store(B, ramp(i * 8, 1, lanes), codegen.select(i:ge(3), inner, padding))
      end)
      local instructions = innermost_loop(source({ A, B }, body, AVX2))
      assert.are.equal(1, count(instructions, "^j"), table.concat(instructions, "\n"))
    end)
  end

  it("does a ReLU in one instruction", function()
    local A, B = f32("A", 4096), f32("B", 4096)
    local body = loop("serial", 512, function(i)
      local at = ramp(i * 8, 1, 8)
      return store(B, at, codegen.binary("Max", load(A, at), splat(tir.const(0, "float32"), 8)))
    end)
    local instructions = innermost_loop(source({ A, B }, body, AVX2))
    assert.are.equal(1, count(instructions, "^vmaxps"))
    assert.are.equal(2, count(instructions, "^v"), table.concat(instructions, "\n"))
  end)

  it("floors by constants without dividing", function()
    local B = codegen.buffer("B", "int64", 100)
    local body = loop("serial", 100, function(i) return store(B, i, (i - 50) // 7 + i % 3) end)
    assert.are.equal(0, count(innermost_loop(source({ B }, body, AVX2)), "div"))
  end)
end)

describe("generated code", function()
  for _, machine in ipairs({ SSE2, AVX2, ZEN4, NEON }) do
    it("converts 16-bit floats without a helper routine on " .. machine, function()
      local params, stores = { codegen.buffer("D", "float64", 8) }, {}
      for _, half in ipairs({ "float16", "bfloat16" }) do
        local H, at = codegen.buffer("H", half, 8), ramp(0, 1, 3)
        table.insert(params, H)
        table.insert(stores, store(params[1], 7, load(H, 7):astype("float64")))
        table.insert(stores, store(H, at, load(params[1], at):astype(half)))
      end
      assert.not_matches("__%a+[hb]f", source(params, codegen.seq(stores), machine))
    end)
  end

  it("reads nothing past the last lane of a strided load", function()
    local A, B = f32("A", 31), f32("B", 16)
    local text = source({ A, B }, store(B, ramp(0, 1, 16), load(A, ramp(0, 2, 16))), AVX512, "ll")
    -- Elements 15 to 30: LLVM 18 counts the offset in floats, and later versions in bytes.
    assert(text:find("float, ptr %%%d+, i64 15\n") or text:find("i8, ptr %%%d+, i64 60\n"), text)
    assert.not_matches("<32 x float>", text)
  end)

  it("keeps its stack small, however many buffers nest or follow each other", function()
    local B = f32("B", 1)
    local function with_buffer(inner)
      local T = f32("T", 1024, "local")
      local fill = loop("serial", 1024, function(i) return store(T, i, load(B, 0)) end)
      return codegen.allocate(T, { fill, inner, store(B, 0, load(T, load(B, 0):astype("int64"))) })
    end
    local nested, following = codegen.seq({}), {}
    for position = 1, 20 do
      nested, following[position] = with_buffer(nested), with_buffer(codegen.seq({}))
    end
    for _, body in ipairs({ nested, codegen.seq(following) }) do
      local frame = source({ B }, body, AVX2):match("subq%s+%$(%d+), %%rsp")
      assert.is_true(tonumber(frame) <= 32 * 1024)
    end
  end)

  it("promises that buffers are distinct, unless they may be in place", function()
    local A, B, C = f32("A", 1), f32("B", 1), f32("C", 1)
    local func = ir.make("PrimFunc", {
      params = { A, B, C },
      in_place = { ir.make("InPlace", { input = A, output = C }) },
      body = store(C, 0, load(A, 0) + load(B, 0)),
    })
    local text = plugin["codegen.llvm_source"]({ func }, target.create(AVX2), "ll")
    assert.matches("ptr %%%d+, ptr noalias %%%d+, ptr %%%d+%)", text)
  end)

  it("stores the end of a row without a mask, if the next row's load would wait for it", function()
    local function ends_of_rows(is_in_place)
      local A, B = f32("A", 600), f32("B", 600)
      local is_inside = codegen.binary("LT", ramp(0, 1, 8), splat(tir.const(6, "int64"), 8))
      local func = ir.make("PrimFunc", {
        params = { A, B },
        in_place = { is_in_place and ir.make("InPlace", { input = A, output = B }) or nil },
        body = loop("serial", 100, function(i)
          local row = load(A, ramp(i * 6, 1, 8), is_inside)
          return store(B, ramp(i * 6, 1, 8), codegen.binary("Mul", row, row), is_inside)
        end),
      })
      return plugin["codegen.llvm_source"]({ func }, target.create(AVX512), "ll")
    end
    assert.matches("masked.store", ends_of_rows(false))
    assert.not_matches("masked.store", ends_of_rows(true))
  end)

  it("refuses a variable that nothing defines", function()
    local B = codegen.buffer("B", "int64", 1)
    assert.error_matches(function() source({ B }, store(B, 0, codegen.var("stray")), AVX2) end,
      "uses 'stray', which nothing defines")
  end)
end)
