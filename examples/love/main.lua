-- A pond in which one policy steers 200 fish each frame. Hold a mouse button to lead the shark.
--
--   love FOLDER [--screenshot OUT.png]     with the option, it plays 10 seconds, reports, and quits

local runtime = require("tvm.runtime")
local world = require("world")

local FISH, STEP_SECONDS, STEPS_BEFORE_SCREENSHOT = 200, 1 / 60, 600

local policy, inputs, out, screenshot_path
local shoal, senses, steers = {}, {}, nil
local random = world.generator(1)
local shark_x, shark_y, time = 0, 0, 0
local steps, meals, dangers, policy_seconds = 0, 0, 0, 0

local function step(seconds)
  time, steps = time + seconds, steps + 1
  shark_x, shark_y = world.shark_at(time)
  if love.mouse.isDown(1) then shark_x, shark_y = love.mouse.getPosition() end
  for i, fish in ipairs(shoal) do
    world.sense(fish, shark_x, shark_y, senses, (i - 1) * world.SENSES)
  end

  -- None of these three allocates, so the collector gets no work from them.
  inputs.senses:copyfrom(senses)
  local start = love.timer.getTime()
  policy:run(inputs, out)
  policy_seconds = policy_seconds + love.timer.getTime() - start
  steers = out.steering:totable(steers)

  for i, fish in ipairs(shoal) do
    local _, has_eaten = world.swim(fish, steers[i][1], steers[i][2], seconds, random)
    if has_eaten then meals = meals + 1 end
    if world.is_in_danger(fish, shark_x, shark_y) then dangers = dangers + 1 end
  end
end

local function report()
  return ("%d fish, %d meals, %.2f%% of the time near the shark, %.1f us a frame in the policy")
    :format(FISH, meals, 100 * dangers / (steps * FISH), 1e6 * policy_seconds / steps)
end

function love.load(words)
  local name = love.system.getOS() == "Windows" and "policy.dll" or "policy.so"
  policy = runtime.load_bytes((assert(love.filesystem.read(name))))
  inputs = { senses = runtime.nd.zeros({ FISH, world.SENSES }) }
  out = policy:new_outputs(inputs)
  for i = 1, FISH do shoal[i] = world.new_fish(random) end
  screenshot_path = words[1] == "--screenshot" and assert(words[2], "--screenshot needs a path")
  for _ = 1, screenshot_path and STEPS_BEFORE_SCREENSHOT or 1 do step(STEP_SECONDS) end
end

function love.update(seconds) step(math.min(seconds, 4 * STEP_SECONDS)) end

local function draw_fish(fish)
  love.graphics.setColor(0.5, 0.8, 0.4, 0.5)
  love.graphics.circle("fill", fish.food_x, fish.food_y, 2)
  love.graphics.push()
  love.graphics.translate(fish.x, fish.y)
  love.graphics.rotate(math.atan2(fish.vy, fish.vx))
  love.graphics.setColor(1, 0.7, 0.3)
  love.graphics.ellipse("fill", 0, 0, 7, 3)
  love.graphics.polygon("fill", -5, 0, -11, 4, -11, -4)
  love.graphics.pop()
end

local function save_and_quit(image)
  local file = assert(io.open(screenshot_path, "wb"))
  assert(file:write(image:encode("png"):getString()))
  assert(file:close())
  print(report())
  love.event.quit()
end

function love.draw()
  love.graphics.clear(0.04, 0.13, 0.22)
  love.graphics.setColor(0.9, 0.3, 0.3, 0.15)
  love.graphics.circle("fill", shark_x, shark_y, world.SHARK_REACH)
  love.graphics.setColor(0.9, 0.3, 0.3)
  love.graphics.circle("fill", shark_x, shark_y, 14)
  for _, fish in ipairs(shoal) do draw_fish(fish) end
  love.graphics.setColor(1, 1, 1)
  love.graphics.print(report(), 10, 10)
  if screenshot_path then love.graphics.captureScreenshot(save_and_quit) end
end
