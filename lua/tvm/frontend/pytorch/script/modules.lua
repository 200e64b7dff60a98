-- The pickled objects of a TorchScript archive: their tensors as the file's weights, and the
-- objects themselves as the values of a program.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local stored = require("tvm.frontend.pytorch.stored")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local modules = {}

local DEEPEST = 150

local function child_name(owner, key)
  return owner == "" and tostring(key) or ("%s.%s"):format(owner, key)
end

---What only tells a container's type has that container as its first argument.
---@param record any
---@return any
function modules.untagged(record)
  local is_tag = values.kind(record) == "instance" and record.name:find("^torch%.jit%._pickle%.")
  if is_tag then return record.args[1] end
  return record
end

---@class tvm.ScriptWeights
---@field initializers tvm.FileTensor[]
---@field names table<table, string> Of each record that is a tensor or an object.
---@field objects table[] The records of objects.
---@field is_shared table<string, boolean> By name: its memory overlaps another's.

local function add_tensor(found, record, name, archive, folder)
  local view, key = stored.pickled_view(record)
  if not view then return false end
  local path = folder .. key
  local identity = ("%s %s %s %s"):format(path, tostring(view.offset),
    table.concat(lists.map(view.shape, tostring), "x"),
    table.concat(lists.map(view.strides, tostring), "x"))
  if not found.by_view[identity] then
    while found.is_shared[name] ~= nil do name = name .. "_" end
    local first = found.by_path[path] or name
    found.is_shared[first], found.is_shared[name] = first ~= name, first ~= name
    found.by_view[identity], found.by_path[path] = name, first
    table.insert(found.initializers,
      stored.initializer(name, function() return stored.read(archive:read(path), view) end))
  end
  found.names[record] = found.by_view[identity]
  return true
end

---Name each tensor by the attributes that lead to it.
---@param archive tvm.TorchArchive
---@param root any
---@param constants any
---@param inputs tvm.FileValueInfo[] No weight may have one of their names.
---@return tvm.ScriptWeights
function modules.find_weights(archive, root, constants, inputs)
  local found = {
    initializers = {},
    names = {},
    objects = {},
    is_shared = {},
    by_view = {},
    by_path = {},
  }
  local seen = {}
  for _, input in ipairs(inputs) do found.is_shared[input.name] = false end
  local function visit(record, name, folder, depth)
    record = modules.untagged(record)
    if type(record) ~= "table" or seen[record] then return end
    if depth > DEEPEST then errors.raise("its objects are nested too deeply") end
    seen[record] = true
    if add_tensor(found, record, name, archive, folder) then
      return visit(record.args[5], name .. ".quantization", folder, depth + 1)
    elseif record.kind == "instance" then
      found.names[record], found.objects[#found.objects + 1] = name, record
      return visit(record.state, name, folder, depth + 1)
    end
    for position, item in ipairs(record.items or {}) do
      local key = position - 1
      if record.kind == "dict" then key, item = item.items[1], item.items[2] end
      visit(item, child_name(name, type(key) == "table" and position - 1 or key), folder, depth + 1)
    end
  end
  visit(root, "", "data/", 1)
  visit(constants, "CONSTANTS", "constants/", 1)
  return found
end

---@class tvm.ScriptLoader
---@field code tvm.ScriptCode
---@field weights tvm.ScriptWeights
---@field bound table<string, tvm.Value>
---@field made table<any, any>
---@field call fun(func: tvm.ScriptFunction, args: any[])

local load

local function load_quantization(loader, parameters, depth)
  local items = values.items(parameters)
  if values.expect(items[1], "global").name == "torch.per_tensor_affine" then
    return { scale = values.expect(items[2], "float"), zero_point = values.expect(items[3], "int") }
  end
  local function vector(record)
    return tensors.read(values.expect(load(loader, record, "", depth + 1), "tensor"))
  end
  return {
    scale = vector(items[2]),
    zero_point = vector(items[3]),
    axis = values.expect(items[4], "int"),
  }
end

local function load_tensor(loader, record, name, depth)
  if not loader.made[name] then
    local view = assert(stored.pickled_view(record))
    local tensor = tensors.new(loader.bound[name], stored.is_contiguous(view.shape, view.strides))
    tensor.storage[values.NAME], tensor.storage.is_shared = name, loader.weights.is_shared[name]
    -- A trace stores the numbers among an operator's operands like this.
    tensor.is_number = name:find("^CONSTANTS%.%d+$") and #view.shape == 0
      and (view.dtype == "float64" or view.dtype == "int64")
    loader.made[name] = tensor
    if record.name:find("qtensor$") then
      tensor.quantization = load_quantization(loader, record.args[5], depth)
    end
  end
  return loader.made[name]
end

---@param class tvm.ScriptClass
---@param name? string
---@return table
function modules.new_object(class, name)
  return { kind = "object", class = class, fields = values.container({ [values.NAME] = name }) }
end

local function load_object(loader, record, name, depth)
  if record.name == "torch.device" then return values.DEVICE end
  local custom = record.name:match("^__torch__%.torch%.classes%.(.*)")
  if custom then
    return { kind = "packed", class = custom, state = load(loader, record.state, name, depth + 1) }
  end
  local class = record.name:find("^__torch__%.") and loader.code:find(record.name)
  if not class or class.kind ~= "class" then
    errors.raise("its pickle names %s, which is not one of its own classes", record.name)
  elseif class.base == "Enum" then
    return { kind = "enum", class = class, value = record.args[1] }
  end
  local object = modules.new_object(class, name)
  loader.made[record] = object
  local state = load(loader, record.state, name, depth + 1)
  if class.methods.__setstate__ then
    loader.call(class.methods.__setstate__, { object, state })
  else
    for _, entry in ipairs(values.expect(state, "dict").items) do
      object.fields["." .. values.expect(entry.items[1], "str")] = entry.items[2]
    end
  end
  return object
end

---@param loader tvm.ScriptLoader
---@param record any
---@param name string
---@param depth integer
---@return any
function load(loader, record, name, depth)
  record = modules.untagged(record)
  if record == nil then return values.NONE end
  if type(record) ~= "table" or record == values.NONE then return record end
  if loader.made[record] then return loader.made[record] end
  if depth > DEEPEST then errors.raise("its objects are nested too deeply") end
  local own_name = loader.weights.names[record]
  if stored.pickled_view(record) then
    return load_tensor(loader, record, own_name or errors.raise("a tensor is misplaced"), depth)
  elseif record.kind == "instance" then
    return load_object(loader, record, own_name or name, depth)
  elseif not record.items then
    errors.raise("its pickle holds a %s where a value belongs", record.kind)
  end
  local items = lists.map(record.items, function(item)
    local is_entry = record.kind == "dict" and type(item.items[1]) == "string"
    return load(loader, item, is_entry and child_name(name, item.items[1]) or name, depth + 1)
  end)
  local made = values[record.kind](items)
  made[values.NAME], loader.made[record] = name, made
  return made
end

modules.load = load

return modules
