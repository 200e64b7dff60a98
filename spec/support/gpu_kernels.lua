-- Schedules written by hand for a GPU. Each gives its schedule, its arguments, its inputs as
-- arrays, and the result that plain loops find.

local arrays = require("spec.support.arrays")
local kernels = require("spec.support.kernels")
local numbers = require("spec.support.numbers")
local tvm = require("tvm")

local te = tvm.te

local BLOCK, X, Y = te.thread_axis("blockIdx.x"), te.thread_axis("threadIdx.x"),
  te.thread_axis("threadIdx.y")

local function row_sums(a)
  return arrays.generate({ a.shape[1] }, function(i)
    return numbers.fold(a.shape[2], 0, function(sum, k) return sum + a(i, k) end)
  end)
end

local function summing(shape)
  local A, k = te.placeholder(shape, { name = "A" }), te.reduce_axis({ 0, shape[2] })
  local B = te.compute({ shape[1] }, function(i) return te.sum(A(i, k), { axis = k }) end,
    { name = "B" })
  return te.create_schedule(B), A, B, k
end

local function product(m, n, terms, dtype)
  local A = te.placeholder({ m, terms }, { name = "A", dtype = dtype })
  local B = te.placeholder({ terms, n }, { name = "B", dtype = dtype })
  local k = te.reduce_axis({ 0, terms })
  local C = te.compute({ m, n }, function(i, j)
    return te.sum(A(i, k):astype("float32") * B(k, j):astype("float32"), { axis = k })
  end, { name = "C" })
  return te.create_schedule(C), A, B, C
end

local function with_factors(s, args, m, n, terms)
  local dtype = args[1].dtype
  local a, b = arrays.random({ m, terms }, dtype), arrays.random({ terms, n }, dtype)
  return s, args, { a, b }, kernels.matmul(a, b)
end

local all = {}

all["vectors of an open length"] = function()
  local A = te.placeholder({ te.var("n") })
  local B = te.compute(A.shape, function(i) return A(i) * 2 end)
  local s = te.create_schedule(B)
  local rest, lane = s[B]:split(s[B]:axes(), 4)
  local block, thread = s[B]:split(rest, 32)
  s[B]:bind(block, BLOCK):bind(thread, X):vectorize(lane)
  local a = arrays.random({ 301 })
  return s, { A, B }, { a }, arrays.generate(a.shape, function(i) return a(i) * 2 end)
end

all["a stencil whose last block is not full"] = function()
  local A = te.placeholder({ te.var("n") }, { name = "A" })
  local B = te.compute({ A:dim(0) - 2 }, function(i) return A(i) + A(i + 1) + A(i + 2) end)
  local s = te.create_schedule(B)
  local shared = s[s:cache_read(A, "shared", B)]
  local block, thread = s[B]:split(s[B]:axes(), 32)
  s[B]:bind(block, BLOCK):bind(thread, X)
  shared:compute_at(s[B], thread):bind(select(2, shared:split(shared:axes(), 32)), X)
  local a = arrays.random({ 69 })
  return s, { A, B }, { a },
    arrays.generate({ 67 }, function(i) return a(i) + a(i + 1) + a(i + 2) end)
end

all["a product with virtual threads and double buffers"] = function()
  local s, A, B, C = product(te.var("m"), 24, te.var("k"))
  local fetches = { s[s:cache_read(A, "shared", C)], s[s:cache_read(B, "shared", C)] }
  local sums, i, j = s[s:cache_write(C, "local")], s[C]:axes()
  local band, strip, row, column = s[C]:tile(i, j, 16, 16)
  local half, rest = s[C]:split(row, { nparts = 2 })
  local y, x, own_row, own_column = s[C]:tile(rest, column, 2, 4)
  s[C]:bind(band, te.thread_axis("blockIdx.y")):bind(strip, BLOCK)
    :bind(half, te.thread_axis("vthread")):bind(y, Y):bind(x, X):unroll(own_row):unroll(own_column)
  local step, term = sums:compute_at(s[C], x):split(sums:reduce_axes(), 4)
  sums:reorder(step, term, sums:axes())
  for _, fetch in ipairs(fetches) do
    local rows, along = fetch:split(fetch:fuse(fetch:axes()), 4)
    fetch:compute_at(sums, step):double_buffer()
    fetch:bind(along, X):bind(select(2, fetch:split(rows, 4)), Y)
  end
  return with_factors(s, { A, B, C }, 21, 24, 19)
end

for _, threads in ipairs({ 8, 24, 64 }) do
  all[("sums by %d threads each"):format(threads)] = function()
    local s, A, B, k = summing({ 7, te.var("n") })
    local block, row = s[B]:split(s[B]:axes(), 4)
    s[B]:bind(block, BLOCK):bind(row, Y):bind(select(2, s[B]:split(k, threads)), X)
    local a = arrays.random({ 7, 70 })
    return s, { A, B }, { a }, row_sums(a)
  end
end

all["sums with rfactor and a store predicate, as TVM writes them"] = function()
  local s, A, B, k = summing({ 5, 50 })
  local partial = s:rfactor(B, select(2, s[B]:split(k, 16)))
  local block, row = s[B]:split(s[B]:axes(), 2)
  s[B]:bind(block, BLOCK):bind(row, Y):bind(s[B]:reduce_axes(), X):set_store_predicate(X:eq(0))
  s[partial]:compute_at(s[B], s[B]:reduce_axes())
  local a = arrays.random({ 5, 50 })
  return s, { A, B }, { a }, row_sums(a)
end

all["a sum whose thread axis has one thread"] = function()
  local s, A, B, k = summing({ 1, 10 })
  s[B]:bind(s[B]:axes(), BLOCK):bind((s[B]:split(k, { nparts = 1 })), X)
  return s, { A, B }, { arrays.generate({ 1, 10 }, function(_, i) return i end) },
    arrays.of({ 1 }, { 45 })
end

all["an argmax among threads"] = function()
  local A, k = te.placeholder({ 3, 90 }), te.reduce_axis({ 0, 90 })
  local B = te.compute({ 3 }, function(i) return (te.argmax(A(i, k), { axis = k })) end)
  local s = te.create_schedule(B)
  s[B]:bind(s[B]:axes(), BLOCK):bind(select(2, s[B]:split(k, 32)), X)
  local a = arrays.random({ 3, 90 })
  return s, { A, B }, { a }, arrays.generate({ 3 }, function(i)
    return numbers.fold(90, 0, function(best, j) return a(i, j) > a(i, best) and j or best end)
  end, "int64")
end

all["two buffers in warp memory"] = function()
  local A, B = te.placeholder({ 32 }, { name = "A" }), te.placeholder({ 32 }, { name = "B" })
  local C = te.compute({ 32 }, function(i) return A((i + 1) % 32) + B((i + 1) % 32) end)
  local s = te.create_schedule(C)
  local block, thread = s[C]:split(s[C]:axes(), 32)
  s[C]:bind(block, BLOCK):bind(thread, X)
  for _, input in ipairs({ A, B }) do
    local cache = s[s:cache_read(input, "warp", C)]
    cache:compute_at(s[C], block):bind(cache:axes(), X)
  end
  local a = arrays.generate({ 32 }, function(i) return i end)
  local b = arrays.generate({ 32 }, function(i) return 100 * i end)
  return s, { A, B, C }, { a, b },
    arrays.generate({ 32 }, function(i) return (i + 1) % 32 * 101 end)
end

all["a scan whose threads read one another's last step"] = function()
  local A, state = te.placeholder({ 5, 40 }), te.placeholder({ 5, 40 })
  local first = te.compute({ 1, 40 }, function(_, i) return A(0, i) end)
  local update = te.compute({ 5, 40 }, function(t, i) return state(t - 1, 39 - i) + A(t, i) end)
  local B = te.scan(first, update, state)
  local s, threads = te.create_schedule(B), te.thread_axis({ 0, 16 }, "threadIdx.x")
  s[B]:env_threads(threads)
  for _, part in ipairs({ first, update }) do
    s[part]:bind(select(2, s[part]:split(select(2, s[part]:axes()), 16)), threads)
  end
  local a = arrays.random({ 5, 40 })
  local function at(t, i) return a(t, i) + (t > 0 and at(t - 1, 39 - i) or 0) end
  return s, { A, B }, { a }, arrays.generate(a.shape, at)
end

-- Its factors come from global memory, and its threads store whole rows of sums.
local function on_tensor_cores()
  local s, A, B, C = product(32, 32, 48, "float16")
  local sums, i, j = s[s:cache_write(C, "warp")], s[C]:axes()
  local block, row = s[C]:split(i, 16)
  s[C]:reorder(block, j, row):bind(block, BLOCK):bind(j, X)
  local own_row, own_column = sums:compute_at(s[C], block):axes()
  local strip, column = sums:split(own_column, 16)
  local step, term = sums:split(sums:reduce_axes(), 16)
  sums:reorder(step, strip, own_row, column, term):tensorize(own_row, te.mma_intrin())
  return with_factors(s, { A, B, C }, 32, 32, 48)
end

local SCRIPTS = {}

SCRIPTS["a parallel loop with a branch"] = {
  shapes = { { 700 }, { 700 } },
  text = [[function(x, y)
    for i in parallel(#x) do if x[i] < 0 then y[i] = y[i] - x[i] else y[i] = 2 * x[i] end end
  end]],
}
SCRIPTS["a reduction that a later loop uses"] = {
  shapes = { { 1500 }, { 1500 } },
  text = [[function(x, y)
    local total, most = 0, -100
    for i in parallel(#x) do total = total + x[i]; most = math.max(most, x[i]) end
    if most > 0 then for i in parallel(#x) do y[i] = x[i] * most + total end else y[0] = 1 end
  end]],
}
SCRIPTS["a histogram"] = {
  shapes = { { 900 }, { 5 } },
  text = [[function(x, bins)
    for i in parallel(#x) do atomic_add(bins, math.floor(x[i] + 2), 1) end
  end]],
}
SCRIPTS["steps of time around parallel loops"] = {
  shapes = { { 300 }, { 300 } },
  text = [[function(x, y)
    for step in range(3) do
      local first = x[0]
      for i in parallel(#x) do y[i] = x[#x - 1 - i] + first end
      for i in parallel(#x) do x[i] = y[i] - step end
      x[1] = x[2] + 1
    end
  end]],
}
SCRIPTS["a loop whose length is data"] = {
  shapes = { { 40 }, { 40 } },
  text = [[function(x, y)
    x[0] = 17
    for i in parallel(math.floor(x[0])) do y[i] = x[i] + 1 end
  end]],
}

local gpu_kernels = { all = all, on_tensor_cores = on_tensor_cores, scripts = SCRIPTS }

-- `make_kernel` takes the lowered function.
function gpu_kernels.check(define, make_kernel)
  math.randomseed(1)
  local schedule, args, inputs, expected = define()
  local values = {}
  for position, input in ipairs(inputs) do values[position] = arrays.to_tensor(input) end
  values[#values + 1] = tvm.nd.full(expected.shape, 99, { dtype = expected.dtype })
  make_kernel(tvm.lower(schedule, args))(table.unpack(values))
  arrays.assert_equal(expected, values[#values], 0)
end

-- The oracle is Lua itself, running the same text on tables that count from 0.
function gpu_kernels.check_script(case, make_kernel)
  math.randomseed(1)
  local tables, tensors = {}, {}
  for position, shape in ipairs(case.shapes) do
    local array = arrays.random(shape)
    tensors[position] = arrays.to_tensor(array)
    tables[position] = setmetatable(table.move(array.values, 1, shape[1], 0, {}),
      { __len = function() return shape[1] end })
  end
  local function range(count)
    return function(_, i) return i + 1 < count and i + 1 or nil end, nil, -1
  end
  local function atomic_add(bins, i, value) bins[i] = bins[i] + value end
  local environment = { range = range, parallel = range, atomic_add = atomic_add, math = math }
  assert(load("return " .. case.text, "script", "t", environment))()(table.unpack(tables))
  make_kernel(case.text, tensors)(table.unpack(tensors))
  for position, shape in ipairs(case.shapes) do
    local values = table.move(tables[position], 0, shape[1] - 1, 1, {})
    arrays.assert_equal(arrays.of(shape, values), tensors[position], 0)
  end
end

return gpu_kernels
