-- The parameters, buffers and constants in an archive from torch.export.

local Archive = require("tvm.frontend.pytorch.archive")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.frontend.pytorch.exported.graph")
local json = require("tvm.frontend.common.json")
local lists = require("tvm.runtime.lists")
local stored = require("tvm.frontend.pytorch.stored")
local values = require("tvm.frontend.pytorch.program.values")

local expect = graph.expect

local function fixed(size) return expect(size, "table").as_int end

local function pickled_tensor(archive, record)
  local view, key = stored.pickled_view(record)
  if view then return stored.read(archive:read("data/" .. key), view) end
  errors.raise("it is not a plain tensor")
end

---Each is a file of raw elements, or else an archive of torch.save.
local function add_listed(readers, archive, folder, config)
  for name, entry in pairs(expect(json.decode(config).config, "table")) do
    readers[name] = function()
      local bytes = archive:read(folder .. expect(expect(entry, "table").path_name, "string"))
      if entry.use_pickle then
        local inner = Archive.decode(bytes)
        return pickled_tensor(inner, inner:unpickle("data.pkl"))
      end
      local meta = expect(entry.tensor_meta, "table")
      return stored.read(bytes, {
        dtype = stored.element("exported", meta.dtype).dtype,
        shape = lists.map(expect(meta.sizes, "table"), fixed),
        strides = lists.map(expect(meta.strides, "table"), fixed),
        offset = fixed(meta.storage_offset),
      })
    end
  end
end

---Before PyTorch 2.9, all are in one dict that torch.save wrote.
local function add_pickled(readers, bytes)
  local inner = Archive.decode(bytes)
  local root = inner:unpickle("data.pkl")
  for _, entry in ipairs(expect(root, "table").items or {}) do
    local name, record = table.unpack(values.items(entry))
    readers[values.expect(name, "str")] = function() return pickled_tensor(inner, record) end
  end
end

---@param archive tvm.TorchArchive
---@param model string The name of the program in it.
---@return table<string, fun(): tvm.NDArray> readers By the tensors' names in the module.
return function(archive, model)
  local readers, entries = {}, archive.entries
  for kind, oldest in pairs({ weights = "state_dict", constants = "constants" }) do
    local folder = ("data/%s/"):format(kind)
    local config = entries[("%s%s_%s_config.json"):format(folder, model, kind)]
    local pickled =
      entries[folder .. model .. ".pt"] or entries[("serialized_%s.pt"):format(oldest)]
    if config then
      add_listed(readers, archive, folder, config)
    elseif pickled and #pickled > 0 then
      add_pickled(readers, pickled)
    end
  end
  return readers
end
