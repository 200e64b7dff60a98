-- A model's first compile and a later one, against ONNX Runtime's load; a small kernel's build.

local folders = require("bench.folders")
local peers = require("bench.peers")
local turns = require("bench.turns")

local CACHE = "build/bench/cache"

---@param ... string A script that prints seconds, and its arguments.
---@return bench.Turn
local function turn_of(...)
  local words = { "env", "TVM_CACHE_MB=", "TVM_CACHE_DIR=" .. CACHE, "lua5.4", ... }
  return function(samples) samples[#samples + 1] = tonumber(peers.ask(table.unpack(words))) end
end

local function prepare_model(settings, path, which)
  local refusal = folders.refusal(path)
  if refusal then return nil, refusal end
  if not pcall(require("tvm.frontend").from_onnx, path) then
    return nil, "not timed: its inputs decide a rank, so it compiles on its first call"
  end
  local peer_path = peers.with_constant_weights(path)
  return function(threads)
    local compile = turn_of("bench/load_once.lua", which, path, tostring(threads))
    local function ours(samples)
      if which == "first" then os.execute("rm -rf " .. CACHE) end
      compile(samples)
    end
    if which == "later" then compile({}) end
    return turns.alternate(settings.quick and 1 or 3, ours,
      turn_of("bench/load_once.lua", "peer", peer_path, tostring(threads)))
  end
end

local function prepare_kernel(settings, kernel, which)
  return function()
    local turn = turn_of("bench/build_once.lua", kernel, which)
    return turns.alternate(settings.quick and 3 or 9, turn)
  end
end

local suite = { title = "Compile time", peer = "ONNX Runtime's load", is_cost = true }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, which in ipairs({ "first", "later" }) do
    for _, models in ipairs({ (folders.stored(settings.models)), folders.resnets() }) do
      for _, model in ipairs(models) do
        cases[#cases + 1] = {
          name = model.name .. (which == "later" and ", later compile" or ""),
          prepare = function() return prepare_model(settings, model.locate(), which) end,
        }
      end
    end
  end
  for _, kernel in ipairs({ "add", "matmul" }) do
    for _, which in ipairs({ "first", "later" }) do
      cases[#cases + 1] = {
        name = ("small kernel (%s), %s build"):format(kernel, which),
        prepare = function() return prepare_kernel(settings, kernel, which) end,
      }
    end
  end
  return cases
end

return suite
