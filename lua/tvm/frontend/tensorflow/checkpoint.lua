-- The variables of a SavedModel.
--
-- variables.index is a LevelDB table, from each key to the place of a tensor in a data file. Which
-- key a variable has is said only by the part of the graph that restores it.

local Scope = require("tvm.frontend.tensorflow.scope")
local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")
local tensors = require("tvm.frontend.tensorflow.tensors")

local INDEX = "variables/variables.index"
local DATA = "variables/variables.data-%05d-of-%05d"
local TABLE_MARK = "\x57\xfb\x80\x8b\x24\x75\x47\xdb"
local FOOTER_BYTES, TRAILER_BYTES = 48, 5
local MOST_KEY_BYTES = 1 << 14

local function damaged() return errors.raise("%s is truncated or damaged", INDEX) end

---@return integer value
---@return integer next
local function varint(bytes, position)
  local value = 0
  for shift = 0, 49, 7 do
    local byte = bytes:byte(position) or damaged()
    value, position = value | (byte & 0x7f) << shift, position + 1
    if byte < 0x80 then return value, position end
  end
  return damaged(), position
end

local function block_at(bytes, handle, position)
  local offset, after = varint(handle, position)
  local size = varint(handle, after)
  if size < 4 or offset + size + TRAILER_BYTES > #bytes then damaged() end
  local compression, checksum = string.unpack("<BI4", bytes, offset + size + 1)
  if plugin["tensorflow.checksum"](bytes:sub(offset + 1, offset + size + 1)) ~= checksum then
    damaged()
  end
  if compression ~= 0 then errors.raise("%s is compressed, which is not supported", INDEX) end
  return bytes:sub(offset + 1, offset + size), offset
end

---A key repeats so many bytes of the one before it.
local function each_entry(block, visit)
  local stop = #block - 4 * (string.unpack("<I4", block, #block - 3) + 1)
  local key, position = "", 1
  while position <= stop do
    local shared, own, size
    shared, position = varint(block, position)
    own, position = varint(block, position)
    size, position = varint(block, position)
    if shared > #key or shared + own > MOST_KEY_BYTES or position + own + size > stop + 1 then
      damaged()
    end
    key = key:sub(1, shared) .. block:sub(position, position + own - 1)
    visit(key, block:sub(position + own, position + own + size - 1))
    position = position + own + size
  end
end

local function read_table(bytes)
  if #bytes < FOOTER_BYTES or bytes:sub(-#TABLE_MARK) ~= TABLE_MARK then damaged() end
  local footer, entries, covered = bytes:sub(-FOOTER_BYTES), {}, 0
  local _, second = varint(footer, select(2, varint(footer, 1)))
  each_entry(block_at(bytes, footer, second), function(_, handle)
    local block, offset = block_at(bytes, handle, 1)
    if offset < covered then damaged() end
    covered = offset + #block
    each_entry(block, function(key, value) entries[key] = value end)
  end)
  return entries
end

local IS_ASSIGNMENT = { Assign = true, AssignVariableOp = true }

local function key_of(scope, assignment)
  local source, index = scope:producer(scope:original(Scope.input(assignment, 2)))
  local names = source.op == "RestoreV2" and scope:producer(scope:original(Scope.input(source, 2)))
  local stored = names and names.attr.value and names.attr.value.tensor
  return stored and stored.string_val[index + 1] or nil
end

---@return table<string, string> keys By the tensors that stand for the variables.
local function keys_in(scope, nodes, library)
  local keys = {}
  for _, node in ipairs(nodes) do
    if IS_ASSIGNMENT[node.op] then
      keys[scope:original(Scope.input(node, 1))] = key_of(scope, node)
    elseif library and node.op == "StatefulPartitionedCall" then
      local inner = library:scope_of(library.callee_of(node))
      local own = keys_in(inner, inner.order)
      for position, argument in ipairs(inner.arguments) do
        keys[scope:original(Scope.input(node, position))] = own[argument]
      end
    end
  end
  return keys
end

---@class tvm.Checkpoint
---@field path string
---@field keys table<string, string> By the names of the variables' nodes.
---@field is_read table<string, boolean>
---@field files string[] Those that have been read, from the model's folder.
local Checkpoint = {}
Checkpoint.__index = Checkpoint

---@param path string Of saved_model.pb.
---@param scope tvm.TensorflowScope
---@param library tvm.TensorflowLibrary
---@param restorer string The node that restores every variable.
---@return tvm.Checkpoint
function Checkpoint.new(path, scope, library, restorer)
  local keys = keys_in(scope, scope:needed_by({ restorer }), library)
  return setmetatable({ path = path, keys = keys, files = {}, is_read = {} }, Checkpoint)
end

function Checkpoint:read(name, ...)
  if not self.is_read[name] then self.files[#self.files + 1], self.is_read[name] = name, true end
  return plugin["model_file.read_beside"](self.path, name, ...)
end

function Checkpoint:entry(message, key)
  self.entries = self.entries or read_table(self:read(INDEX))
  local bytes = self.entries[key] or errors.raise("%s has no entry '%s'", INDEX, key)
  return plugin["protobuf.decode"]("tvm_tensorflow." .. message, bytes) or damaged()
end

---@param name string Of a variable's node.
---@return tvm.NDArray
function Checkpoint:variable(name)
  local key = self.keys[name] or errors.raise("the checkpoint does not restore this variable whole")
  local header, entry = self:entry("BundleHeader", ""), self:entry("BundleEntry", key)
  if (header.endianness or 0) ~= 0 then errors.raise("the checkpoint is big-endian") end
  if #entry.slices > 0 then errors.raise("a partitioned variable is not supported") end
  local shard = DATA:format(entry.shard_id or 0, header.num_shards or 1)
  local bytes = self:read(shard, entry.offset or 0, entry.size or 0)
  local data = tensors.from_bytes(entry, bytes)
  if plugin["tensorflow.checksum"](bytes) ~= entry.crc32c then
    errors.raise("%s is damaged: the checksum of '%s' is wrong", shard, key)
  end
  return data
end

return Checkpoint
