-- What the process holds once its garbage is gone.

local lfs = require("lfs")

local holdings = {}

function holdings.collect()
  for _ = 1, 4 do collectgarbage() end -- a finalizer lets go of things that have finalizers
end

local function count_files(folder)
  local count = -2
  for _ in lfs.dir(folder) do count = count + 1 end
  return count
end

-- A line of /proc/self/status, in bytes.
function holdings.status(name)
  local file <close> = assert(io.open("/proc/self/status"))
  return file:read("a"):match(name .. ":%s*(%d+)") * 1024 // 1
end

-- Open descriptors, and files in the current and the temporary folder.
function holdings.files()
  holdings.collect()
  return count_files("/proc/self/fd") + count_files("temporary") + count_files(".")
end

return holdings
