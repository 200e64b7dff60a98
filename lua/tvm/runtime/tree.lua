-- Nested tables, such as a network's weights: their leaves in key order, each under a dotted path.

local errors = require("tvm.runtime.errors")

local tree = { MOST_DEPTH = 64 }

local function precedes(a, b)
  if type(a) == type(b) then return a < b end
  return type(a) == "number"
end

---The keys of a table: integers in order, and then strings.
local function keys_of(branch, path, caller)
  local keys = {}
  for key in next, branch do
    if type(key) ~= "string" and not (type(key) == "number" and key % 1 == 0) then
      errors.raise("%s: a key must be a string or an integer, but '%s' has %s", caller, path,
        errors.describe(key))
    end
    keys[#keys + 1] = key
  end
  table.sort(keys, precedes)
  return keys
end

---A copy in which `convert` has replaced each value that is not a table. Metatables are kept.
---@param caller string For messages.
---@param root any
---@param name string The root's, with which the paths start; it may be empty.
---@param convert fun(leaf: any, path: string, keys: any[]): any `keys` is valid during the call.
---@return any
function tree.map(caller, root, name, convert)
  local is_open, keys = {}, {}
  local function visit(value, path)
    if type(value) ~= "table" then return convert(value, path, keys) end
    if is_open[value] then errors.raise("%s: the table '%s' contains itself", caller, path) end
    if #keys == tree.MOST_DEPTH then
      errors.raise("%s: tables are nested more than %d deep", caller, tree.MOST_DEPTH)
    end
    local copy = {}
    is_open[value] = true
    for _, key in ipairs(keys_of(value, path, caller)) do
      keys[#keys + 1] = key
      copy[key] = visit(rawget(value, key), (path == "" and "" or path .. ".") .. key)
      keys[#keys] = nil
    end
    is_open[value] = nil
    return setmetatable(copy, debug.getmetatable(value))
  end
  return visit(root, name)
end

---The leaves by their paths, which must differ.
---@param caller string
---@param root table
---@return table<string, any>
function tree.flatten(caller, root)
  local leaves = {}
  tree.map(caller, root, "", function(leaf, path)
    if leaves[path] ~= nil then errors.raise("%s: two values have the name '%s'", caller, path) end
    leaves[path] = leaf
  end)
  return leaves
end

---The reverse of `flatten`. A part of a path that spells an integer is one.
---@param caller string
---@param leaves table<string, any>
---@return table
function tree.unflatten(caller, leaves)
  local root = {}
  for path, leaf in pairs(leaves) do
    local branch, key = { root }, 1 ---@type table, string|number
    for part in (path .. "."):gmatch("(.-)%.") do
      branch[key] = branch[key] or {}
      branch = branch[key]
      if type(branch) ~= "table" then break end
      key = (part == "0" or #part < 10 and part:find("^[1-9]%d*$")) and tonumber(part) or part
    end
    if type(branch) ~= "table" or branch[key] ~= nil then
      errors.raise("%s: the names cannot be nested: '%s' is, or is in, both a tensor and a table",
        caller, path)
    end
    branch[key] = leaf
  end
  return root
end

return tree
