-- NumPy's .npz files: a zip archive with NAME.npy for each tensor.

local errors = require("tvm.runtime.errors")
local npy = require("tvm.runtime.npy")
local plugin = require("tvm.plugin")

local npz = { holds_many = true }

---@param content string
---@return tvm.Tensors
function npz.decode(content)
  local tensors = {}
  for name, bytes in pairs(plugin["zip.decode"](content)) do
    local ok, result = pcall(npy.decode, bytes)
    if not ok then errors.raise("'%s': %s", name, errors.message(result)) end
    tensors[name:match("^(.*)%.npy$") or name] = result
  end
  return tensors
end

---@param tensors tvm.Tensors
---@return string
function npz.encode(tensors)
  if not next(tensors) then errors.raise("there are no tensors") end
  local entries = {}
  for name, tensor in pairs(tensors) do entries[name .. ".npy"] = npy.encode(tensor) end
  return plugin["zip.encode"](entries)
end

return npz
