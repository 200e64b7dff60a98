-- The files that a model was read from. An entry ends with a copy of them, so that a cached model
-- can be compiled again, as a fresh one can, whatever has become of the user's own.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local system = require("tvm.system")

local BLOCK_BYTES = 1 << 20

local sources = {}

---@class tvm.SourceFile The model's own comes first in a list.
---@field name string Its path from the model's folder.
---@field digest string
---@field size integer

local function beside(path, name) return path:match("^(.-)[^/]*$") .. name end

---@param path string
---@param content string The digest that it had before the compile.
---@param others string[]
---@param started number When the compile did.
---@return tvm.SourceFile[]? read Nil if one may have changed since then.
function sources.describe(path, content, others, started)
  local read = {}
  for position, name in ipairs({ path:match("[^/]*$"), table.unpack(others) }) do
    local own = beside(path, name)
    local digest = system.digest_file(own)
    local is_steady = position == 1 and digest == content
      or position > 1 and system.stamp(own)[2] < started
    if not (digest and is_steady) then return nil end
    read[position] = { name = name, digest = digest, size = lfs.attributes(own, "size") }
  end
  return read
end

---@param path string
---@param read tvm.SourceFile[]
---@param first? integer By default the model's own file, which the key covers, is left out.
---@return boolean
function sources.are_unchanged(path, read, first)
  for position = first or 2, #read do
    local file = read[position]
    if system.digest_file(beside(path, file.name)) ~= file.digest then return false end
  end
  return true
end

---@param entry string
---@param path string
---@param read tvm.SourceFile[]
function sources.append(entry, path, read)
  local output <close> = assert(io.open(entry, "ab"))
  for _, file in ipairs(read) do
    local input <close> = assert(io.open(beside(path, file.name), "rb"))
    for block in input:lines(BLOCK_BYTES) do assert(output:write(block)) end
  end
  assert(output:flush())
  assert(sources.are_unchanged(path, read, 1))
end

---Keep hold of an entry's copies, even if the cache is emptied.
---@param entry string
---@param read tvm.SourceFile[]
---@return fun(use: function, ...): any with_copy Calls `use(path, ...)` while they are in a folder.
function sources.hold(entry, read)
  local write_piece = system.hold_file(entry)
  return function(use, ...)
    local folder <close> = require("tvm.export.workshop").new()
    local from_end, paths = 0, {}
    for position = #read, 1, -1 do
      from_end, paths[position] = from_end + read[position].size, folder:place(read[position].name)
      files.replace(paths[position], function(temporary)
        write_piece(from_end, read[position].size, temporary)
      end)
    end
    if not sources.are_unchanged(paths[1], read, 1) then
      errors.raise("the cache's copy of '%s' is damaged; empty the cache, and compile it again",
        read[1].name)
    end
    return use(paths[1], ...)
  end
end

return sources
