-- Files, paths and locales as users have them. The variants of each tensor format are in
-- spec/runtime/.

local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd = tvm.nd

local FOLDER = "Mes modèles (été) $HOME 100%s 'x' \"y\"/"
local MODEL = { inputs = { { "x", { 2 } } }, outputs = { "y" },
  initializers = { w = { shape = { 2 }, external = { location = "poids é.bin" } } },
  nodes = { { "Mul", { "x", "w" }, "y" } } }

describe("a path with spaces, accents and quotes, and an extension in capitals", function()
  local sandbox

  lazy_setup(function()
    sandbox = Sandbox.new()
    sandbox:write_model(FOLDER .. "-modèle 1.ONNX", MODEL)
    sandbox:write(FOLDER .. "poids é.bin", string.pack("<ff", 0.5, 2))
    sandbox:save(FOLDER .. "entrée.NPY", { 3, 4 })
  end)

  lazy_teardown(function() sandbox:remove() end)

  local function succeed(...)
    local status, _, remarks = sandbox:tvm(...)
    assert.are.equal(0, status, remarks)
  end

  it("is compiled, exported, run and saved to", function()
    succeed("compile", FOLDER .. "-modèle 1.ONNX", "-o", FOLDER .. "-modèle 1.SO")
    for _, name in ipairs({ "-modèle 1.ONNX", "-modèle 1.SO" }) do
      succeed("run", FOLDER .. name, "--input", "x=" .. FOLDER .. "entrée.NPY", "-o",
        FOLDER .. "sortie.NPZ")
      assert.are.same({ 1.5, 8 }, nd.load(sandbox:path(FOLDER .. "sortie.NPZ")).y:totable())
      os.remove(sandbox:path(FOLDER .. "sortie.NPZ"))
    end
  end)

  it("is exported to as C that compiles", function()
    succeed("compile", FOLDER .. "-modèle 1.ONNX", "-o", FOLDER .. "modèle 1.c")
    shell.run("cc -fsyntax-only -Wall -Werror %s", sandbox:path(FOLDER .. "modèle 1.c"))
  end)

  it("holds Relay text with a byte-order mark and CRLF", function()
    sandbox:write(FOLDER .. "programme.RLY",
      "\u{FEFF}// été\r\ndef @main(%x: Tensor[(2), float32]) {\r\n  %x * 0.5f\r\n}\r\n")
    local model = tvm.compile(sandbox:path(FOLDER .. "programme.RLY"))
    assert.are.same({ 1.5, 2 }, model(nd.array({ 3, 4 })):totable())
  end)
end)

it("reads a script with a byte-order mark and CRLF, and counts its lines", function()
  local text = "\u{FEFF}function(a) -- été\r\n  a[0] = 0.5\r\n  a[1] = 2\r\nend\r\n"
  local a = nd.zeros({ 2 })
  tvm.script(text)(a)
  assert.are.same({ 0.5, 2 }, a:totable())
  require("spec.support.fails")("3", tvm.script(text), nd.zeros({ 1 }))
end)

-- Turkish has a decimal comma, letters beyond ASCII, and a capital of `i` that is not `I`.
describe("under a Turkish locale #heavy", function()
  local sandbox

  lazy_setup(function()
    sandbox = Sandbox.new()
    shell.run("localedef -i tr_TR -f ISO-8859-9 %s", sandbox:path("locales/tr_TR"))
    for _, locale in ipairs({ "C", "tr_TR" }) do
      shell.run("mkdir %s && LOCPATH=%s lua5.4 spec/support/written_forms.lua %s %s",
        sandbox:path(locale), sandbox:path("locales"), locale, sandbox:path(locale))
    end
  end)

  lazy_teardown(function() sandbox:remove() end)

  it("all that is written and read back is the same", function()
    assert.matches("0.375", files.read(sandbox:path("C/results.txt")), 1, true)
    shell.run("diff -r %s %s", sandbox:path("C"), sandbox:path("tr_TR"))
  end)
end)
