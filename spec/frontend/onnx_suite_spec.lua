-- ONNX's own conformance cases: every one whose operators the importer has.

local cases = require("spec.support.onnx_cases")
local onnx = require("tvm.frontend.onnx")

local ROOT = "/usr/share/libonnx-testdata/data/"

-- Cases that are not run, by a pattern of their name.
local SKIPPED = {
  ["_FLOAT_to_BFLOAT16"] = "the file stores bfloat16 as uint16, and truncates where ONNX rounds",
  ["_BFLOAT16_to_FLOAT"] = "the file stores bfloat16 as uint16",
  ["downsample_scales_.*_align_corners"] = "it expects a fractional length in the coordinates",
  ["averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"] =
    "ONNX 1.17's file counts taps beyond the padding, where ONNX Runtime does not",
  ["^test_maxunpool_export_with_output_shape"] =
    "ONNX 1.12 counts the indices in another shape than ONNX Runtime and later releases",
  ["^test_adam_multiple"] = "ONNX 1.12 expects an epsilon of 0.01, which its node does not give",
  ["^test_bernoulli"] = "it expects NumPy's random numbers",
  ["^test_training_dropout_default"] = "it expects NumPy's random numbers",
  ["^test_training_dropout_mask"] = "it expects NumPy's random numbers",
  ["^test_training_dropout$"] = "it expects NumPy's random numbers",
}

local function reason_to_skip(name)
  for pattern, reason in pairs(SKIPPED) do
    if name:find(pattern) then return reason end
  end
end

for _, suite in ipairs({ "node", "pytorch-converted", "pytorch-operator" }) do
  describe("ONNX's " .. suite .. " cases", function()
    local names = cases.list(ROOT .. suite)
    if #names == 0 then pending("the package libonnx-testdata is not installed") end
    local unsupported = 0
    for _, name in ipairs(names) do
      local folder = ROOT .. suite .. "/" .. name
      local reason = reason_to_skip(name)
      if #onnx.describe(folder .. "/model.onnx").unsupported > 0 then
        unsupported = unsupported + 1
      elseif reason then
        pending(name .. ": " .. reason)
      else
        it(name, function() cases.check(folder) end)
      end
    end
    if unsupported > 0 then
      pending(("%d of %d need what the importer refuses"):format(unsupported, #names))
    end
  end)
end
