local Sandbox = require("spec.support.sandbox")

describe("the tvm command", function()
  local sandbox
  setup(function() sandbox = Sandbox.new() end)
  teardown(function() sandbox:remove() end)

  it("gives its version and its help", function()
    local version = require("tvm").version
    assert.are.same({ 0, "tvm " .. version .. "\n", "" }, { sandbox:tvm("--version") })
    local status, help = sandbox:tvm("--help")
    assert.are.equal(0, status)
    for _, command in ipairs({ "run", "check", "bench", "inspect" }) do
      assert.matches("\n   " .. command .. " ", help)
      local _, own_help = sandbox:tvm(command, "-h")
      assert.matches("^Usage: tvm " .. command .. ".*%-%-target", own_help)
    end
    assert.are.same({ 2, "", help }, { sandbox:tvm() })
  end)

  for complaint, words in pairs({
    ["unknown command 'rnu'; did you mean 'run'?"] = { "rnu" },
    ["missing argument 'MODEL' (see 'tvm run --help')"] = { "run" },
    ["missing argument 'DIR'"] = { "check" },
    ["did you mean '--threads'?"] = { "bench", "m.onnx", "--thread", "2" },
    ["--threads takes a whole number of at least 1, not '0'"] = { "bench", "m", "--threads=0" },
    ["not 'x=1x'"] = { "run", "m.onnx", "--shape", "x=1x" },
    ["not '1x3'"] = { "run", "m.onnx", "--shape", "1x3" },
    ["not '%s'"] = { "run", "m.onnx", "--constant", "%s" },
    ["--rtol takes a number of at least 0, not '-1'"] = { "check", ".", "--rtol=-1" },
  }) do
    it("has status 2 and one line for: " .. table.concat(words, " "), function()
      local status, out, remarks = sandbox:tvm(table.unpack(words))
      assert.are.same({ 2, "" }, { status, out })
      assert.matches("^tvm: [^\n]*\n$", remarks)
      assert.matches(complaint, remarks, 1, true)
    end)
  end

  it("has status 1 and one line, with no place in the source, for a failure", function()
    sandbox:write_model("odd.onnx", {
      inputs = { { "x", { 2 } } },
      nodes = { { "Fancy", { "x" }, "t", name = "a\27[2J" }, { "Plain", { "t" }, "y" } },
      outputs = { "y" },
    })
    local status, out, remarks = sandbox:tvm("run", "odd.onnx")
    assert.are.same({ 1, "" }, { status, out })
    assert.matches("^tvm: odd.onnx [^\n]*Fancy, in node 'a\\027%[2J'; operator Plain[^\n]*\n$",
      remarks)
    for _, command in ipairs({ "run", "bench", "inspect" }) do
      status, out, remarks = sandbox:tvm(command, "absent.onnx")
      assert.are.same({ 1, "" }, { status, out })
      assert.matches("^tvm: cannot [^\n]*absent.onnx[^\n]*\n$", remarks)
    end
  end)
end)
