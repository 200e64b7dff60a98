-- Every node case of the current `onnx` package, through `tvm check`. To run only some:
--
--   TVM_ONNX_CASES='^test_scatter ^test_top_k' lua5.4 spec/support/busted.lua --run=heavy \
--     spec/frontend/onnx_nodes_spec.lua

local cases = require("spec.support.onnx_cases")
local files = require("tvm.runtime.files")
local nodes = require("spec.support.onnx_nodes")

local MOST_MISSES = 20

-- Elements that are refused, by the name that the refusal must give.
local REFUSED = { "string", "float8", "float6", "float4", "u?int4", "u?int2" }

---The rows of the manual's table of misses: the reason for each case.
local function documented_misses()
  local misses, count = {}, 0
  local section = files.read("docs/operators.md"):match("\n## ONNX's node tests\n(.-)\n## ")
  for names, reason in section:gmatch("\n| (`.-) | (.-) |") do
    for name in names:gmatch("`(.-)`") do misses["test_" .. name], count = reason, count + 1 end
  end
  return misses, count
end

local function is_refusal(message)
  for _, elements in ipairs(REFUSED) do
    if message:lower():find("%f[%w]" .. elements) then return message:find("not supported") end
  end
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
  local misses, miss_count = documented_misses()

  it("have few listed misses", function() assert.is_true(miss_count <= MOST_MISSES) end)

  it("pass, but for those and for refused elements #heavy", function()
    local root, failure = nodes.fetch()
    if not root then return pending("the package could not be installed: " .. failure) end
    local names = chosen(cases.list(root))
    local verdicts, faults, lacking, passed = nodes.check(root, names), {}, {}, 0
    for _, name in ipairs(names) do
      local fault = judge(verdicts[name], misses[name])
      if verdicts[name] == true then passed = passed + 1 end
      if fault then
        local is_lacking = fault:find("what is not supported")
        table.insert(is_lacking and lacking or faults, name .. ": " .. fault)
      end
    end
    assert(#names > 0, "no case was chosen")
    print(("  %d of %d node cases pass"):format(passed, #names))
    if #lacking > 0 then print("  not supported:\n    " .. table.concat(lacking, "\n    ")) end
    assert(#faults == 0, table.concat(faults, "\n"))
    if #lacking > 0 then pending(#lacking .. " cases need what is not supported") end
  end)
end)
