-- Every family of operators, each operator alone, on seeded random shapes both small and large.

local operators = require("bench.operators")
local peers = require("bench.peers")
local turns = require("bench.turns")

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

local function measure(threads, ours, load_peer)
  local result = { ours = turns.brief(ours) }
  local peer, _ <close> = load_peer(threads)
  result.peer = turns.brief(peer)
  return result
end

local function prepare(cases)
  local sides = {}
  for position, case in ipairs(cases) do sides[position] = { operators.prepare(case) } end
  return function(threads)
    local results, worst = {}, nil
    for position, case in ipairs(cases) do
      results[position] = measure(threads, table.unpack(sides[position]))
      local ratio = results[position].peer.median / results[position].ours.median
      if not worst or ratio < worst.ratio then worst = { name = case.name, ratio = ratio } end
    end
    local ours, peer = mean_timing(results, "ours"), mean_timing(results, "peer")
    return { ours = ours, peer = peer, worst = worst }
  end
end

---@return bench.Case[]
---@return string note
function suite.cases()
  local rows, all = {}, operators.list(peers.file("operators/cases.json"))
  for _, case in ipairs(all) do
    if #rows == 0 or rows[#rows].name ~= case.family then
      local members = {}
      rows[#rows + 1] = { name = case.family, members = members }
      rows[#rows].prepare = function() return prepare(members) end
    end
    table.insert(rows[#rows].members, case)
  end
  return rows, ("Each time is the geometric mean of a family's cases, of %d in all."):format(#all)
end

return suite
