-- A transformer from Hugging Face, against ONNX Runtime, and the example that uses it.

local compare = require("tvm.cli.compare")
local files = require("tvm.runtime.files")
local json = require("dkjson")
local python_cache = require("spec.support.python_cache")
local shell = require("spec.support.shell")
local tvm = require("tvm")

describe("all-MiniLM-L6-v2 #heavy", function()
  local folder, failure

  lazy_setup(function()
    folder, failure = python_cache("minilm-1", "spec/support/minilm.py",
      "huggingface_hub onnxruntime tokenizers==0.21.4")
  end)

  local function with_model(name, check)
    it(name, function()
      if not folder then return pending("cannot download the model: " .. failure) end
      check()
    end)
  end

  with_model("gives ONNX Runtime's results at every size, from one compile", function()
    local model = tvm.compile(folder .. "/onnx/model.onnx")
    assert.is_nil(model.specializations)
    for number = 0, 4 do
      local case = tvm.nd.load(("%s/%d.npz"):format(folder, number))
      local actual = model(case.input_ids, case.attention_mask, case.token_type_ids)
      assert.is_nil(compare.difference(actual, case.expected, { scaled = 1e-5 }))
    end
  end)

  with_model("has its text tokenised as Hugging Face does", function()
    local tokenize = require("examples.dialogue.wordpiece").load(folder .. "/vocab.txt")
    for _, case in ipairs(json.decode(files.read(folder .. "/tokens.json"))) do
      assert.are.same(case[2], tokenize(case[1], 128), case[1])
    end
    assert.are.same(tokenize("ab", 128), tokenize("a\255\200b", 128))
  end)

  with_model("matches sentences to lines that share no word with them", function()
    assert.matches("^%[Do you have anything to eat.*\n%[I want to buy a weapon.*\nI do not follow",
      shell.run("lua5.4 examples/dialogue/match.lua %s %s %s %s", folder, "I'm starving",
        "Got any swords for sale?", "quarterly tax return"))
  end)
end)
