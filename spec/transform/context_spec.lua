local fails = require("spec.support.fails")
local tvm = require("tvm")
local nd, relay, te, tir, transform = tvm.nd, tvm.relay, tvm.te, tvm.tir, tvm.transform
local PassContext = transform.PassContext

local A = te.placeholder({ 8 }, { name = "A" })
local B = te.compute({ 8 }, function(i) return A(i) + 1 end, { name = "B" })
local schedule = te.create_schedule(B)
schedule[B]:vectorize(B.op.axis[1])

local function build() return tvm.build(schedule, { A, B }) end

local function graph()
  local x = relay.var("x", { shape = { 4 } })
  return relay.module({ main = relay.func({ x }, relay.nn.relu(x + 1) * 2) })
end

-- The names of the passes that start while `body` runs under those options.
local function names_run(given, body, ...)
  local names = {}
  given.trace = function(_, info, is_before) names[#names + 1] = is_before and info.name or nil end
  PassContext(given):run(body, ...)
  return table.concat(names, " ")
end

local function idle(name, given) return tir.pass(name, function(func) return func end, given) end

describe("a Sequential", function()
  local func = tvm.lower(schedule, { A, B })
  local sequence = transform.Sequential({
    idle("a"), idle("b", { opt_level = 2 }), idle("c", { opt_level = 3, required = { idle("d") } }),
  })

  it("runs what the context enables", function()
    assert.are.equal("a b", names_run({}, sequence, func))
    assert.are.equal("a b d c", names_run({ opt_level = 3 }, sequence, func))
    assert.are.equal("a d c", names_run({ opt_level = 0, required_pass = { "c" } }, sequence, func))
    assert.are.equal("b", names_run({ disabled_pass = { "a" } }, sequence, func))
  end)

  it("refuses what is no pass, and IR of another kind", function()
    fails("pass 2 is nil", transform.Sequential, { idle("a"), nil, idle("b") })
    fails("must be in a list", transform.Sequential, idle("a"))
    fails("pass 'a' must take a PrimFunc, not a Module", sequence, graph())
    fails("must return a Module", transform.module_pass(function() end), graph())
    fails("must return a Function", transform.function_pass(function() return 1 end), graph())
  end)
end)

describe("a PassContext", function()
  it("is current only inside its scope, whatever ends that", function()
    local outside, context = PassContext.current(), PassContext({ opt_level = 1 })
    do
      local _ <close> = context:enter()
      assert.are.equal(context, PassContext.current())
      local failing = PassContext({ trace = function() error("stop") end })
      fails("stop", failing.run, failing, build)
      assert.are.equal(context, PassContext.current())
    end
    coroutine.wrap(function() context:run(coroutine.yield) end)()
    assert.are.equal(outside, PassContext.current())
    build()
  end)

  it("checks its options, and hands its config to passes", function()
    fails("did you mean 'opt_level'", PassContext, { opt_levl = 1 })
    fails("did you mean 'tir.add_lower_pass'", PassContext,
      { config = { ["tir.add_lowerpass"] = {} } })
    transform.register_config("spec.limit", "integer")
    fails("must be an integer", PassContext, { config = { ["spec.limit"] = "many" } })
    local seen
    local reader = transform.module_pass(function(module, context)
      seen = context.config["spec.limit"]
      return module
    end)
    PassContext({ config = { ["spec.limit"] = 3 } }):run(reader, graph())
    assert.are.equal(3, seen)
  end)

  it("dumps and times the built-in loop passes", function()
    local file <close> = io.tmpfile()
    local context = PassContext({ dump = file })
    context:run(build)
    transform.PrintIR("mine", { file = file })(graph())
    file:seek("set")
    assert.matches("after Simplify.*vectorized.*after VectorizeLoop.*ramp.*%-%- mine.*relu",
      file:read("a"))
    assert.matches("ms +1  VectorizeLoop", tostring(context:times()))
  end)

  it("disables a built-in pass, unless code generation needs it", function()
    local kernel = PassContext({ disabled_pass = { "VectorizeLoop" } }):run(build)
    local b = nd.empty({ 8 })
    assert.is_nil(kernel:get_source("tir"):find("ramp"))
    kernel(nd.full({ 8 }, 2), b)
    assert.are.same({ 3, 3, 3, 3, 3, 3, 3, 3 }, b:totable())
    local context = PassContext({ disabled_pass = { "StorageFlatten" } })
    fails("'StorageFlatten' cannot be disabled", context.run, context, build)
  end)

  it("governs a graph's build", function()
    assert.matches("^BindParams .*SimplifyExpr .* FuseOps MarkViews$",
      names_run({}, relay.optimize, graph()))
    assert.are.equal("BindParams CallExternal FuseOps",
      names_run({ opt_level = 0 }, relay.optimize, graph()))
    local kernels = 0
    local counting = tir.pass("count", function(func)
      kernels = kernels + 1
      return func
    end)
    local model = PassContext({
      disabled_pass = { "FuseOps" }, config = { ["tir.add_lower_pass"] = { counting } },
    }):run(relay.build, graph())
    assert.are.equal(3, kernels)
    assert.are.same({ 0, 0, 2, 4 }, model(nd.array({ -2, -1, 0, 1 })):totable())
  end)
end)
