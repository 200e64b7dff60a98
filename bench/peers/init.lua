-- The peers and their files, each installed or built by bench/Makefile when it is first needed.

local peers = {}

local modules = {}

---@param name string
---@return string path
function peers.file(name)
  local path = "build/bench/" .. name
  if not os.execute("MAKEFLAGS= make -s --no-print-directory -f bench/Makefile >&2 " .. path) then
    error("cannot make " .. path .. "; docs/performance.md says what the peers need", 0)
  end
  return path
end

---A C module: bench/probes.c, or one of this folder.
---@param name "probes"|"openblas"|"onnxruntime"|"halide"
---@return table
function peers.module(name)
  if not modules[name] then
    modules[name] = assert(package.loadlib(peers.file(name .. ".so"), "luaopen_" .. name))()
  end
  return modules[name]
end

---The versions of the peers that have been used.
---@return string[]
function peers.descriptions()
  local lines = {}
  for _, module in pairs(modules) do lines[#lines + 1] = module.description end
  table.sort(lines)
  return lines
end

return peers
