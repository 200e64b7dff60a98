local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local HOSTILE = '</template><script>document.title = "run"</script>" -> $ %1 \255'

describe("tvm inspect --html", function()
  local sandbox

  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function report(model)
    sandbox:write_model("model.onnx", model)
    local status, _, remarks = sandbox:tvm("inspect", "model.onnx", "--html", "page.html")
    assert.are.equal(0, status, remarks)
    return files.read(sandbox:path("page.html"))
  end

  local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

  local layer = {
    inputs = { { "x", { "n", 8 } }, { "w", { 8, 4 } } },
    outputs = { "y" },
    nodes = { { "MatMul", { "x", "w" }, "t", name = HOSTILE }, { "Relu", { "t" }, "y" } },
  }

  it("shows what fused, with shapes, counts, a time, a limit and loops", function()
    local page = report(layer)
    assert.matches(">matmul + relu</td>", page, 1, true)
    assert.matches("<td>float32[1, 4]</td>", page, 1, true)
    -- 1 * 8 * 4 multiply-adds, and 4 bytes for each of 8 + 32 + 4 elements.
    assert.matches('data%-key="32">32</td><td class="number" data%-key="176">', page)
    assert.matches("<dt>Time</dt><dd>[%d.]+ .s; %a+ alone would take", page)
    assert.matches("<pre>function fused_matmul_relu.- do\n", page)
    assert.are.same({ 4, 3 }, { count(page, '<g class="node'), count(page, '<path class="edge') })
  end)

  it("keeps names as text, and refers to no other file", function()
    local page = report(layer)
    assert.matches("&lt;/template&gt;&lt;script&gt;document.title = &quot;run&quot;", page, 1, true)
    assert.are.equal(1, count(page, "<script"))
    assert.is_not_nil(utf8.len(page))
    assert.are.equal(0, count(page, "src=") + count(page, 'href="[^#]') + count(page, "https?:"))
  end)

  it("cuts a long graph into sheets", function()
    local nodes = {}
    for number = 1, 130 do nodes[number] = { "Softmax", { "t" .. number - 1 }, "t" .. number } end
    local page = report({ inputs = { { "t0", { 2, 3 } } }, outputs = { "t130" }, nodes = nodes })
    assert.matches("Main, sheet 2 of 2", page)
    assert.are.same({ 130, 1 }, { count(page, "<tr data%-id"), count(page, '"node earlier"') })
  end)

  it("shows a model that specialises, as it is compiled for the inputs", function()
    sandbox:write_model("model.onnx", {
      inputs = { { "x", { "n", 3 } } },
      outputs = { "y" },
      nodes = { { "Squeeze", { "x" }, "t" }, { "Exp", { "t" }, "y" } },
    })
    sandbox:save("x.npy", { { 1, 2, 3 } })
    assert.are.equal(0,
      (sandbox:tvm("inspect", "model.onnx", "-i", "x.npy", "--html", "page.html")))
    assert.matches(">exp</td>", files.read(sandbox:path("page.html")))
  end)

  it("shows a graph in Relay's text, and refuses a program", function()
    local function inspect(text)
      files.write(sandbox:path("model.rly"), text)
      return sandbox:tvm("inspect", "model.rly", "--html", "page.html")
    end
    local header = "def @main(%x: Tensor[(2, 3), float32]) -> Tensor[(2, 3), float32] "
    assert.are.equal(0, (inspect(header .. "{ exp(%x) }")))
    assert.matches(">exp</td>", files.read(sandbox:path("page.html")))
    local status, _, remarks = inspect(header .. "{ @main(exp(%x)) }")
    assert.are.equal(1, status)
    assert.matches("this is a program", remarks)
  end)

  it("fails, and writes nothing, if the model does not compile", function()
    sandbox:write_model("model.onnx",
      { inputs = { { "x", { 2 } } }, outputs = { "y" }, nodes = { { "Fancy", { "x" }, "y" } } })
    local status, _, remarks = sandbox:tvm("inspect", "model.onnx", "--html", "page.html")
    assert.are.equal(1, status)
    assert.matches("does not compile.*Fancy", remarks)
    assert.is_nil(lfs.attributes(sandbox:path("page.html")))
  end)

  it("#heavy opens on the slowest kernel in Chromium", function()
    local missing = devices.missing_command("chromium")
    if missing then return pending(missing) end
    report(layer)
    -- Chromium's own sandbox cannot start as root.
    local dom = shell.run("timeout 300 chromium --headless --no-sandbox --disable-gpu "
      .. "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=%s --dump-dom %s 2>/dev/null",
      sandbox:path("profile"), "file://" .. sandbox:path("page.html"))
    assert.matches('<div id="details"><h2>#3 matmul %+ relu</h2>.-<pre>function', dom)
    assert.matches("<title>model.onnx</title>", dom, 1, true)
  end)
end)
