-- Telling TensorFlow's files apart. The disk cache uses this too, so it loads little.

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")

local locate = {}

local SAVED_MODEL = "saved_model.pb"

local function mode_of(path) return lfs.attributes(path, "mode") end

---A SavedModel's folder stands for its main file.
---@param path string
---@return string
function locate.model(path)
  local inner = path:gsub("/*$", "", 1) .. "/" .. SAVED_MODEL
  return mode_of(path) == "directory" and mode_of(inner) and inner or path
end

---@param path string
---@return boolean
function locate.is_saved_model(path) return path:match("[^/]*$") == SAVED_MODEL end

local WEIGHTS_ONLY = "a TensorFlow checkpoint, which holds only weights. Restore it in TensorFlow, "
  .. "and save the model with model.export('folder') or tf.saved_model.save"
local TEXT = "a TensorFlow graph as text. Write it with as_text=False"

local function other_kind(path)
  local name = path:match("[^/]*$")
  local is_checkpoint = name:find("%.index$") or name:find("%.data%-%d+%-of%-%d+$")
    or name:find("%.meta$") or mode_of(path .. "/checkpoint") == "file"
    or not mode_of(path) and mode_of(path .. ".index")
  if is_checkpoint then return WEIGHTS_ONLY end
  return (name:find("%.pbtxt$") or mode_of(path .. "/saved_model.pbtxt")) and TEXT or nil
end

---Whether the name alone says that it is TensorFlow's.
---@param path string
---@return boolean
function locate.is_named_so(path)
  return locate.is_saved_model(locate.model(path)) or other_kind(path) ~= nil
end

---Raise if it is one of TensorFlow's files that hold no model.
---@param path string
function locate.refuse_others(path)
  local kind = other_kind(path)
  if kind then errors.raise("%s is %s", path, kind) end
end

return locate
