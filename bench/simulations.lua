-- Three steps of simulations as scripts, and the same text as the Lua that one would write by hand.
-- LuaJIT reads this file too.

local simulations = {}

simulations.nbody = {
  shapes = { { 1024, 3 }, { 1024, 3 }, { 1024 } },
  text = [[
function(position, velocity, mass, dt)
  local sqrt = math.sqrt
  for i in parallel(#position) do
    local p, v = position[i], velocity[i]
    local x, y, z = p[0], p[1], p[2]
    local ax, ay, az = 0.0, 0.0, 0.0
    for j in range(#position) do
      local q = position[j]
      local dx, dy, dz = q[0] - x, q[1] - y, q[2] - z
      local squared = dx * dx + dy * dy + dz * dz + 0.01
      local pull = mass[j] / (squared * sqrt(squared))
      ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
    end
    v[0], v[1], v[2] = v[0] + ax * dt, v[1] + ay * dt, v[2] + az * dt
  end
  for i in parallel(#position) do
    local p, v = position[i], velocity[i]
    p[0], p[1], p[2] = p[0] + v[0] * dt, p[1] + v[1] * dt, p[2] + v[2] * dt
  end
end]],
}

simulations.particles = {
  shapes = { { 50000 }, { 50000 }, { 50000 }, { 50000 } },
  text = [[
function(x, y, vx, vy, dt)
  for i in parallel(#x) do
    local u, v = vx[i], vy[i] - 9.8 * dt
    local px, py = x[i] + u * dt, y[i] + v * dt
    if py < 0 then py, v = -py, -v * 0.9 end
    if px < 0 or px > 1 then u = -u end
    x[i], y[i], vx[i], vy[i] = px, py, u, v
  end
end]],
}

local GRID = { 128, 128 }

simulations.cloth = {
  shapes = { GRID, GRID, GRID, GRID, GRID, GRID },
  text = [[
function(x, y, z, vx, vy, vz, dt)
  local sqrt, n = math.sqrt, #x
  local function spring(i, j, k, l)
    if k < 0 or k >= n or l < 0 or l >= n then return 0.0, 0.0, 0.0 end
    local dx, dy, dz = x[k][l] - x[i][j], y[k][l] - y[i][j], z[k][l] - z[i][j]
    local length = sqrt(dx * dx + dy * dy + dz * dz) + 1e-6
    local pull = 50 * (length - 0.01) / length
    return dx * pull, dy * pull, dz * pull
  end
  for i in parallel(n) do
    for j in range(n) do
      local ax, ay, az = spring(i, j, i - 1, j)
      local bx, by, bz = spring(i, j, i + 1, j)
      local cx, cy, cz = spring(i, j, i, j - 1)
      local dx, dy, dz = spring(i, j, i, j + 1)
      vx[i][j] = vx[i][j] + (ax + bx + cx + dx) * dt
      vy[i][j] = vy[i][j] + (ay + by + cy + dy - 9.8) * dt
      vz[i][j] = vz[i][j] + (az + bz + cz + dz) * dt
    end
  end
  for i in parallel(n - 1) do
    for j in range(n) do
      x[i][j] = x[i][j] + vx[i][j] * dt
      y[i][j] = y[i][j] + vy[i][j] * dt
      z[i][j] = z[i][j] + vz[i][j] * dt
    end
  end
end]],
}

simulations.DT = 0.001

---The elements of an argument before the first step, in order: exact in float32, from 0 to 1.
---@param shape integer[]
---@param seed integer
---@return number[]
function simulations.elements(shape, seed)
  local elements, state = {}, seed
  for i = 1, shape[1] * (shape[2] or 1) do
    state = state * 16807 % 2147483647
    elements[i] = state % 4096 / 4096
  end
  return elements
end

local function table_of(elements, first, shape, axis)
  local part = {}
  for i = 0, shape[axis] - 1 do
    part[i] = axis == #shape and elements[first + i]
      or table_of(elements, first + i * shape[#shape], shape, axis + 1)
  end
  part.count = shape[axis]
  return part
end

---The step with numeric loops, on tables that count from 0.
---@param name string
---@return fun(repeats: integer) side
---@return table[] tables
function simulations.in_lua(name)
  local text = simulations[name].text:gsub("#(%a+)", "%1.count")
  local step = assert(load("return " .. text:gsub(" in %a+(%b()) do", " = 0, %1 - 1 do")))()
  local arguments = {}
  for i, shape in ipairs(simulations[name].shapes) do
    arguments[i] = table_of(simulations.elements(shape, i), 1, shape, 1)
  end
  arguments[#arguments + 1] = simulations.DT
  local unpack = rawget(_G, "unpack") or table.unpack
  return function(repeats)
    for _ = 1, repeats do step(unpack(arguments)) end
  end, arguments
end

return simulations
