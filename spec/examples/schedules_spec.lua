-- The examples that teach schedules. Each checks its own results, here on sizes with partial tiles.

local Sandbox = require("spec.support.sandbox")

local function count_lines(pattern, ...)
  local sandbox = Sandbox.new()
  local status, out, remarks = sandbox:lua(...)
  sandbox:remove()
  assert.are.equal(0, status, remarks)
  return select(2, out:gsub(pattern, ""))
end

describe("the example", function()
  it("of a matrix product takes seven steps", function()
    assert.are.equal(7, count_lines("%d GFLOP/s\n", "examples/matmul.lua", "263"))
  end)

  it("of a blur has five schedules", function()
    assert.are.equal(5, count_lines("%d ms\n", "examples/blur.lua", "301", "75"))
  end)
end)
