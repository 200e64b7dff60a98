-- Loading an export from C, through its first result.

local exports = require("bench.exports")

local suite = {
  title = "From loading an export to its first result",
  peer = "ONNX Runtime",
  means = { { name = "all", patterns = { "" } } },
}

---@param settings bench.Settings
---@return bench.Case[]
---@return string? note
function suite.cases(settings)
  return exports.cases(settings, exports.first_result(settings, "^%S+"))
end

return suite
