-- The peers and their files, each installed or built by bench/Makefile when it is first needed.

local files = require("tvm.runtime.files")

local peers = {}

local modules = {}

---@param name string
---@return string path
function peers.file(name)
  local path = "build/bench/" .. name
  if not os.execute("MAKEFLAGS= make -s --no-print-directory -f bench/Makefile >&2 " .. path) then
    error("cannot make " .. path .. "; docs/benchmarks.md says what the peers need", 0)
  end
  return path
end

---A C module: bench/probes.c, or one of this folder.
---@param name "probes"|"openblas"|"onnxruntime"|"openvino"|"litert"|"halide"|"plain_c"
---@return table
function peers.module(name)
  if not modules[name] then
    modules[name] = assert(package.loadlib(peers.file(name .. ".so"), "luaopen_" .. name))()
  end
  return modules[name]
end

---Whether a module of bench/, or one that it requires, asks for that C module. Their text tells,
---since to run them could load the compiler.
---@param name string
---@param user string
---@return boolean
function peers.is_used_by(name, user)
  local text = files.read(assert(package.searchpath(user, package.path)))
  if text:find(('peers.module("%s")'):format(name), 1, true) then return true end
  for required in text:gmatch('\nlocal [%w_]+ = require%("(bench%.[%w_.]+)"%)') do
    if peers.is_used_by(name, required) then return true end
  end
  return false
end

---Run a command, and give the first line that it prints.
---@param ... string The program and its arguments.
---@return string
function peers.ask(...)
  local words = { ... }
  for i, word in ipairs(words) do words[i] = "'" .. word:gsub("'", [['\'']]) .. "'" end
  local command = table.concat(words, " ")
  local process = assert(io.popen(command))
  local line = process:read()
  if not (process:close() and line) then error("`" .. command .. "` failed", 0) end
  return line
end

---The model's file or, if that lists its weights as inputs, a copy that does not.
---@param path string
---@return string path
function peers.with_constant_weights(path)
  local folder = peers.file("onnx")
  return peers.ask(folder .. "/bin/python", "bench/peers/constant_weights.py", path, folder)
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
