-- The target for PyTorch's archives, whose checksums would hide every change from their readers.
-- An input is a fixture's name, the path of one file in it, and what that file holds instead.

local archives = require("spec.frontend.pytorch.archives")
local cases = require("spec.support.onnx_cases")
local lists = require("tvm.runtime.lists")
local mutations = require("spec.fuzz.mutations")
local tvm = require("tvm")

local VECTOR = { x = { 3 } }

---The shapes of the fixtures that do not state them.
local SHAPES = {
  ["branches.script"] = VECTOR,
  ["gelu.script"] = { input = { 2 } },
  ["layers.trace"] = { input = { 2, 2, 4, 4 } },
  ["lazy.script"] = VECTOR,
  ["loops.script"] = VECTOR,
  ["quantized.trace"] = { x = { 2, 2, 4, 4 } },
  ["raises.script"] = VECTOR,
  ["structures.script"] = { x = { 3 }, state_0 = { 3 }, state_1 = { 4 } },
}

local originals = {}
for _, name in ipairs(cases.list(archives.FIXTURES, "case.json")) do
  originals[name] = archives.entries(name)
end

local target = { mutate = mutations.text, longest = 1 << 15 }

function target.seeds(add)
  for _, name in ipairs(lists.sorted_keys(originals)) do
    for _, path in ipairs(lists.sorted_keys(originals[name])) do
      local is_parsed = path:find("%.py$") or path:find("%.pkl$") or path:find("%.json$")
      if is_parsed then add(("%s %s\n%s"):format(name, path, originals[name][path])) end
    end
  end
end

function target.read(input, context)
  local name, path, content = input:match("^(%S+) (%S+)\n(.*)")
  if not (originals[name] or {})[path] then return end
  local entries = {}
  for own, bytes in pairs(originals[name]) do entries[own] = own == path and content or bytes end
  return (tvm.relay.frontend.from_pytorch(context.file("pt", archives.encode(entries)),
    { shapes = SHAPES[name] }))
end

return target
