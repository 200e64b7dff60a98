-- Arguments: FAULT FILE [COMPANION]
--
-- Writes a file over an older version of it, under a fault that comes later each time, until the
-- write succeeds. The file must always be one version or the other, and never be read with the
-- other's header. Prints the number of failures.
--
--   full     the folder, which is a small file system, has only so much room; no file may be left
--   limited  the same, but no one file may pass that size
--   killed   the process dies on reaching that size
--   renames  it dies just before putting a file in place

local files = require("tvm.runtime.files")
local holdings = require("spec.reliability.hosted.holdings")
local lfs = require("lfs")
local native = require("tvm.native")
local tvm = require("tvm")
local uses = require("spec.reliability.hosted.uses")

local fault, path, companion = ...
local has_header = companion and companion:find("%.h$")

local function writer(version)
  if path:find("^model") then
    local model = uses.compile_model(version)
    local given = has_header and { name = "version" .. version } or { weights = companion }
    return function() model:export(path, given) end
  end
  local image = tvm.nd.random({ 60, 60, 3 }, { seed = version }) * 255
  image = image:astype("uint8")
  return function() tvm.nd.save(path, path:find("npz$") and { image = image } or image) end
end

local function contents()
  if path:find("npz$") then return { tvm.nd.load(path).image:tobytes() } end -- it holds the time
  return { lfs.attributes(path) and files.read(path), companion and files.read(companion) }
end

local write_old, write_new = writer(1), writer(2)
write_new()
local new = contents()
write_old()
local old = contents()
assert(old[1] ~= new[1] or old[2] ~= new[2])

local function with_room(trial)
  local pages = math.floor(1.3 ^ trial) + trial - 1
  os.execute(("cat /dev/zero >filler 2>&-; truncate -s -%d filler"):format(pages * 4096))
  local succeeded, message = pcall(write_new)
  os.remove("filler")
  return succeeded, message
end

local function with_limit(trial)
  host.limit("file", 40 * 2.5 ^ trial // 1)
  local succeeded, message = pcall(write_new)
  host.limit("file")
  return succeeded, message
end

local function dying(write)
  return function(trial)
    local child = host.fork()
    if child == 0 then os.exit((write(trial))) end
    return host.wait(child) == 0
  end
end

local function tidy(write, ...)
  local causes = { ... }
  return function(trial)
    local before = holdings.files()
    local succeeded, message = write(trial)
    assert(succeeded or message:find(causes[1]) or message:find(causes[#causes]), message)
    assert(holdings.files() == before, "a file or a descriptor was left")
    return succeeded
  end
end

local faults = {
  full = tidy(with_room, "No space left"),
  limited = tidy(with_limit, "File too large", "the linker failed"),
  killed = dying(with_limit),
  renames = dying(function(trial)
    local replace = native.replace_file
    function native.replace_file(from, to)
      if not to:find(lfs.currentdir(), 1, true) then -- so not a temporary folder's
        if trial == 0 then os.exit(false) end
        trial = trial - 1
      end
      return replace(from, to)
    end
    return pcall(write_new)
  end),
}

for trial = 0, math.maxinteger do
  local succeeded = faults[fault](trial)
  local found = contents()
  local expected = succeeded and new or old
  -- A death between renames may leave a header with no code, or new weights with the old code.
  local may_part = fault == "renames" and not succeeded
  if may_part and has_header and not found[1] then
    write_old()
  else
    assert(found[1] == expected[1], "the file is neither version")
    assert(found[2] == expected[2] or may_part and not has_header and found[2] == new[2],
      "the companion is another version")
  end
  if succeeded then return print(trial) end
end
