-- The call of `tvm.compile` that gave each model of a file, so that tuning can repeat it. The
-- graph before its passes is not kept, since its weights would double a model's memory.

local lfs = require("lfs")

local origins = {}

---@class tvm.Origin
---@field path string
---@field stamp string It changes with the file.
---@field options tvm.CompileOptions
---@field context? tvm.PassContext

local kept = setmetatable({}, { __mode = "k" })

---What a model shares with its clones.
local function shared_by(model) return rawget(model, "family") or model.executable end

local function stamp_of(path)
  local facts = lfs.attributes(path)
  return facts and ("%d %d"):format(facts.size, facts.modification) or ""
end

---@param model tvm.Model
---@param path string
---@param given tvm.CompileOptions
---@return tvm.Model model
function origins.keep(model, path, given)
  local context, options = package.loaded["tvm.transform.context"], {}
  for name, value in pairs(given) do options[name] = value end
  options.progress = nil
  kept[shared_by(model)] = {
    path = path:find("^/") and path or (lfs.currentdir() or ".") .. "/" .. path,
    stamp = stamp_of(path),
    options = options,
    context = context and context.current(),
  }
  return model
end

---@param model tvm.Model
---@return tvm.Origin?
function origins.of(model) return kept[shared_by(model)] end

---@param origin tvm.Origin
---@return boolean
function origins.is_unchanged(origin) return stamp_of(origin.path) == origin.stamp end

return origins
