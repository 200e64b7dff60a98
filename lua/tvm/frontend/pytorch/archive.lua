-- Which of PyTorch's kinds of file this is, and the files in its zip archive.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local pickle = require("tvm.frontend.pytorch.pickle")
local plugin = require("tvm.plugin")
local unread = require("tvm.frontend.unread")
local values = require("tvm.frontend.pytorch.program.values")

---@class tvm.TorchArchive
---@field entries table<string, string> By their paths, less the folder that holds them all.
local Archive = {}
Archive.__index = Archive

local EXPORT_IT =
  'torch.export.save(torch.export.export(model.eval(), example_inputs), "model.pt2")'
local ONLY_WEIGHTS = "holds only weights, and not the network that uses them. In Python, load them "
  .. "into the model and write it with " .. EXPORT_IT

local function refuse_other_files(content)
  if content:find("^\x80.\x8a\x0a\x6c\xfc\x9c")
    or content:find("^\x80\x04\x95........\x8a\x0a") then
    errors.raise("it is a checkpoint in the old format of torch.save, which " .. ONLY_WEIGHTS)
  elseif content:find("^....%z%z%z%z{") then
    errors.raise("it is a .safetensors file, which " .. ONLY_WEIGHTS)
  elseif content:find("^....PTMF") then
    errors.raise("it is a FlatBuffer for PyTorch Mobile; save the module with torch.jit.save")
  elseif not content:find("^PK") then
    errors.raise("it is not a file of torch.export or TorchScript, which are zip archives")
  end
end

local function without_folder(entries)
  local inner, folder = {}, nil
  for path, bytes in pairs(entries) do
    local own, rest = path:match("^([^/]*)/(.*)$")
    if not own or own ~= (folder or own) then return entries end
    inner[rest], folder = bytes, own
  end
  return inner
end

---@param content string
---@return tvm.TorchArchive
function Archive.decode(content)
  refuse_other_files(content)
  local entries = without_folder(plugin["zip.decode"](content))
  if entries.byteorder == "big" then errors.raise("big-endian files are not supported") end
  return setmetatable({ entries = entries }, Archive)
end

---@param path string
---@return string
function Archive:read(path)
  return self.entries[path] or errors.raise("the archive lacks '%s'", path)
end

---@param path string
---@return any
function Archive:unpickle(path) return pickle.decode(self:read(path)) end

local function refuse_checkpoint(archive)
  local ok, root = pcall(archive.unpickle, archive, "data.pkl")
  local class = ok and values.kind(root) == "instance" and root.name
  if class and not (class:find("^collections%.") or class:find("^torch%._")) then
    errors.raise("it is a whole module pickled by torch.save, whose code is in the Python class "
      .. "%s and not in the file. Load it in Python and write it with %s", class, EXPORT_IT)
  end
  errors.raise("it is a state_dict or a checkpoint from torch.save, which " .. ONLY_WEIGHTS)
end

local function read(content, given)
  unread.refuse_download(content)
  local archive = Archive.decode(content)
  local entries = archive.entries
  if entries.archive_format or entries["serialized_exported_program.json"] then
    return require("tvm.frontend.pytorch.exported.model_file")(archive, given)
  elseif entries["constants.pkl"] then
    return require("tvm.frontend.pytorch.script.model_file")(archive, given)
  elseif entries["model.json"] then
    errors.raise("it is TorchScript from before PyTorch 1.3; load it there and save it again")
  elseif entries["data.pkl"] then
    refuse_checkpoint(archive)
  end
  errors.raise("it is a zip archive, but not one of torch.export or TorchScript")
end

---@param path string
---@param given tvm.TorchOptions
---@return tvm.ModelFile
function Archive.read_model(path, given)
  local ok, result = pcall(read, files.read(path), given)
  if not ok then errors.raise("cannot read '%s': %s", path, errors.message(result)) end
  return result
end

return Archive
