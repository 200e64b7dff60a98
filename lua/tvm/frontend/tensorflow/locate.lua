-- Telling TensorFlow's files apart.

local errors = require("tvm.runtime.errors")
local lfs = require("lfs")

local locate = {}

local SAVED_MODEL = "saved_model.pb"
local MARK_BYTES = 48

local function mode_of(path) return lfs.attributes(path, "mode") end

---A SavedModel's folder stands for its main file.
---@param path string
---@return string
function locate.model(path)
  local inner = path:gsub("/*$", "", 1) .. "/" .. SAVED_MODEL
  return mode_of(path) == "directory" and mode_of(inner) and inner or path
end

---A file's first bytes. Nothing is taken from a pipe, and why a file cannot be read is for its
---importer to say.
---@param path string
---@return string
function locate.start_of(path)
  local file <close> = mode_of(path) == "file" and io.open(path, "rb") or nil
  return file and file:read(MARK_BYTES) or ""
end

---A SavedModel starts with its version and a long graph, and a frozen graph with a node. Only where
---the content is neither does the name decide.
---@param path string
---@return boolean
function locate.is_saved_model(path)
  local start = locate.start_of(path)
  if start:find("^\8\1\18[\128-\255]+[\1-\127]\n") then return true end
  return path:match("[^/]*$") == SAVED_MODEL and not start:find("^\n")
end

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

---Whether it is a SavedModel, or one of TensorFlow's files that hold no model.
---@param path string
---@return boolean
function locate.is_tensorflows(path)
  path = locate.model(path)
  return path:match("[^/]*$") == SAVED_MODEL or locate.is_saved_model(path)
    or other_kind(path) ~= nil
end

---Raise if it is one of TensorFlow's files that hold no model.
---@param path string
function locate.refuse_others(path)
  local kind = other_kind(path)
  if kind then errors.raise("%s is %s", path, kind) end
end

return locate
