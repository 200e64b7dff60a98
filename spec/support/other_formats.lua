-- Darknet, MXNet and Core ML models for specs and fuzzing, from the conformance scripts.
-- spec/frontend/pack_other_formats.py chooses them.

local files = require("tvm.runtime.files")
local plugin = require("tvm.plugin")

---Their files, by paths such as "darknet_yolo/model.cfg".
return function() return plugin["zip.decode"](files.read("spec/frontend/other_formats.zip")) end
