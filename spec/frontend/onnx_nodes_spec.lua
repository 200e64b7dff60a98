-- Every node case of the current `onnx` package, through `tvm check`. To run only some:
--
--   TVM_ONNX_CASES='^test_scatter ^test_top_k' lua5.4 spec/support/busted.lua --run=heavy \
--     spec/frontend/onnx_nodes_spec.lua

local cases = require("spec.support.onnx_cases")
local files = require("tvm.runtime.files")
local nodes = require("spec.support.onnx_nodes")

local MOST_MISSES = 20

-- What may be refused, by the name that the refusal must give.
local REFUSED_ELEMENTS = { "string", "float8", "float6", "float4", "u?int4", "u?int2" }

---The names in the first column of one of the manual's tables, as a set; and their number.
local function documented(heading)
  local section = files.read("docs/onnx.md"):match("\n## ONNX's node tests\n(.-)\n## ")
  local names, count = {}, 0
  for cell in (section .. "\n"):match("\n| " .. heading .. " |(.-\n)\n"):gmatch("\n| (`.-) |") do
    for name in cell:gmatch("`(.-)`") do names[name], count = true, count + 1 end
  end
  return names, count
end

local misses, miss_count = documented("Cases")

local function is_refusal(message)
  local lacking = message:match("not supported:(.*)") or ""
  for _, elements in ipairs(REFUSED_ELEMENTS) do
    if lacking:find("%f[%w_]" .. elements) then return true end
  end
  return false
end

local function chosen(names)
  local kept, patterns = {}, os.getenv("TVM_ONNX_CASES") or "."
  for _, name in ipairs(names) do
    for pattern in patterns:gmatch("%S+") do
      if name:find(pattern) and kept[#kept] ~= name then kept[#kept + 1] = name end
    end
  end
  return kept
end

local function judge(verdict, miss)
  if verdict == true then return miss and "it passes, but is listed as a miss" end
  if not verdict then return "tvm check ended before it gave a verdict" end
  return not (miss or is_refusal(verdict)) and verdict
end

describe("the node cases of onnx " .. nodes.VERSION, function()
  it("have few listed misses", function() assert.is_true(miss_count <= MOST_MISSES) end)

  it("pass, but for those and for refused elements #heavy", function()
    local root, failure = nodes.fetch()
    if not root then return pending("the package could not be installed: " .. failure) end
    local names = chosen(cases.list(root))
    local verdicts, faults, passed = nodes.check(root, names), {}, 0
    for _, name in ipairs(names) do
      local fault = judge(verdicts[name], misses[name:match("^test_(.*)")])
      if verdicts[name] == true then passed = passed + 1 end
      if fault then faults[#faults + 1] = name .. ": " .. fault end
    end
    assert(#names > 0, "no case was chosen")
    print(("  %d of %d node cases pass"):format(passed, #names))
    assert(#faults == 0, table.concat(faults, "\n"))
  end)
end)
