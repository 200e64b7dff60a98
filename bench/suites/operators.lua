-- Every family of operators, each operator alone, on seeded random shapes both small and large.

local operators = require("bench.operators")
local peers = require("bench.peers")
local turns = require("bench.turns")

local ROUNDS, SAMPLE_SECONDS = 2, 0.001

local suite = { title = "Operators alone", peer = "ONNX Runtime" }

local function mean_timing(results, side)
  local logarithms, spreads = 0, 0
  for _, result in ipairs(results) do
    logarithms = logarithms + math.log(result[side].median)
    spreads = spreads + result[side].spread / result[side].median
  end
  local median = math.exp(logarithms / #results)
  return { median = median, spread = median * spreads / #results }
end

local function measure(settings, threads, ours, load_peer)
  local peer, _ <close> = load_peer(threads)
  return turns.alternate(settings.quick and 1 or ROUNDS, turns.of(ours, SAMPLE_SECONDS),
    turns.of(peer, SAMPLE_SECONDS))
end

local function prepare(settings, cases)
  local sides = {}
  for position, case in ipairs(cases) do sides[position] = { operators.prepare(case) } end
  return function(threads)
    local results, worst = {}, nil
    for position, case in ipairs(cases) do
      results[position] = measure(settings, threads, table.unpack(sides[position]))
      local ratio = results[position].peer.median / results[position].ours.median
      if not worst or ratio < worst.ratio then worst = { name = case.name, ratio = ratio } end
    end
    local ours, peer = mean_timing(results, "ours"), mean_timing(results, "peer")
    return { ours = ours, peer = peer, worst = worst }
  end
end

---@param settings bench.Settings
---@return bench.Case[]
---@return string note
function suite.cases(settings)
  local rows, all = {}, operators.list(peers.file("operators/cases.json"))
  for _, case in ipairs(all) do
    if #rows == 0 or rows[#rows].name ~= case.family then
      local members = {}
      rows[#rows + 1] = { name = case.family, members = members }
      rows[#rows].prepare = function() return prepare(settings, members) end
    end
    table.insert(rows[#rows].members, case)
  end
  return rows, ("Each time is the geometric mean of a family's cases, of %d in all."):format(#all)
end

return suite
