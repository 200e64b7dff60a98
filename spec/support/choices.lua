-- Random choices, from math.random.

local choices = {}

function choices.pick(list) return list[math.random(#list)] end

function choices.chance(probability) return math.random() < probability end

function choices.shuffled(list)
  local copy = {}
  for i, item in ipairs(list) do table.insert(copy, math.random(i), item) end
  return copy
end

return choices
