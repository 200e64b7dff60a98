local Sandbox = require("spec.support.sandbox")

describe("the recursive network over trees", function()
  it("learns arithmetic, and exports a model that takes a tree", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local status, out, remarks = sandbox:lua("examples/trees/main.lua", "network.so")
    assert.are.equal(0, status, remarks)
    assert.is_true(tonumber(out:match("16 leaves: (%d+) of 200")) >= 160, out)
    local model = require("tvm.runtime").load(sandbox:path("network.so"))
    local tree = { tag = "Operation", 0, { tag = "Number", 3 }, { tag = "Number", 4 } }
    assert.are.equal(2, model(tree):item())
  end)
end)
