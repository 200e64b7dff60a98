local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local nd = tvm.nd

local CASE = "/usr/share/libonnx-testdata/data/node/test_gemm_all_attributes/"
local MODEL = CASE .. "model.onnx"

local function case_tensor(name) return nd.load(CASE .. "test_data_set_0/" .. name .. ".pb") end

describe("tvm.compile", function()
  it("compiles an ONNX file, binds constants, and reports its stages in order", function()
    local stages = {}
    local model = tvm.compile(MODEL, {
      constants = { b = case_tensor("input_1"), c = case_tensor("input_2") },
      threads = 1,
      progress = function(stage, fraction)
        assert.is_true(fraction >= 0 and fraction <= 1)
        if stages[#stages] ~= stage then stages[#stages + 1] = stage end
      end,
    })
    assert.are.same({ "importing", "optimizing", "scheduling", "generating code" }, stages)
    assert.are.equal(1, #model.inputs)
    local outputs = { model(case_tensor("input_0")) }
    graphs.assert_same_tensors({ case_tensor("output_0") }, outputs, "gemm")
  end)

  it("says what is wrong with its arguments", function()
    local function refuses(pattern, path, options)
      assert.error_matches(function() tvm.compile(path, options) end, pattern)
    end
    refuses("expected the path of a model", 3)
    refuses("missing%.onnx", "missing.onnx")
    refuses("cannot read 'model.keras'", "model.keras")
    refuses("did you mean 'shapes'", MODEL, { shape = {} })
    refuses("quantize: there are no samples", MODEL, { quantize = {} })
    refuses("`outputs` lists no name", MODEL, { outputs = {} })
    refuses("'nowhere'", MODEL, { outputs = { "nowhere" } })
  end)
end)
