-- The pond that both the training and the game use: fish, their food, and a shark.
-- It is plain Lua, which 5.4 and LuaJIT both read.

local world = { WIDTH = 960, HEIGHT = 600, SENSES = 7, SHARK_REACH = 90 }

local TOP_SPEED, THRUST, BITE = 160, 700, 10
local SHARK_SENSED_FROM = 220

---@param random fun(): number From 0 to 1.
local function place_food(fish, random)
  fish.food_x, fish.food_y = random() * world.WIDTH, random() * world.HEIGHT
end

function world.new_fish(random)
  local fish = { x = random() * world.WIDTH, y = random() * world.HEIGHT, vx = 0, vy = 0 }
  place_food(fish, random)
  return fish
end

---Where the shark swims when nobody leads it.
function world.shark_at(time)
  return world.WIDTH * (0.5 + 0.3 * math.sin(0.23 * time)),
    world.HEIGHT * (0.5 + 0.25 * math.sin(0.37 * time + 1))
end

local function length(x, y) return math.sqrt(x * x + y * y) + 1e-6 end

---Write what a fish knows into `senses`, after position `at`.
function world.sense(fish, shark_x, shark_y, senses, at)
  local food_x, food_y = fish.food_x - fish.x, fish.food_y - fish.y
  shark_x, shark_y = shark_x - fish.x, shark_y - fish.y
  local to_food, to_shark = length(food_x, food_y), length(shark_x, shark_y)
  local fear = math.max(0, 1 - to_shark / SHARK_SENSED_FROM)
  senses[at + 1], senses[at + 2] = food_x / to_food, food_y / to_food
  senses[at + 3], senses[at + 4] = fish.vx / TOP_SPEED, fish.vy / TOP_SPEED
  senses[at + 5], senses[at + 6] = 2 * fear * shark_x / to_shark, 2 * fear * shark_y / to_shark
  senses[at + 7] = fear
end

---Move a fish by its steering, each part of which is from -1 to 1.
---@return number gain How much nearer to its food it came.
---@return boolean has_eaten
function world.swim(fish, steer_x, steer_y, seconds, random)
  local before = length(fish.food_x - fish.x, fish.food_y - fish.y)
  local vx, vy = fish.vx + THRUST * steer_x * seconds, fish.vy + THRUST * steer_y * seconds
  local slowing = math.min(1, TOP_SPEED / length(vx, vy))
  fish.vx, fish.vy = vx * slowing, vy * slowing
  fish.x, fish.y = fish.x + fish.vx * seconds, fish.y + fish.vy * seconds
  local after = length(fish.food_x - fish.x, fish.food_y - fish.y)
  if after < BITE then place_food(fish, random) end
  return before - after, after < BITE
end

function world.is_in_danger(fish, shark_x, shark_y)
  return length(shark_x - fish.x, shark_y - fish.y) < world.SHARK_REACH
end

---A generator that gives the same numbers in every Lua.
function world.generator(seed)
  return function()
    seed = (seed * 48271 + 11) % 2147483647
    return seed / 2147483647
  end
end

return world
