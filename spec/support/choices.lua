-- Random choices, from math.random.

local choices = {}

function choices.pick(list) return list[math.random(#list)] end

function choices.chance(probability) return math.random() < probability end

function choices.shuffled(list)
  local copy = {}
  for i, item in ipairs(list) do table.insert(copy, math.random(i), item) end
  return copy
end

---The first seed and the number of them, unless TVM_FUZZ_FIRST and TVM_FUZZ_SEEDS say otherwise.
function choices.seeds(count)
  local function setting(name) return math.tointeger(tonumber(os.getenv(name))) end
  return setting("TVM_FUZZ_FIRST") or 1, setting("TVM_FUZZ_SEEDS") or count
end

return choices
