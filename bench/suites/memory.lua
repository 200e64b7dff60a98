-- The most memory that a C program has, which loads an export and runs it once.

local exports = require("bench.exports")

local suite = {
  title = "Peak memory of a process",
  peer = "ONNX Runtime",
  means = { { name = "all", patterns = { "" } } },
  format = require("tvm.cli.console").bytes,
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return exports.cases(settings, exports.first_result(settings, "%S+$"))
end

return suite
