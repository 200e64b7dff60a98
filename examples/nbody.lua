-- Gravity among a few hundred bodies, as plain Lua loops that tvm.script compiles.
--
--   lua5.4 examples/nbody.lua

local tvm = require("tvm")

local nd = tvm.nd

local BODIES, STEPS, DT = 512, 200, 0.0005
local CONSTANTS = { G = 1 / BODIES, SOFTENING = 0.01 }

-- Each trip of a `parallel` loop writes only its own body, so threads and vector lanes share the
-- trips. Moving the bodies in the first loop would be refused: other trips read their positions.
local step = tvm.script([[
  function(position, velocity, mass, dt)
    for i in parallel(#position) do
      local p, v = position[i], velocity[i]
      local ax, ay, az = 0, 0, 0
      for j in range(#position) do
        local q = position[j]
        local dx, dy, dz = q[0] - p[0], q[1] - p[1], q[2] - p[2]
        local squared = dx * dx + dy * dy + dz * dz + SOFTENING
        local pull = G * mass[j] / (squared * math.sqrt(squared))
        ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
      end
      v[0], v[1], v[2] = v[0] + ax * dt, v[1] + ay * dt, v[2] + az * dt
    end
    for i in parallel(#position) do
      for axis in range(3) do position[i][axis] = position[i][axis] + velocity[i][axis] * dt end
    end
  end
]], { name = "step", env = CONSTANTS })

-- `total = total + x` is a reduction: the result is the same for any number of threads.
local energy = tvm.script([[
  function(position, velocity, mass)
    local function squared_length(x, y, z) return x * x + y * y + z * z end
    local kinetic, potential = 0, 0
    for i in parallel(#position) do
      local p, v = position[i], velocity[i]
      kinetic = kinetic + mass[i] * squared_length(v[0], v[1], v[2]) / 2
      for j = i + 1, #position - 1 do
        local q = position[j]
        local squared = squared_length(q[0] - p[0], q[1] - p[1], q[2] - p[2]) + SOFTENING
        potential = potential - G * mass[i] * mass[j] / math.sqrt(squared)
      end
    end
    return kinetic, potential
  end
]], { name = "energy", env = CONSTANTS })

local position = nd.random({ BODIES, 3 }, { seed = 1, low = -1, high = 1 })
local velocity = nd.zeros({ BODIES, 3 })
local mass = nd.random({ BODIES }, { seed = 2, low = 0.5, high = 1.5 })

local function report(when)
  local kinetic, potential = energy(position, velocity, mass)
  print(("%s: kinetic %.3f + potential %.3f = energy %.3f"):format(when, kinetic, potential,
    kinetic + potential))
end

report("before")
for _ = 1, STEPS do step(position, velocity, mass, DT) end
report("after")

local kernel = step:specialize(position, velocity, mass, DT)
local seconds = kernel:time(position, velocity, mass, 0.0).median
print(("one step of %d bodies takes %.0f microseconds"):format(BODIES, seconds * 1e6))
