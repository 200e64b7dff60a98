-- The MXNet importer: a -symbol.json and its .params become a relay module and its weights.

---@type tvm.Importer
local mxnet = {
  read = require("tvm.frontend.mxnet.model_file").read,
  translations = require("tvm.frontend.mxnet.translations"),
  Call = require("tvm.frontend.common.call"),
}

return mxnet
