-- Arguments: USE LIBRARY [SAMPLES]
--
-- Refuses each request for memory that the library makes during one of uses.lua, or so many evenly
-- spread: first that request alone, then all from it on. The use must be right or say that memory
-- ran out, must leave nothing behind, and must work next time. Prints the number of requests.

local holdings = require("spec.reliability.hosted.holdings")
local uses = require("spec.reliability.hosted.uses")

local name, library, samples = ...
local function use() uses[name]() end

-- Lua collects its garbage and asks once more before it gives up.
local SPANS = { library == "liblua" and 2 or 1, math.maxinteger }

for _ = 1, 3 do use() end
holdings.collect()
local _, requests = host.starve(library, 0, 0, use)
local step, faults = samples and requests // samples + 1 or 1, 0

local function complain(first, span, text)
  print(("request %d of %s, %s: %s"):format(first, library, span > 2 and "on" or "alone", text))
  faults = faults + 1
  assert(faults < 10, "and so on")
end

local function count_held() return holdings.files() + host.memory() end

local held = count_held()

local function trial_leaks(first, span)
  local _, _, succeeded, message = host.starve(library, first, span, use)
  if not succeeded and not tostring(message):lower():find("memory") then
    complain(first, span, message)
  end
  holdings.collect()
  use()
  local before = held
  held = count_held()
  return held > before
end

for first = step // 2, requests - 1, step do
  for _, span in ipairs(SPANS) do
    -- A few blocks come and go with what libc keeps of threads. A leak comes every time.
    if trial_leaks(first, span) and trial_leaks(first, span) and trial_leaks(first, span) then
      complain(first, span, "it leaves blocks, descriptors or files behind")
    end
  end
end
assert(faults == 0, "there were faults")
print(requests)
