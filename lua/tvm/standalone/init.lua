-- Exports that a program links with: an object file or C source, each with its header.

local driver = require("tvm.standalone.driver")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local header = require("tvm.standalone.header")
local names = require("tvm.standalone.names")
local plugin = require("tvm.plugin")

local standalone = {}

local function prefix_for(stem)
  local word = names.word(stem:match("[^/]*$"))
  return word:find("^%d") and "model_" .. word or word
end

---Write `path`, which ends with `.o` or `.c`, and the header beside it.
---@param source tvm.DriverSource
---@param path string
function standalone.write(source, path)
  local stem, extension = path:match("^(.*)%.(%w+)$")
  local obstacle = driver.obstacle(source)
  if obstacle then errors.raise("export: '%s' would need the runtime, as %s", path, obstacle) end
  local made = driver.new(source, prefix_for(stem))
  local weights = plugin["codegen.weight_bytes"](source.executables[1])
  local writer = require(extension == "c" and "tvm.standalone.c" or "tvm.standalone.llvm")
  files.write(path, writer.write(made, weights))
  files.write(stem .. ".h", header.write(made, made.variants[1].target.triple))
end

return standalone
