-- Compiling the model that a command names, or loading it if it is an export.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local progress = require("tvm.cli.progress")
local tables = require("tvm.tables")

local compiler = {}

---@param path string
---@return boolean
function compiler.is_export(path)
  local extension = ascii.extension(path)
  return extension == "so" or extension == "dll" or extension == "dylib"
end

---Raise if the options would change an export.
---@param path string
---@param options tvm.CompileOptions
function compiler.check_unchanged(path, options)
  for name, value in pairs(options) do
    if name ~= "threads" and (type(value) ~= "table" or next(value)) then
      errors.raise("'%s' is compiled already, so `%s` cannot be changed", path, name)
    end
  end
end

---@param path string
---@param loaded any What the export holds.
---@return tvm.Model
function compiler.expect_model(path, loaded)
  return loaded.inputs and loaded
    or errors.raise("'%s' holds a kernel, not a model: %s", path, loaded)
end

local function load_export(path, options)
  compiler.check_unchanged(path, options)
  if options.threads then native.set_threads(options.threads) end
  return compiler.expect_model(path, require("tvm.runtime.loading").load(path))
end

---tvm.compile, with progress shown; or runtime.load, for an export.
---@param path string
---@param options tvm.CompileOptions
---@param compile? function In place of tvm.compile.
---@return tvm.Model model
---@return number seconds How long it took, with the loading of the compiler itself.
function compiler.compile(path, options, compile)
  local meter <close> = progress.start(path)
  local settings = tables.with(options, { progress = function(...) meter(...) end })
  local started = native.seconds()
  local model = compiler.is_export(path) and load_export(path, options)
    or (compile or require("tvm.cache"))(path, settings)
  return model, native.seconds() - started
end

return compiler
