-- Models that are two files, a description and its weights: from either one, the other.

local ascii = require("tvm.runtime.ascii")
local errors = require("tvm.runtime.errors")
local lfs = require("lfs")

local companions = {}

---The endings of the two names. Training adds to the name of the weights, as in "net_best.weights"
---and "net-0010.params".
local FORMATS = {
  { importer = "darknet", name = "Darknet", description = ".cfg", weights = ".weights" },
  { importer = "mxnet", name = "MXNet", description = "-symbol.json", weights = ".params" },
}

local function stem_of(name, ending)
  return ascii.lower(name:sub(-#ending)) == ending and name:sub(1, -#ending - 1) or nil
end

local function split(path) return path:match("^(.-)([^/]*)$") end

local function names_in(folder, ending)
  local names, ok, next_name, state = {}, pcall(lfs.dir, folder .. ".")
  if not ok then return names end
  for name in next_name, state do
    if stem_of(name, ending) then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

---Of the descriptions, the one whose stem is the longest start of the weights' name.
local function owner_of(weights, descriptions, format)
  local found
  for _, name in ipairs(descriptions) do
    local stem = stem_of(name, format.description) --[[@as string]]
    local fits = weights:sub(1, #stem) == stem and weights:find("^[-_.]", #stem + 1)
    if fits and #name > #(found or "") then found = name end
  end
  return found
end

local function weights_of(path, format)
  local folder, description = split(path)
  local descriptions, found = names_in(folder, format.description), {}
  for _, name in ipairs(names_in(folder, format.weights)) do
    if stem_of(name, format.weights) == stem_of(description, format.description) then
      return { name }
    end
    if owner_of(name, descriptions, format) == description then found[#found + 1] = name end
  end
  return found
end

local function format_of(path)
  for _, format in ipairs(FORMATS) do
    if stem_of(path, format.description) or stem_of(path, format.weights) then return format end
  end
end

---@param path string
---@return string? importer If the name is that of either file.
function companions.importer(path) return (format_of(path) or {}).importer end

---The weights of a description, if it has just one set. Any other path stands for itself.
---@param path string
---@return string
function companions.settle(path)
  local format = format_of(path)
  local found = format and stem_of(path, format.description) and weights_of(path, format) or {}
  return #found == 1 and split(path) .. found[1] or path
end

---@param path string
---@return string? name That of the description beside it, if it is a file of weights.
function companions.description_of(path)
  local format, folder, name = format_of(path), split(path)
  return format and stem_of(name, format.weights)
    and owner_of(name, names_in(folder, format.description), format)
end

---@param path string
---@param importer string
---@return string description
---@return string? weights
---@return string? other The name of the file that was not given.
function companions.find(path, importer)
  local format = type(path) == "string" and format_of(path)
  if not format or format.importer ~= importer then
    errors.raise("expected the path of a %s file, not %s",
      importer == "darknet" and ".cfg or .weights" or "-symbol.json or .params",
      errors.describe(path))
  end
  ---@cast format table
  local folder, name = split(path)
  local stem = stem_of(name, format.weights)
  if lfs.attributes(path, "mode") ~= "file" then
    errors.raise("cannot read '%s': there is no such file", path)
  elseif stem then
    local description = companions.description_of(path)
    if description then return folder .. description, path, description end
    errors.raise("%s holds only the weights of a model of %s. Put its description beside it, as "
      .. "%s%s", path, format.name, stem:gsub("%-%d%d%d%d$", ""), format.description)
  end
  local found = weights_of(path, format)
  if #found > 1 then
    errors.raise("%s has several sets of weights; give the path of one: %s", path,
      table.concat(found, ", "))
  end
  return path, found[1] and folder .. found[1], found[1]
end

return companions
