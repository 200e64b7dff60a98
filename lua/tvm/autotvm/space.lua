-- All the combinations of a template's knobs. Each is a point, numbered from 0.

local errors = require("tvm.runtime.errors")

---@class tvm.Space
---@field knobs tvm.TemplateKnob[]
---@field size integer
local Space = {}
Space.__index = Space

---@param knobs tvm.TemplateKnob[]
---@return tvm.Space
function Space.new(knobs)
  local size = 1
  for _, knob in ipairs(knobs) do
    if size > 2 ^ 62 / #knob.entities then
      errors.raise("a template has over 2^62 configurations")
    end
    size = size * #knob.entities
  end
  return setmetatable({ knobs = knobs, size = size }, Space)
end

function Space:__len() return self.size end

function Space:__tostring()
  local lines = { ("%d configurations"):format(self.size) }
  for _, knob in ipairs(self.knobs) do
    lines[#lines + 1] = ("  %s: %d"):format(knob.name, #knob.entities)
  end
  return table.concat(lines, "\n")
end

---@param point integer
---@return integer[] genes For each knob, its value's place from 0.
function Space:genes(point)
  local genes = {}
  for position, knob in ipairs(self.knobs) do
    genes[position], point = point % #knob.entities, point // #knob.entities
  end
  return genes
end

---@param genes integer[]
---@return integer point
function Space:point(genes)
  local point = 0
  for position = #genes, 1, -1 do
    point = point * #self.knobs[position].entities + genes[position]
  end
  return point
end

---@param point integer
---@return tvm.Choices
function Space:choices(point)
  local choices = {}
  for position, gene in ipairs(self:genes(point)) do
    choices[self.knobs[position].name] = self.knobs[position].entities[gene + 1].name
  end
  return choices
end

---@param choices tvm.Choices
---@return integer? point Nil if the template no longer has such values.
function Space:find(choices)
  local genes = {}
  for position, knob in ipairs(self.knobs) do
    for place, entity in ipairs(knob.entities) do
      if entity.name == choices[knob.name] then genes[position] = place - 1 end
    end
    if not genes[position] then return nil end
  end
  return self:point(genes)
end

---Each value's own features, and the products of the innermost parts of each two splits, since
---trees cannot multiply, and a tile's area is what must fit the registers or a cache.
---@param point integer
---@return number[]
function Space:features(point)
  local features, innermost = {}, {}
  for position, gene in ipairs(self:genes(point)) do
    local entity = self.knobs[position].entities[gene + 1]
    table.move(entity.features, 1, #entity.features, #features + 1, features)
    for _, other in ipairs(entity.size and innermost or {}) do
      features[#features + 1] = other + entity.features[#entity.size]
    end
    innermost[#innermost + 1] = entity.size and entity.features[#entity.size]
  end
  return features
end

---A point that differs in one knob, if there is one.
---@param point integer
---@param random tvm.Random
---@return integer
function Space:neighbour(point, random)
  local genes = self:genes(point)
  while self.size > 1 and self:point(genes) == point do
    local position = random:below(#genes) + 1
    genes[position] = random:below(#self.knobs[position].entities)
  end
  return self:point(genes)
end

return Space
