-- One matrix product, scheduled step by step from three plain loops to the machine's peak.
--
--   lua5.4 examples/matmul.lua [SIZE]

local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local SIZE = math.tointeger(tonumber(arg[1] or 512))
if not SIZE or SIZE < 1 then error("SIZE must be a positive whole number", 0) end

-- The formula says what to compute. No schedule below can change that.
local A = te.placeholder({ SIZE, SIZE }, { name = "A" })
local B = te.placeholder({ SIZE, SIZE }, { name = "B" })
local k = te.reduce_axis({ 0, SIZE }, { name = "k" })
local C = te.compute({ SIZE, SIZE }, function(i, j)
  return te.sum(A(i, k) * B(k, j), { axis = k })
end, { name = "C" })

-- Small whole numbers add up exactly in any order, so every step must give the very same bits.
local function whole_numbers(seed)
  return nd.random({ SIZE, SIZE }, { seed = seed, low = -8, high = 8 }):astype("int32")
    :astype("float32")
end
local a, b = whole_numbers(1), whole_numbers(2)
local expected

local function check(name, c)
  local corner = 0
  for term = 0, SIZE - 1 do corner = corner + a:get(SIZE - 1, term) * b:get(term, SIZE - 1) end
  expected = expected or c:tobytes()
  assert(c:get(SIZE - 1, SIZE - 1) == corner and c:tobytes() == expected, name .. " is wrong")
end

local function report(name, kernel)
  local c = nd.zeros({ SIZE, SIZE })
  kernel(a, b, c)
  check(name, c)
  print(("%-32s %7.1f GFLOP/s"):format(name, 2 * SIZE ^ 3 / kernel:time(a, b, c).median / 1e9))
end

local function step(name, schedule_with)
  local s = te.create_schedule(C)
  schedule_with(s, s[C]:axes())
  report(name, tvm.build(s, { A, B, C }))
end

-- Each sum walks down a column of B, and each addition waits for the one before.
step("1. three plain loops", function() end)

-- With k outside j, the inner loop runs along rows.
step("2. reordered", function(s, i, j) s[C]:reorder(i, k, j) end)

-- A vector of sums stays in a register for the whole of k.
local machine = tvm.target.create()
local LANES = machine.vector_bytes // 4
step("3. vectorized", function(s, i, j)
  local vector, lane = s[C]:split(j, LANES)
  s[C]:reorder(i, vector, k, lane):vectorize(lane)
end)

-- A tile of independent sums fills the registers, and uses each value that it loads many times.
local ROWS, COLUMNS = 6, machine.vector_registers // 8 * LANES
local function register_tile(stage, i, j)
  local rows, columns, row, column = stage:tile(i, j, ROWS, COLUMNS, { tail = "peel" })
  stage:reorder(columns, rows, k, row, column):unroll(row):vectorize(column)
  return rows, columns, row, column
end
step("4. a tile of registers", function(s, i, j) register_tile(s[C], i, j) end)

-- Every tile of a column reads the same strip of B. A compact copy of one block of it stays in
-- the first cache, while the partial sums wait in C.
local function packed(s, i, j)
  local rows, columns, row, column = register_tile(s[C], i, j)
  local block, term = s[C]:split(k, 256)
  s[C]:reorder(columns, block, rows, term, row, column):accumulate_at(rows)
  local panel = s[s:cache_read(B, "local", { C })]
  panel:compute_at(s[C], block):vectorize(select(2, panel:split(select(2, panel:axes()), LANES)))
  return columns
end
step("5. blocked, with B packed", packed)

step("6. on every core", function(s, i, j) s[C]:parallel(packed(s, i, j)) end)

report("7. scheduled automatically", tvm.build({ A, B, C }))
