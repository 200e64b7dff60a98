-- TorchScript archives of any code, and changed copies of the fixtures, for specs and the fuzzer.

local files = require("tvm.runtime.files")
local plugin = require("tvm.plugin")

local archives = { FIXTURES = "spec/frontend/pytorch/fixtures" }

---The path of a fixture's model, such as "gelu.export".
function archives.fixture(name)
  local is_exported = name:find("%.export$") or name:find("%.core$")
  return ("%s/%s/model.%s"):format(archives.FIXTURES, name, is_exported and "pt2" or "pt")
end

function archives.entries(name) return plugin["zip.decode"](files.read(archives.fixture(name))) end
function archives.encode(entries) return plugin["zip.encode"](entries) end

---A module with no attributes whose `forward` takes these parameters and has these lines.
---@param pickle? string In place of the module's own.
function archives.script(params, lines, pickle)
  local code = "class M(Module):\n  def forward(self, %s) -> Tensor:\n    %s\n"
  return archives.encode({
    ["m/code/__torch__.py"] = code:format(params, table.concat(lines, "\n    ")),
    ["m/data.pkl"] = pickle or "\x80\2c__torch__\nM\n)\x81}b.",
    ["m/constants.pkl"] = "\x80\2).",
    ["m/version"] = "10\n",
  })
end

return archives
