-- What the process holds once its garbage is gone.

local lfs = require("lfs")

local holdings = {}

function holdings.collect()
  for _ = 1, 4 do collectgarbage() end -- a finalizer lets go of things that have finalizers
end

function holdings.count_files(folder)
  local count = -2
  for _ in lfs.dir(folder) do count = count + 1 end
  return count
end

-- A line of /proc/self/status, in bytes.
function holdings.status(name)
  local file <close> = assert(io.open("/proc/self/status"))
  return file:read("a"):match(name .. ":%s*(%d+)") * 1024 // 1
end

function holdings.describe()
  holdings.collect()
  return ("%d blocks, %d descriptors, %d files"):format(host.memory(),
    holdings.count_files("/proc/self/fd"),
    holdings.count_files("temporary") + holdings.count_files("."))
end

return holdings
