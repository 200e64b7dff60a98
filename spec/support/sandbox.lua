-- A temporary folder in which specs write files and run the project's scripts, as a user would.

local files = require("tvm.runtime.files")
local lfs = require("lfs")
local nd = require("tvm.runtime.nd")
local shell = require("spec.support.shell")
local writer = require("tvm.frontend.onnx.writer")

local ROOT = lfs.currentdir()

local Sandbox = {}
Sandbox.__index = Sandbox

local quote = shell.quote

function Sandbox.new() return setmetatable({ folder = shell.new_folder() }, Sandbox) end

function Sandbox:remove() shell.remove(self.folder) end

-- The full path of a file, whose folders are made.
function Sandbox:path(name)
  for slash in name:gmatch("()/") do lfs.mkdir(self.folder .. "/" .. name:sub(1, slash - 1)) end
  return self.folder .. "/" .. name
end

function Sandbox:write(name, content) files.write(self:path(name), content) end

function Sandbox:write_model(name, model) self:write(name, writer.model(model)) end

function Sandbox:save(name, values, dtype)
  nd.save(self:path(name), nd.array(values, { dtype = dtype }))
end

-- Runs a script in the folder, and gives its status, stdout and stderr. A relative path is one of
-- the checkout.
function Sandbox:lua(script, ...)
  local words = { quote(script:find("^/") and script or ROOT .. "/" .. script) }
  for _, word in ipairs({ ... }) do words[#words + 1] = quote(word) end
  local command = "cd %s && BUILD=. TVM_CACHE_MB=0 lua5.4 %s >.stdout 2>.stderr"
  local _, _, status = os.execute(command:format(quote(self.folder), table.concat(words, " ")))
  -- A busy machine makes anything slow enough to report its progress.
  local remarks = files.read(self:path(".stderr")):gsub("[^\n]* s so far%)\n", "")
  return status, files.read(self:path(".stdout")), remarks
end

function Sandbox:tvm(...) return self:lua("rocks/bin/tvm", ...) end

return Sandbox
