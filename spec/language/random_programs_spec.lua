local choices = require("spec.support.choices")
local language = require("spec.support.language")
local random_relay = require("spec.support.random_relay")
local tvm = require("tvm")

local relay, transform = tvm.relay, tvm.relay.transform

local PASSES = {
  transform.ToANormalForm(), transform.ToBasicBlockNormalForm(), transform.ToGraphNormalForm(),
  transform.DeadCodeElimination(), transform.DeadCodeElimination({ inline_once = true }),
  transform.EtaExpand(), transform.Inline({ all = true }), transform.LambdaLift(),
  transform.PartialEvaluate(), transform.EliminateCommonSubexpr(), transform.FoldConstant(),
  transform.Sequential({ transform.ToCPS(), transform.UnCPS() }, { name = "CPS" }),
}

local function check(seed, runs_on_vm)
  math.randomseed(seed)
  local text, expected = random_relay(4)
  local module, names = transform.RemoveUnusedFunctions()(relay.parse(text)), {}
  local function compare(run)
    local x = math.random(0, 9)
    assert.are.same(expected(x), run(module, language.int(x)),
      table.concat(names, " ") .. "\n" .. text)
  end
  compare(language.in_lua)
  if runs_on_vm then compare(language.on_vm) end
  for _, pass in ipairs({ table.unpack(choices.shuffled(PASSES), 1, 4) }) do
    names[#names + 1] = pass.info.name
    local ok, result = pcall(pass, module)
    assert.is_true(ok, ("%s: %s\n%s"):format(table.concat(names, " "), not ok and result, text))
    assert.is_true(relay.analysis.well_formed(result))
    module = language.round_trip(result)
    compare(language.in_lua)
  end
  if runs_on_vm then compare(language.on_vm) end
end

describe("a random program agrees with plain Lua through passes and text,", function()
  local first, count = choices.seeds(8)
  for seed = first, first + count - 1 do
    it("for seed " .. seed, function() check(seed, seed % 4 == 0) end)
  end
  it("for many seeds #heavy", function()
    for seed = 1001, 1040 do check(seed, seed % 4 == 0) end
  end)
end)
