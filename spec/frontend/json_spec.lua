-- The JSON in models' files.

local fails = require("spec.support.fails")
local json = require("tvm.frontend.common.json")

describe("a model's JSON", function()
  it("becomes tables that a reader may add to", function()
    local value = json.decode('{"a": [1, null, {"b": 2}]}', false)
    value[1], value.a.name = true, "x"
    assert.same({ true, a = { 1, false, { b = 2 }, name = "x" } }, value)
  end)

  it("is refused if an object has an item with no key, or a list has a key", function()
    for _, text in ipairs({ '{"a" 1}', '{"a": {"b"1"c", "d": 2}}', '[1, "a": 2]', "{1: 2}" }) do
      fails("not valid JSON", json.decode, text)
    end
  end)
end)
