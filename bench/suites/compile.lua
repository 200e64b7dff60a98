-- A model's first compile, against ONNX Runtime's load of the same file.

local folders = require("bench.folders")
local turns = require("bench.turns")

---@return bench.Turn
local function turn_of(side, path, threads)
  local quoted = "'" .. path:gsub("'", [['\'']]) .. "'"
  local command = ("lua5.4 bench/load_once.lua %s %s %d"):format(side, quoted, threads)
  return function(samples)
    local process = assert(io.popen(command))
    local seconds = process:read("n")
    if not (process:close() and seconds) then error("`" .. command .. "` failed", 0) end
    samples[#samples + 1] = seconds
  end
end

local function prepare(settings, path)
  local refusal = folders.refusal(path)
  if refusal then return nil, refusal end
  return function(threads)
    return turns.alternate(settings.quick and 1 or 3, turn_of("ours", path, threads),
      turn_of("peer", path, threads))
  end
end

local suite = { title = "Compile time", peer = "ONNX Runtime's load", is_cost = true }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, models in ipairs({ (folders.stored(settings.models)), folders.exported() }) do
    for _, model in ipairs(models) do
      cases[#cases + 1] = {
        name = model.name,
        prepare = function() return prepare(settings, model.locate()) end,
      }
    end
  end
  return cases
end

return suite
