-- Simulated annealing over a space, for the points that a model of speed rates highest.

local annealing = {}

local WALKERS, STEPS = 48, 30
---Of scores from 0 to 1. It falls to 0 by the last step.
local FIRST_TEMPERATURE = 0.2

---@class tvm.AnnealingProblem
---@field space tvm.Space
---@field score fun(points: integer[]): number[]
---@field visited table<integer, boolean>
---@field random tvm.Random
---@field starts? integer[] Of some walkers. The others start anywhere.

---@param problem tvm.AnnealingProblem
---@param count integer
---@return integer[] points At most so many, the best first: distinct, and none of them visited.
function annealing.find_maximums(problem, count)
  local space, random, scores, found = problem.space, problem.random, {}, {}
  local function rate(points)
    local unknown = {}
    for _, point in ipairs(points) do
      if not scores[point] then unknown[#unknown + 1], scores[point] = point, 0 end
    end
    for position, score in ipairs(unknown[1] and problem.score(unknown) or {}) do
      local point = unknown[position]
      scores[point], found[#found + 1] = score, not problem.visited[point] and point or nil
    end
    return points
  end
  local walkers = {}
  for position = 1, WALKERS do
    walkers[position] = problem.starts and problem.starts[position] or random:below(space.size)
  end
  rate(walkers)
  for step = 1, STEPS do
    local temperature, moves = FIRST_TEMPERATURE * (STEPS + 1 - step) / STEPS, {}
    for position, point in ipairs(walkers) do moves[position] = space:neighbour(point, random) end
    for position, move in ipairs(rate(moves)) do
      local rise = scores[move] - scores[walkers[position]]
      if random:fraction() < math.exp(rise / temperature) then walkers[position] = move end
    end
  end
  table.sort(found, function(a, b)
    return scores[a] > scores[b] or scores[a] == scores[b] and a < b
  end)
  return table.move(found, 1, math.min(count, #found), 1, {})
end

return annealing
