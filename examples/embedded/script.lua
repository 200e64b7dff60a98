-- The engine's script. The engine gives it `runtime`, `camera`, `aim` and the model's path.

local runtime, camera, aim, path = ...

local tracker = runtime.load(path)
local inputs, out = { frame = camera }, tracker:new_outputs()

-- What the engine calls for each new picture.
return function()
  tracker:run(inputs, out)
  aim(out.centre)
end
