-- The JavaScript loader of a WebAssembly export, under Node.

local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local fails = require("spec.support.fails")
local shell = require("spec.support.shell")
local tvm = require("tvm")

describe("#heavy the loader of a WebAssembly export", function()
  if devices.missing_tool("wasm") then return pending("node is not installed") end

  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function printed(compiled, statements)
    compiled:export(sandbox:path("a model.wasm"))
    sandbox:write("main.mjs", [[
      import load from "./a%20model.mjs";
      const model = await load();
      const show = (action) => {
        try { console.log(String(action())); } catch (error) { console.log(error.message); }
      };
    ]] .. statements)
    return shell.run("node %s", sandbox:path("main.mjs"))
  end

  it("runs a script in place on arrays of any length", function()
    local script = tvm.script("function(x, dt) for i in parallel(#x) do x[i] = x[i] + dt end end",
      { target = "wasm" })
    assert.are.equal("1.5,2.5,3.5\n2\na model.wasm: 'dt' must be a number\n",
      printed(script:specialize(tvm.nd.zeros({ 1 }), 0.5), [[
        const x = Float32Array.of(1, 2, 3);
        show(() => (model.run({ x, dt: 0.5 }), x));
        show(() => model.run({ x: new Float32Array(1e6), dt: 2 }).x.at(-1));
        show(() => model.run({ x }));]]))
  end)

  it("keeps, saves and resets state, and names a wrong input", function()
    sandbox:write_model("sum.onnx", {
      inputs = { { "x\"</script>", { 2 } }, { "total", { 2 } } },
      nodes = { { "Add", { "x\"</script>", "total" }, "next" }, { "Neg", { "next" }, "y" } },
      outputs = { { "y", { 2 } }, { "next", { 2 } } },
    })
    local model =
      tvm.compile(sandbox:path("sum.onnx"), { state = { total = "next" }, target = "wasm" })
    assert.are.equal("-1,-2\n-2,-4\n-2,-4\n-1,-2\na model.wasm: there is no input 'z'\n"
      .. "a model.wasm: 'x\"</script>' must have 2 elements\n", printed(model, [[
        const name = model.inputs[0].name, step = () => model.run({ [name]: [1, 2] }).y;
        show(step);
        const saved = model.getState();
        show(step), model.setState(saved), show(step), model.reset(), show(step);
        show(() => model.run({ z: [1] }));
        show(() => model.run({ [name]: [1] }));]]))
  end)

  it("is refused for another target", function()
    local model = tvm.compile(function(x) return -x end, { inputs = { { shape = { 2 } } } })
    fails("compile it with the target 'wasm'", model.export, model, sandbox:path("a.wasm"))
  end)
end)
