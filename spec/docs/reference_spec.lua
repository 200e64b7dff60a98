-- The pages that `make docs` writes, against the source.

local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")

local function check(folder)
  return { shell.try("cd %s && lua5.4 docs/tools/update.lua --check", folder) }
end

describe("the generated pages", function()
  it("are as the source says, and describe every public function", function()
    assert.are.same({ "", 0 }, check("."))
  end)

  it("are called stale if a type or a list of operators differs #heavy", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    shell.run('cp -r docs %s && ln -s "$PWD/lua" "$PWD/spec" %s', sandbox.folder, sandbox.folder)
    sandbox:write("docs/darknet.md", (files.read("docs/darknet.md"):gsub("`reorg` ", "")))
    local page = files.read("docs/reference/arith.md")
    sandbox:write("docs/reference/arith.md", (page:gsub("integer", "number", 1)))
    assert.are.same({ "docs/darknet.md is stale: run `make docs`\n"
      .. "docs/reference/arith.md is stale: run `make docs`\n", 1 }, check(sandbox.folder))
  end)
end)
