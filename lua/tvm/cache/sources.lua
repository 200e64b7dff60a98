-- The files that a model was read from. An entry ends with a copy of them, so that a cached model
-- can be compiled again, as a fresh one can, whatever has become of the user's own.

local errors = require("tvm.runtime.errors")
local system = require("tvm.system")

local sources = {}

---@class tvm.SourceFile The model's own comes first in a list.
---@field name string Its path from the model's folder.
---@field digest string
---@field size integer

---@param path string The model's.
---@param name string
---@return string
function sources.beside(path, name) return path:match("^(.-)[^/]*$") .. name end

---@param path string
---@param read tvm.SourceFile[]
---@param first? integer By default the model's own file, which the key covers, is left out.
---@return boolean
function sources.are_unchanged(path, read, first)
  for position = first or 2, #read do
    local file = read[position]
    if system.digest_file(sources.beside(path, file.name)) ~= file.digest then return false end
  end
  return true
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
      require("tvm.runtime.files").replace(paths[position], function(temporary)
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
