-- Which files of tuning records a compile reads. The disk cache asks too, so this loads little.

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local system = require("tvm.system")

local sources = { FILE_NAME = "tuning.jsonl" }

---A file, a list of them, or false for none.
---@alias tvm.RecordFiles string|string[]|false

---The user's own file, in which tuning keeps what it finds unless it is given another.
---@return string? path Nil if it is turned off.
function sources.home()
  local named = os.getenv("TVM_RECORDS")
  if named then return named ~= "" and named or nil end
  local folder = system.own_folder()
  return folder and folder .. "/" .. sources.FILE_NAME
end

---The file that tuning adds to.
---@param caller string
---@param given? string|boolean The option `records`.
---@return string? path
function sources.destination(caller, given)
  if given == true then errors.raise("%s: `records` must be a path, or false", caller) end
  if given == nil then return sources.home() end
  return given --[[@as string|false]] or nil
end

local function named_files(given)
  local paths = type(given) == "string" and { given } or given
  for key, path in pairs(type(paths) == "table" and paths or { false }) do
    if math.type(key) ~= "integer" or type(path) ~= "string" then
      errors.raise("`records` must be a path, a list of paths, or false")
    elseif lfs.attributes(path, "mode") ~= "file" then
      errors.raise("records: there is no file '%s'", path)
    end
  end
  return table.move(paths, 1, #paths, 1, {})
end

---@param given? tvm.RecordFiles By default the user's own file, and one beside the model.
---@param model_path? string
---@return string[] paths
function sources.files(given, model_path)
  if given ~= nil then return given and named_files(given) or {} end
  local paths = {}
  local beside = model_path and model_path:gsub("[^/]*$", "") .. sources.FILE_NAME
  for _, path in ipairs({ sources.home() or "", beside }) do
    if lfs.attributes(path, "mode") == "file" then paths[#paths + 1] = path end
  end
  return paths
end

return sources
