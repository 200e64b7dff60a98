-- A private folder for the files of one job, which goes with them when it is closed.

local files = require("tvm.runtime.files")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local plugin = require("tvm.plugin")

---@class tvm.Workshop
---@field private folder string
---@field private paths string[] Each comes after the folders that it is in.
local Workshop = {}
Workshop.__index = Workshop

---@return tvm.Workshop
function Workshop.new()
  return setmetatable({ folder = plugin["codegen.private_folder"](), paths = {} }, Workshop)
end

function Workshop:__close()
  for position = #self.paths, 1, -1 do os.remove(self.paths[position]) end
  os.remove(self.folder)
end

---The path for a file of this name, whose folders are made.
---@param name string
---@return string
function Workshop:place(name)
  local parent = name:match("^(.*)/")
  if parent then lfs.mkdir(self:place(parent)) end
  self.paths[#self.paths + 1] = self.folder .. "/" .. name
  return self.paths[#self.paths]
end

---The path of a new file.
---@param extension string
---@param content? string
---@return string
function Workshop:file(extension, content)
  local path = self:place(("%d.%s"):format(#self.paths, extension))
  if content then files.write(path, content) end
  return path
end

---@param ... string[] The words, in pieces.
function Workshop:run_lld(...)
  plugin["codegen.run_lld"](self:file("log"), table.unpack(lists.join(...)))
end

return Workshop
