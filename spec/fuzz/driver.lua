-- What the harness does with an input: gives it to the target, and keeps it if the error is raw.
--
-- FUZZ_TARGET names the target, and FUZZ_FOLDER is where its findings go. With FUZZ_SECONDS, the
-- process ends after that much processor time; without, each message is printed.

local harness = ...

local RAW_ERRORS = {
  "attempt to ", "bad argument #", "stack overflow", "has no integer representation",
  "not enough memory", "index is nil", "index is NaN", "for' step is zero", "bad 'for' ",
  "for' %a+ ?%a* must be", "assertion failed",
  "invalid value %(", "invalid conversion", "too many results",
  "too large to unpack", "resulting string too large", "invalid order function",
  "invalid capture", "malformed pattern", "too many captures", "pattern too complex",
  "internal error", "time for one input ran out",
}

---libFuzzer learns these words too, and a message may quote the input. So none starts with a quote.
local function is_raw(message, input)
  for _, pattern in ipairs(RAW_ERRORS) do
    if tostring(message):find(pattern) and not input:find(pattern) then return true end
  end
end

local origin

local function note_origin(message)
  origin = origin or is_raw(message, "") and debug.traceback("", 2)
  return message
end

-- The library raises errors again without their positions, so each is seen where it is first made.
-- luacheck: globals pcall
function pcall(call, ...) return xpcall(call, note_origin, ...) end

local files = require("tvm.runtime.files")
local target = require("spec.fuzz.targets")[os.getenv("FUZZ_TARGET")]

local folder, seconds = os.getenv("FUZZ_FOLDER"), tonumber(os.getenv("FUZZ_SECONDS") or "")
local is_finished = false

---One input is kept for each line that raises: the shortest.
local function keep(input, message)
  local file, line = origin:match("lua/tvm/([%w_/]+)%.lua:(%d+)")
  local path = ("%s/findings/%s-%s"):format(folder, (file or "target"):gsub("/", "."), line or 0)
  local earlier <close> = io.open(path)
  if earlier and earlier:seek("end") <= #input then return end
  files.write(path, input)
  files.write(path .. ".txt", message .. origin .. "\n")
end

local context = { linked = harness.linked }

function context.file(extension, content)
  local path = ("%s/input.%s"):format(folder, extension)
  local file <close> = assert(io.open(path, "wb"))
  file:write(content)
  return path
end

local driver = {}

function driver.try(input)
  origin = nil
  harness.watch(true)
  local succeeded, message = pcall(target.read, input, context)
  harness.watch(false)
  local is_found = not succeeded and is_raw(message, input)
  if not seconds then
    print(succeeded and "accepted" or message, is_found and "\nFINDING" .. origin or "")
  elseif is_found then
    keep(input, message)
  end
  if seconds and not is_finished and harness.seconds() > seconds then
    is_finished = true
    harness.finish()
  end
end

---Nil leaves it to libFuzzer.
function driver.mutate(input, seed)
  math.randomseed(seed)
  return target.mutate and math.random(4) > 1 and target.mutate(input) or nil
end

return driver
