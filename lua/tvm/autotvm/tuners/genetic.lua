-- The genetic tuner: each new point is a child of two of the fastest so far.

local Tuner = require("tvm.autotvm.tuners.tuner")

---@class tvm.GATuner: tvm.Tuner
local Genetic = {
  pop_size = 16,
  ---For each knob.
  mutation_prob = 0.15,
}

local MOST_MATINGS = 50

---@private
function Genetic:population()
  local fittest = self:ranked()
  return table.move(fittest, 1, math.min(self.pop_size, #fittest), 1, {})
end

---The faster of two, which are in order of speed.
local function parent(self, population)
  local place = math.min(self.random:below(#population), self.random:below(#population))
  return self.space:genes(population[place + 1].point)
end

local function child_of(self, mother, father)
  for position, knob in ipairs(self.space.knobs) do
    if self.random:below(2) == 0 then mother[position] = father[position] end
    if self.random:fraction() < self.mutation_prob then
      mother[position] = self.random:below(#knob.entities)
    end
  end
  return self.space:point(mother)
end

function Genetic:propose()
  local population = self:population()
  for _ = 1, #population < self.pop_size and 0 or MOST_MATINGS do
    local point = child_of(self, parent(self, population), parent(self, population))
    if not self.visited[point] then return point end
  end
  return self:random_point()
end

return Tuner.define(Genetic, "GATuner", { pop_size = "integer", mutation_prob = "number" })
