-- The Darknet importer: a .cfg and its .weights become a relay module and its weights.

---@type tvm.Importer
local darknet = {
  read = require("tvm.frontend.darknet.model_file").read,
  translations = require("tvm.frontend.darknet.translations"),
  Call = require("tvm.frontend.common.call"),
}

return darknet
