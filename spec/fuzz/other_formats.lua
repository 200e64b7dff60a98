-- The Darknet, MXNet and Core ML targets. An input for a pair of files is the description, a zero
-- byte, and the weights.

local files = require("tvm.runtime.files")
local fixtures = require("spec.support.other_formats")
local lists = require("tvm.runtime.lists")
local mutations = require("spec.fuzz.mutations")
local relay = require("tvm.relay")

local function each_fixture(ending, visit)
  local all = fixtures()
  for _, path in ipairs(lists.sorted_keys(all)) do
    if path:sub(-#ending) == ending then visit(all[path], path:sub(1, -#ending - 1), all) end
  end
end

---MXNet's files have no shapes, so each input is given one.
local function import(format, path)
  local shapes = {}
  for _, input in ipairs(require("tvm.frontend." .. format).read(path, {}).inputs) do
    shapes[input.name] = not input.shape and { 2, 3, 6, 6 } or nil
  end
  return relay.transform.InferType()((relay.frontend["from_" .. format](path, { shapes = shapes })))
end

local function pair(format, description, weights, extension)
  return {
    longest = 1 << 15,
    read = function(input, context)
      local text, bytes = input:match("^([^\0]*)\0?(.*)$")
      local path = context.file(extension, bytes)
      files.write(path:sub(1, -#extension - 2) .. description, text)
      return import(format, path)
    end,
    seeds = function(add)
      each_fixture(description, function(text, stem, all)
        add(text .. "\0" .. (all[stem .. weights] or ("<i8i8i8i8"):pack(0x112, 0, 0, 0)))
      end)
    end,
  }
end

return {
  darknet = pair("darknet", ".cfg", ".weights", "weights"),
  mxnet = pair("mxnet", "-symbol.json", "-0000.params", "params"),
  coreml = {
    longest = 1 << 15,
    mutate = mutations.protobuf,
    read = function(input, context) return import("coreml", context.file("mlmodel", input)) end,
    seeds = function(add) each_fixture(".mlmodel", function(bytes) add(bytes) end) end,
  },
}
