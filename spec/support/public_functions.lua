-- Every function that a user can reach: those of the modules under `tvm`, and the methods,
-- operators and fields of one object of each class.

local fenced = require("spec.support.fenced")
local lists = require("tvm.runtime.lists")
local members = require("spec.support.members")
local native = require("tvm.native")
local tvm = require("tvm")

local nd, relay, te, tir = tvm.nd, tvm.relay, tvm.te, tvm.tir

local public = {}

local function compiled_objects(objects)
  local inputs = { { name = "x", shape = { "n", 3 } } }
  objects.model = tvm.compile(function(x) return x + 1 end, { inputs = inputs })
  objects.vm_model = tvm.compile(function(x) return relay.argwhere(x) end, { inputs = inputs })
  objects.kernel = tvm.build({ objects.placeholder, objects.computed })
end

local function tuning_objects(objects)
  local autotvm = tvm.autotvm
  objects.template = autotvm.template("x", function()
    local A = te.placeholder({ 4 })
    local B = te.compute({ 4 }, function(i) return A(i) end)
    objects.config = autotvm.get_config()
    objects.config:define_knob("x", { 1, 2 })
    objects.config:define_split("tile", B.op.axis[1], { num_outputs = 2 })
    return te.create_schedule(B), { A, B }
  end)
  objects.task = autotvm.task.create("x")
  objects.space, objects.split = objects.task.config_space, objects.config.tile
  objects.tuner = autotvm.tuner.RandomTuner(objects.task)
end

local function distant_objects(objects)
  objects.queue = fenced.queue()
  objects.remote, objects.remote_model, objects.remote_kernel =
    fenced.remote(objects.model, objects.kernel)
  objects.remote_tensor = objects.remote:upload(objects.tensor)
end

local compiled

-- New objects by name. Those that take a compile are made once, and cloned where they can be.
function public.objects()
  local A = te.placeholder({ 2, 3 }, { name = "A" })
  local k = te.reduce_axis({ 0, 3 }, { name = "k" })
  local B = te.compute({ 2 }, function(i) return te.sum(A(i, k), { axis = k }) end, { name = "B" })
  local schedule, x = te.create_schedule(B), relay.var("x", { shape = { 2, 3 } })
  local func = relay.func({ x }, x + 1)
  local objects = {
    tensor = nd.zeros({ 2, 3 }),
    size = te.var("n"),
    expression = A(0, 0) + 1,
    placeholder = A,
    computed = B,
    operation = B.op,
    axis = B.op.axis[1],
    reduce_axis = k,
    schedule = schedule,
    stage = schedule[B],
    loops = tvm.lower(te.create_schedule(B), { A, B }),
    value = x,
    func = func,
    module = relay.module({ main = func }),
    pass = tir.pass("same", function(loops) return loops end),
    context = tvm.transform.PassContext(),
    target = tvm.target.create("llvm"),
    analyzer = tvm.arith.Analyzer(),
    script = tvm.script("function(a) a[0][0] = 1 end"),
    jitted = tvm.jit(function(a) return a end),
    optimizer = tvm.optim.sgd({ x = nd.zeros({ 2, 3 }) }, { rate = 0.1 }),
  }
  objects.statement = objects.loops.body
  if not compiled then
    compiled = setmetatable({}, { __index = objects })
    compiled_objects(compiled)
  end
  objects.kernel, objects.model = compiled.kernel, compiled.model:clone()
  objects.vm_model = compiled.vm_model:clone()
  objects.job = compiled.model:clone():steps({ x = nd.zeros({ 2, 3 }) })
  tuning_objects(objects)
  distant_objects(objects)
  return objects
end

local function add_module(entries, module, prefix, seen)
  local found = members.of(module)
  for _, key in ipairs(lists.sorted_keys(found)) do
    local member = found[key]
    if not seen[member] and not native.type_of(member) then
      seen[member] = true
      local name = prefix .. "." .. key
      if members.is_callable(member) then entries[#entries + 1] = { name = name, call = member } end
      if type(member) == "table" then add_module(entries, member, name, seen) end
    end
  end
end

local function add_methods(entries, object, owner, seen)
  local found = members.of(object)
  for key, member in pairs(getmetatable(object) or {}) do
    if type(key) == "string" and key:find("^__") and key ~= "__gc" then found[key] = member end
  end
  for _, key in ipairs(lists.sorted_keys(found)) do
    if type(found[key]) == "function" and not seen[found[key]] then
      seen[found[key]] = true
      entries[#entries + 1] = { name = owner .. ":" .. key, call = found[key], owner = owner }
    end
  end
end

-- Each has a `name` and a `call`; a method's `owner` is its object's name in `public.objects()`.
function public.list()
  local entries, seen, objects = {}, {}, public.objects()
  add_module(entries, tvm, "tvm", seen)
  for _, name in ipairs(tvm.topi.operator.names()) do
    local call = relay
    for key in name:gmatch("[^.]+") do call = call[key] end
    if not seen[call] then entries[#entries + 1] = { name = "tvm.relay." .. name, call = call } end
  end
  for _, owner in ipairs(lists.sorted_keys(objects)) do
    add_methods(entries, objects[owner], owner, seen)
  end
  return entries
end

return public
