-- The PyTorch importer, for the archives of torch.export and of TorchScript.
--
-- Either holds a program, whose tensors change in place. It is run on graph values: what is known
-- now is computed, and the rest becomes the graph. `exported/` and `script/` read and run the two
-- kinds, `program/` has what they share, and `operators/` translates ATen's operators.

local Archive = require("tvm.frontend.pytorch.archive")

---@class tvm.TorchOptions: tvm.ImportOptions
---@field dtypes? table<string, string> Of the inputs of TorchScript, which does not state them.

---@class tvm.TorchImporter: tvm.Importer
local pytorch = {
  read = Archive.read_model,
  translations = require("tvm.frontend.pytorch.translations"),
  options = { dtypes = "table" },
  Call = require("tvm.frontend.pytorch.program.call"),
}

return pytorch
