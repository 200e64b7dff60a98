-- Every TensorFlow Lite operator, in each arithmetic, against LiteRT's reference kernels.

local cases = require("spec.support.tflite.cases").all
local litert = require("spec.support.tflite.litert")
local shell = require("spec.support.shell")

-- The next layer quantises their floats, where a last bit may become a whole step.
local EXACT_HYBRIDS =
  { BATCH_MATMUL = true, CONV_2D = true, DEPTHWISE_CONV_2D = true, FULLY_CONNECTED = true }

for _, group in ipairs({ "element", "layer", "shape" }) do
  require(("spec.support.tflite.%s_cases"):format(group))
end

describe("TFLite operators", function()
  it("each have a case, but for the random ones", function()
    local has_case, missing =
      { MULTINOMIAL = true, RANDOM_STANDARD_NORMAL = true, RANDOM_UNIFORM = true }, {}
    for _, case in ipairs(cases) do has_case[case.op] = true end
    for name, translation in pairs(require("tvm.frontend.tflite.translations")) do
      if not (has_case[name] or translation.operator.is_internal) then
        table.insert(missing, name)
      end
    end
    assert.are.same({}, missing)
  end)
end)

describe("LiteRT agrees #heavy", function()
  local scratch, runs = nil, {}
  local function folder_of(number) return ("%s/%d"):format(scratch, number) end

  lazy_setup(function()
    local folders = {}
    scratch = shell.new_folder()
    for number, case in ipairs(cases) do
      local bytes
      folders[number], bytes, runs[number] = folder_of(number), case.make()
      litert.prepare(folders[number], bytes, runs[number])
      -- The reference kernel, unlike TensorFlow and the ordinary one, omits the last neighbour.
      if case.op == "LOCAL_RESPONSE_NORMALIZATION" then
        shell.write(folders[number] .. "/optimized", "")
      end
    end
    litert.answer(folders)
  end)

  lazy_teardown(function() shell.remove(scratch) end)

  for number, case in ipairs(cases) do
    it("on " .. case.name, function()
      litert.check(folder_of(number), runs[number], case.kind == "h" and EXACT_HYBRIDS[case.op])
    end)
  end
end)
