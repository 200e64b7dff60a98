-- Run by LuaJIT: prints the seconds that one step of a simulation takes, in each of a few samples.

local SAMPLES, SAMPLE_SECONDS = 3, 0.05

local side = dofile("bench/simulations.lua").in_lua(arg[1])

local function time(repeats)
  local start = os.clock()
  side(repeats)
  return os.clock() - start
end

local repeats = 1
while time(repeats) < SAMPLE_SECONDS do repeats = repeats * 2 end
for _ = 1, SAMPLES do io.write(("%.9g "):format(time(repeats) / repeats)) end
io.write("\n")
