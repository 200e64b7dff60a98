-- What a host that is made from `tvm.launches` must compute, as functions by their names.

local codegen = require("spec.support.codegen")
local fails = require("spec.support.fails")
local gpu_kernels = require("spec.support.gpu_kernels")
local gpu_layers = require("spec.support.gpu_layers")
local ir = require("tvm.ir")
local luassert = require("luassert")
local onnx_cases = require("spec.support.onnx_cases")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local MODELS = "../shared/models/onnx/"

local function add_kernels(cases, target, runnable)
  local function built(func) return runnable(tvm.build(func, { target = target })) end
  local function scripted(text, tensors)
    return runnable(tvm.script(text, { target = target }):specialize(table.unpack(tensors)))
  end
  for name, define in pairs(gpu_kernels.all) do
    cases[name] = function() gpu_kernels.check(define, built) end
  end
  for name, case in pairs(gpu_kernels.scripts) do
    cases[name] = function() gpu_kernels.check_script(case, scripted) end
  end
  for _, layer in ipairs(gpu_layers.all) do
    cases[layer.name] = function()
      local args = gpu_layers.arguments(layer)
      gpu_layers.check(layer, args, built(args))
    end
  end
end

-- Its threads meet at barriers, which one whose index is bad must still reach.
local function gathered_sum(indices, target, runnable)
  local A, I = te.placeholder({ te.var("n") }), te.placeholder({ 2 }, { dtype = "int64" })
  local scale, shift = te.var("kernel", { dtype = "float32" }), te.var("half", { dtype = "int8" })
  local k, b = te.reduce_axis({ 0, 2 }), nd.zeros({ 1 })
  local B = te.compute({ 1 },
    function() return te.sum(A(I(k)) * scale + shift:astype("float32"), { axis = k }) end)
  local s = te.create_schedule(B)
  s[B]:bind(k, te.thread_axis("threadIdx.x"))
  local run = runnable(tvm.build(s, { A, I, B, scale, shift }, { target = target }))
  run(nd.array({ 5, 6, 7, 8 }), nd.array(indices, { dtype = "int64" }), b, 0.5, -3)
  return b:item()
end

local function add_gathers(cases, target, runnable)
  cases["scalars of each kind"] = function()
    luassert.are.equal(0.5, gathered_sum({ 3, 0 }, target, runnable))
  end
  cases["the error of a bad index"] = function()
    fails("-1099511627776 is not below 4", gathered_sum, { 0, -1 << 40 }, target, runnable)
  end
end

-- Threads pass numbers round a ring, as often as a loop, a branch and a while loop read.
local function check_steered_barriers(target, runnable)
  local load, store, barrier = codegen.load, codegen.store, ir.make("Barrier", {})
  local A, B = codegen.buffer("A", "int32", 3), codegen.buffer("B", "int32", 8)
  local ring = codegen.buffer("ring", "int32", 8, "shared")
  local function thread(t)
    local function turn()
      return codegen.seq({ store(B, t, load(ring, (t + 1) % 8)), barrier,
        store(ring, t, load(B, t)), barrier })
    end
    return codegen.allocate(ring, { store(ring, t, t:astype("int32")), barrier,
      codegen.loop("serial", { 0, load(A, 0) }, turn),
      ir.make("If", { condition = load(A, 1):gt(0), if_true = turn(), if_false = codegen.seq({}) }),
      ir.make("While", { condition = load(ring, 0):lt(load(A, 2)), body = turn() }) })
  end
  local body = codegen.loop("blockIdx.x", 1,
    function() return codegen.loop("threadIdx.x", 8, thread) end)
  local func = ir.make("PrimFunc", { name = "main", params = { A, B }, body = body })
  local b = nd.zeros({ 8 }, { dtype = "int32" })
  runnable(tvm.build(func, { target = target }))(nd.array({ 2, 1, 6 }, { dtype = "int32" }), b)
  luassert.are.same({ 6, 7, 0, 1, 2, 3, 4, 5 }, b:totable())
end

local function check_large_grid(target, runnable)
  local B = te.compute({ 2, 66000 }, function(i, j) return ((i + j) % 251):astype("uint8") end)
  local s, b = te.create_schedule(B), nd.zeros({ 2, 66000 }, { dtype = "uint8" })
  local i, j = s[B]:axes()
  s[B]:bind(i, te.thread_axis("threadIdx.x")):bind(j, te.thread_axis("blockIdx.y"))
  runnable(tvm.build(s, { B }, { target = target }))(b)
  for row, values in ipairs(b:totable()) do
    for column, value in ipairs(values) do assert(value == (row + column - 2) % 251, column) end
  end
end

-- The oracle is the CPU's code. The numbers are small and whole, so any order of sums is exact.
local function check_graph(graph, target, runnable)
  local values = {}
  for i = 1, 32 * 32 do values[i] = i * i % 3 - i % 2 end
  local x, inputs = nd.array(values):reshape({ 32, 32 }), { { name = "x", shape = { 32, 32 } } }
  local got = runnable(tvm.compile(graph, { inputs = inputs, target = target }))(x)
  luassert.are.same(tvm.compile(graph, { inputs = inputs })(x):totable(), got:totable())
end

local GRAPHS = {
  ["a product of two views of one tensor"] = function(x)
    return relay.matmul(relay.reshape(x, { newshape = { 16, 64 } }),
      relay.reshape(x, { newshape = { 64, 16 } }))
  end,
  ["one part of a concatenation from another"] = function(x)
    local y = relay.matmul(x, x)
    return relay.concatenate({ y, relay.matmul(y, x) }, { axis = 1 })
  end,
  ["a chain with more weights than a kernel has buffers"] = function(x)
    local function chain(y)
      for i = 1, 32 do y = relay.abs(y - relay.const(nd.full({ 32 }, 33 - i))) end
      return y
    end
    return chain(relay.matmul(chain(x), x))
  end,
}

local function check_model(folder, target, runnable)
  local model = tvm.compile(folder .. "/model.onnx", { target = target })
  local function tensors(role, count)
    local list = {}
    for i = 1, count do
      list[i] = nd.load(("%s/test_data_set_0/%s_%d.pb"):format(folder, role, i - 1))
    end
    return list
  end
  local results = { runnable(model)(table.unpack(tensors("input", #model.inputs))) }
  for position, expected in ipairs(tensors("output", #model.outputs)) do
    local got = results[position]:reshape({ -1 }):totable()
    for i, value in ipairs(expected:reshape({ -1 }):totable()) do
      luassert.is_near(value, got[i], 1e-4 * math.max(1, math.abs(value)))
    end
  end
end

---@param runnable function From a kernel or a model to a function that is called as it would be.
return function(target, runnable)
  local cases = {
    ["a grid in pieces"] = function() check_large_grid(target, runnable) end,
    ["barriers that data steers"] = function() check_steered_barriers(target, runnable) end,
  }
  add_kernels(cases, target, runnable)
  add_gathers(cases, target, runnable)
  for name, graph in pairs(GRAPHS) do
    cases[name] = function() check_graph(graph, target, runnable) end
  end
  if not onnx_cases.exists(MODELS) then
    require("busted").pending(MODELS .. " is absent")
    return cases
  end
  for _, name in ipairs({ "mnist", "godot_flyby" }) do
    cases["the model " .. name] = function() check_model(MODELS .. name, target, runnable) end
  end
  return cases
end
