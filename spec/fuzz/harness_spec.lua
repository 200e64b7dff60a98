local Sandbox = require("spec.support.sandbox")
local shell = require("spec.support.shell")

describe("the fuzzer #stress", function()
  it("builds, and each target reads its seeds without a finding", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    shell.run("make -s fuzzer BUILD=%s", sandbox.folder)
    local output = shell.run("spec/fuzz/run %s 1", sandbox.folder)
    for name in pairs(require("spec.fuzz.targets")) do
      assert.matches(name .. " +%d+ s +[1-9]%d* inputs +0 findings", output)
      local replies = shell.try("spec/fuzz/run %s replay %s %s/corpus/seed-?", sandbox.folder, name,
        sandbox:path("fuzz/" .. name))
      assert.matches("accepted", replies)
    end
  end)
end)
