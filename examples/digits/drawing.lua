-- Draws digits as a shaky hand would, on small noisy images: the data of the example's model.
-- All randomness comes from math.random, so math.randomseed decides the images.

local drawing = {}

---The width and the height of an image.
drawing.SIZE = 16

local SIZE = drawing.SIZE
local DOTS_PER_PIXEL = 2
local NOISE = 0.3

---Each digit is one stroke through these points: x from 0 to 4, and y from 0 (the top) to 8.
local STROKES = {
  [0] = { { 2, 0 }, { 0, 2 }, { 0, 6 }, { 2, 8 }, { 4, 6 }, { 4, 2 }, { 2, 0 } },
  [1] = { { 1, 2 }, { 2.5, 0 }, { 2.5, 8 } },
  [2] = { { 0, 2 }, { 1, 0 }, { 3, 0 }, { 4, 2 }, { 0, 8 }, { 4, 8 } },
  [3] = { { 0, 0 }, { 3, 0 }, { 4, 2 }, { 1.5, 4 }, { 4, 6 }, { 3, 8 }, { 0, 8 } },
  [4] = { { 3, 8 }, { 3, 0 }, { 0, 5.5 }, { 4, 5.5 } },
  [5] = { { 4, 0 }, { 0, 0 }, { 0, 3.5 }, { 3, 3.5 }, { 4, 6 }, { 3, 8 }, { 0, 8 } },
  [6] = { { 3, 0 }, { 0, 4 }, { 0, 7 }, { 2, 8 }, { 4, 7 }, { 3.5, 4 }, { 0, 4.5 } },
  [7] = { { 0, 0 }, { 4, 0 }, { 1.5, 8 } },
  [8] = { { 2, 0 }, { 0, 1.5 }, { 4, 6 }, { 2, 8 }, { 0, 6 }, { 4, 1.5 }, { 2, 0 } },
  [9] = { { 4, 3.5 }, { 0.5, 4 }, { 0, 1 }, { 2, 0 }, { 4, 1 }, { 4, 4 }, { 2, 8 } },
}

local function uniform(low, high) return low + (high - low) * math.random() end

---The stroke's points in pixels: stretched, slanted and moved together, and each shaken alone.
local function distort(stroke)
  local width, height, slant = uniform(1.3, 2), uniform(1.1, 1.45), uniform(-0.3, 0.3)
  local middle = (SIZE - 1) / 2
  local middle_x, middle_y = middle + uniform(-1.5, 1.5), middle + uniform(-1, 1)
  local points = {}
  for i, point in ipairs(stroke) do
    local x, y = point[1] - 2 + uniform(-0.4, 0.4), point[2] - 4 + uniform(-0.4, 0.4)
    points[i] = { x = middle_x + width * x + slant * y, y = middle_y + height * y }
  end
  return points
end

---Share a dot of ink among the four pixels around it.
local function dot(image, x, y)
  for row = math.floor(y), math.floor(y) + 1 do
    for column = math.floor(x), math.floor(x) + 1 do
      if row >= 0 and row < SIZE and column >= 0 and column < SIZE then
        local share = (1 - math.abs(x - column)) * (1 - math.abs(y - row))
        local pixel = row * SIZE + column + 1
        image[pixel] = math.min(1, image[pixel] + 1.2 * share / DOTS_PER_PIXEL)
      end
    end
  end
end

local function line(image, from, to)
  local dx, dy = to.x - from.x, to.y - from.y
  local dots = math.ceil(math.sqrt(dx * dx + dy * dy) * DOTS_PER_PIXEL)
  for i = 0, dots - 1 do dot(image, from.x + dx * i / dots, from.y + dy * i / dots) end
end

---A new drawing of a digit.
---@param digit integer From 0 to 9.
---@return number[] image Row by row, from 0 (paper) to 1 (ink).
function drawing.draw(digit)
  local image = {}
  for pixel = 1, SIZE * SIZE do image[pixel] = NOISE * math.random() end
  local points = distort(STROKES[digit])
  for i = 2, #points do line(image, points[i - 1], points[i]) end
  return image
end

---Images side by side, as text with two rows of pixels to a line.
---@param images number[][]
---@return string
function drawing.show(images)
  local lines = {}
  for row = 0, SIZE - 1, 2 do
    local marks = {}
    for _, image in ipairs(images) do
      for pixel = row * SIZE + 1, (row + 1) * SIZE do
        local upper, lower = image[pixel] > 0.55, image[pixel + SIZE] > 0.55
        marks[#marks + 1] = upper and (lower and "#" or "\"") or lower and "," or " "
      end
    end
    lines[#lines + 1] = table.concat(marks):gsub(" +$", "")
  end
  return table.concat(lines, "\n")
end

---The digit that a model's answer favours, and its probability.
---@param probabilities number[] For the digits 0 to 9.
---@return integer digit
---@return number probability
function drawing.likeliest(probabilities)
  local best = 1
  for i, probability in ipairs(probabilities) do
    if probability > probabilities[best] then best = i end
  end
  return best - 1, probabilities[best]
end

return drawing
