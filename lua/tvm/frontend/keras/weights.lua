-- Giving each Keras layer its weights, which files store by position, under no dependable names.

local ascii = require("tvm.runtime.ascii")
local lists = require("tvm.runtime.lists")
local translations = require("tvm.frontend.keras.translations")

local weights = {}

local IS_STATISTIC =
  { moving_mean = true, moving_variance = true, mean = true, variance = true, count = true }
local IS_WRAPPER = { Bidirectional = true, TimeDistributed = true }

---The names of a layer's own weights, such as "cell/bias". Nil if it is not one that we know.
local function names_of(layer)
  if layer.is_model or layer.is_operation or IS_WRAPPER[layer.op] then return {} end
  local translation = translations[layer.op]
  return translation and translation.weight_names(layer.config)
end

local function give(layer, name, tensor)
  table.insert(layer.weights, { name = name, tensor = tensor })
end

local function note_count(layer, needed, found)
  if needed == found then return end
  layer.problem = ("%d weights in the file, where its settings need %d"):format(found, needed)
end

---A long list is stored in pieces, as name0, name1 and so on.
local function listed(attributes, name)
  if attributes[name] then return attributes[name] end
  local all = {}
  for piece = 0, math.maxinteger do
    local more = attributes[name .. piece]
    if not more then return all end
    table.move(more, 1, #more, #all + 1, all)
  end
end

---A layer that we do not know is taken to have those that are stored under its name.
local function numbered_names(layer, stored_names, is_whole)
  local names = {}
  for _, stored in ipairs(stored_names) do
    if is_whole or ("/" .. stored):find("/" .. layer.name .. "/", 1, true) then
      names[#names + 1] = tostring(#names)
    end
  end
  return names
end

---The weights of a layer and all within it: the trainable ones, and the others.
local function add_slots(slots, layer, stored_names, is_whole, is_frozen)
  is_frozen = is_frozen or layer.version >= 300 and layer.config.trainable == false
  for _, name in ipairs(names_of(layer) or numbered_names(layer, stored_names, is_whole)) do
    local is_fixed = is_frozen or layer.config.trainable == false or IS_STATISTIC[name]
    table.insert(is_fixed and slots.fixed or slots.trained, { layer = layer, name = name })
  end
  for _, child in ipairs(layer.children) do
    add_slots(slots, child, stored_names, is_whole and layer.op == "TimeDistributed", is_frozen)
  end
  return slots
end

local function dataset(file, path)
  return file.datasets[path] or { problem = ("the file has no dataset '%s'"):format(path) }
end

---For an .h5 file: each layer of the outermost model has a group, which lists its weights.
---@param root tvm.KerasLayer
---@param file tvm.Hdf5File
function weights.bind_listed(root, file)
  for _, layer in ipairs(root.children) do
    local group = "model_weights/" .. layer.name
    local stored_names = listed(file.attributes[group] or {}, "weight_names")
    local kinds = add_slots({ trained = {}, fixed = {} }, layer, stored_names, true)
    local slots = lists.join(kinds.trained, kinds.fixed)
    note_count(layer, #slots, #stored_names)
    for position, slot in ipairs(layer.problem and {} or slots) do
      give(slot.layer, slot.name, dataset(file, group .. "/" .. stored_names[position]))
    end
  end
end

local function snake_case(class)
  class = class:match("[^>]*$"):gsub("(.)(%u%l+)", "%1_%2"):gsub("(%l)(%u)", "%1_%2")
  return ascii.lower(class)
end

---By the path of each object, all the variables in it or below it, its own first.
local function index_variables(file)
  local variables, below = {}, {}
  for path, tensor in pairs(file.datasets) do
    -- Some versions write backslashes on Windows, or an underscore before a private attribute.
    local plain = path:gsub("\\", "/"):gsub("^_layer_checkpoint_dependencies", "layers")
      :gsub("/_layer_checkpoint_dependencies", "/layers"):gsub("/_", "/")
    local owner, number = plain:match("^(.*)/vars/(%d%d?%d?%d?%d?%d?)$")
    if owner then variables[("%s/\0%06d"):format(owner, tonumber(number))] = tensor end
  end
  for _, key in ipairs(lists.sorted_keys(variables)) do
    for stop in key:gmatch("()/") do
      local owner = key:sub(1, stop - 1)
      below[owner] = below[owner] or {}
      table.insert(below[owner], variables[key])
    end
  end
  return below
end

local function bind_own(layer, path, below)
  local names, taken, all = names_of(layer), {}, below[path] or {}
  for position, tensor in ipairs(not names and all or {}) do
    give(layer, tostring(position - 1), tensor)
  end
  for _, name in ipairs(names or {}) do
    local owner = path .. ("/" .. name):match("^(.*)/")
    taken[owner] = (taken[owner] or 0) + 1
    give(layer, name, (below[owner] or {})[taken[owner]]
      or { problem = "the file does not have it" })
  end
  if names and #layer.children == 0 then note_count(layer, #names, #all) end
end

local function bind_tree(layer, path, below, seen)
  -- A layer that two models share is stored only where it is first met.
  local key = layer.class .. " " .. layer.name
  path = not below[path] and not layer.role and seen[key] or path
  seen[key] = seen[key] or path
  bind_own(layer, path, below)
  local counts = {}
  for _, child in ipairs(layer.children) do
    if not child.is_operation then
      -- Some versions describe this layer by its public name, which is not that of its class.
      local class = snake_case(child.op == "GroupedQueryAttention" and child.op or child.class)
      local suffix = counts[class] and "_" .. counts[class] or ""
      local name = child.role or ("layers/%s%s"):format(class, suffix)
      counts[class] = (counts[class] or 0) + 1
      bind_tree(child, path == "" and name or path .. "/" .. name, below, seen)
    end
  end
end

---For a .keras file: a weight's path is that of the attributes which lead to it. In a model's list,
---a layer goes by its class and by how many of that class come before it.
---@param root tvm.KerasLayer
---@param file tvm.Hdf5File
function weights.bind_by_paths(root, file) bind_tree(root, "", index_variables(file), {}) end

return weights
