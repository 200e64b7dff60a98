-- A Keras file as plain tables: a description in JSON, and weights in HDF5.
--
--   .h5      attribute model_config; model_weights/<layer>/..., listed by attribute weight_names
--   .keras   a zip archive of config.json, metadata.json and model.weights.h5

local Layer = require("tvm.frontend.keras.layer")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local hdf5 = require("tvm.formats.hdf5")
local json = require("tvm.frontend.keras.json")
local lfs = require("lfs")
local plugin = require("tvm.plugin")
local reading = require("tvm.frontend.common.reading")
local unread = require("tvm.frontend.unread")
local weights = require("tvm.frontend.keras.weights")
local wiring = require("tvm.frontend.keras.wiring")

local model_file = {}

local TRAINING_STATE = "optimizer"

local function number_of(version)
  local major, minor = version:match("^(%d)%.(%d%d?)")
  return major and tonumber(major) * 100 + tonumber(minor) or 200
end

local function read_h5(bytes)
  local file = hdf5.decode(bytes, TRAINING_STATE)
  local function text(name) return (file.attributes[""][name] or {})[1] end
  if not text("model_config") then
    errors.raise("it holds only weights, without the layers that use them. Build the model in "
      .. "Keras, call model.load_weights on this file, and then model.save('model.keras')")
  elseif text("backend") == "theano" then
    errors.raise("it is for Theano, whose convolutions are mirrored. Load it in Keras, and save it")
  end
  local version = text("keras_version") or "2"
  local root = Layer.read(json.decode(text("model_config")), number_of(version))
  weights.bind_listed(root, file)
  return root, "HDF5", version
end

local function read_archive(bytes)
  local entries = plugin["zip.decode"](bytes)
  local function entry(name)
    if not entries[name] then errors.raise("the archive has no %s", name) end
    return entries[name]
  end
  local version = json.decode(entry("metadata.json")).keras_version
  version = json.expect(version, "string", "the version of Keras")
  local root = Layer.read(json.decode(entry("config.json")), number_of(version))
  weights.bind_by_paths(root, hdf5.decode(entry("model.weights.h5"), TRAINING_STATE))
  return root, "archive", version
end

local function read(bytes, given)
  unread.refuse_download(bytes)
  local root, container, version = (bytes:find("^PK") and read_archive or read_h5)(bytes)
  if not root.is_model then
    errors.raise("its model is the Python class %s, whose code is not in the file. Save it with "
      .. "model.export('folder'), and compile that SavedModel", root.class)
  end
  local model = wiring.build(root, given.operators or {}) --[[@as tvm.ModelFile]]
  model.format, model.producer = "Keras, " .. container, "Keras " .. version
  return model
end

---@param path string
---@param given tvm.ImportOptions
---@return tvm.ModelFile
function model_file.read(path, given)
  reading.expect_path(path, "a Keras model")
  if (lfs.attributes(path, "mode") or "file") ~= "file" then
    errors.raise("%s is not a regular file", path)
  end
  return reading.attempt(path, "a Keras model", read, files.read(path), given)
end

return model_file
