local choices = require("spec.support.choices")
local compare_network = require("spec.support.compare_network")
local knobs = require("tvm.schedule.knobs")
local tvm = require("tvm")

local relay = tvm.relay

local TOLERANCES = { float32 = 2e-5, float16 = 1e-2 }

describe("a knob", function()
  local function ask()
    return { knobs.choose("tile", 4, { 8, 2 }), knobs.size("tile", 16, 32),
      knobs.flag("pack", true) }
  end

  it("gives its default outside tuning", function() assert.same({ 4, 16, true }, ask()) end)

  it("takes a choice, and numbers its namesakes", function()
    local values, seen = knobs.with({ tile = 2.0, ["tile.2"] = 32, pack = false }, ask)
    assert.same({ 2, 32, false }, values)
    assert.equal("integer", math.type(values[1]))
    assert.same({ 16, 32, 8, 4, 24, 12 }, seen[2].alternatives)
  end)

  it("ignores a choice that is no alternative", function()
    assert.same({ 4, 16, true }, (knobs.with({ tile = 0, ["tile.2"] = 64, pack = "no" }, ask)))
  end)

  it("is back at its default after an error", function()
    assert.is_false((pcall(knobs.with, { tile = 8 }, error)))
    assert.equal(4, ask()[1])
  end)
end)

local function build_at_random(module, options)
  local choose = knobs.choose
  finally(function() knobs.choose = choose end)
  function knobs.choose(_, default, alternatives)
    local values = type(alternatives) == "function" and alternatives() or alternatives
    if #values == 0 or choices.chance(0.3) then return default end
    return values[math.random(#values)]
  end
  return knobs.under({ choices = {} }, relay.build, module, options)
end

local function compare(seed) compare_network(seed, build_at_random, TOLERANCES) end

describe("a random network with random choices", function()
  local first, count = choices.seeds(50)
  for seed = first, first + count - 1 do
    local tag = seed < first + 5 and "" or " #heavy"
    it(("keeps its values, for seed %d%s"):format(seed, tag), function() compare(seed) end)
  end
end)

describe("a workload's key", function()
  local function keys_of(name, seed, batch)
    local x = relay.var(name, { shape = { batch, 24 } })
    local weight = tvm.nd.random({ 40, 24 }, { seed = seed })
    local module = relay.module(
      { main = relay.func({ x }, relay.nn.relu(relay.nn.dense(x, weight))) })
    local keys = {}
    local tuning = { choices = {}, observe = function(site) keys[site.kind] = site.key end }
    knobs.under(tuning, relay.build, module)
    return keys
  end

  it("holds no name and no weight", function()
    assert.same(keys_of("x", 1, tvm.te.size_var("n")), keys_of("y", 2, tvm.te.size_var("batch")))
    assert.not_equal(keys_of("x", 1, 8).kernel, keys_of("x", 1, 9).kernel)
  end)

  -- Stored records hold these. Never change them.
  it("is that of the first release with records", function()
    assert.same({ graph = "d8fc64a6039d4487", layer = "7065f943e51f9b3f",
      kernel = "8e0a09c754f9a939" }, keys_of("x", 1, 8))
  end)
end)
