local world = require("world")

function love.conf(settings)
  settings.window.title = "Shoal"
  settings.window.width, settings.window.height = world.WIDTH, world.HEIGHT
  settings.modules.audio, settings.modules.sound = false, false
end
