-- The inputs and outputs of a TorchScript module, from the types of its `forward`.
--
-- The parts of a tuple, a list or a dict are inputs of their own: `state_0`, `state_1`. How many a
-- list or a dict has is told by the inputs that it was traced with, or by the names in the options.

local Code = require("tvm.frontend.pytorch.script.code")
local errors = require("tvm.runtime.errors")
local evaluate = require("tvm.frontend.pytorch.program.evaluate")
local lists = require("tvm.runtime.lists")
local modules = require("tvm.frontend.pytorch.script.modules")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local stored = require("tvm.frontend.pytorch.stored")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local interface = {}

local SCALAR_DTYPES = { int = "int64", float = "float64", bool = "bool" }
local DEEPEST = 8

---The parts of a tuple's type, and their names if they have any; nil for another type.
local function tuple_parts(code, annotation)
  local name, arguments = Code.split_type(annotation)
  if name == "Tuple" then return arguments end
  local class = name and code:find(name)
  if not (class and class.base == "NamedTuple") then return nil end
  return lists.map(class.fields, function(field) return class.types[field] end), class.fields
end

---The rest of each name in the options that starts with a prefix.
local function mentioned(given, prefix)
  local rests = {}
  for _, option in ipairs({ given.shapes or {}, given.dtypes or {}, given.constants or {} }) do
    for name in pairs(option) do
      if type(name) == "string" and name:sub(1, #prefix) == prefix then
        rests[name:sub(#prefix + 1)] = true
      end
    end
  end
  return rests
end

local function is_mentioned(given, name)
  return mentioned(given, name)[""] or next(mentioned(given, name .. "_")) ~= nil
end

local function keys_of(given, name, kind, example)
  local keys = {}
  for position, item in ipairs(values.kind(example) == kind and example.items or {}) do
    keys[position] = kind == "dict" and values.expect(item.items[1], "str") or position - 1
  end
  if #keys == 0 and kind == "dict" then keys = lists.sorted_keys(mentioned(given, name .. "_")) end
  while kind == "list" and is_mentioned(given, ("%s_%d"):format(name, #keys)) do
    keys[#keys + 1] = #keys
  end
  if #keys > 0 then return keys end
  errors.raise("its input '%s' is a %s; name the items in `shapes` or `dtypes`, as '%s_%s'", name,
    kind, name, kind == "list" and "0" or "key")
end

local function declare_tensor(context, name, example)
  local view, dtype = stored.pickled_view(example), (context.given.dtypes or {})[name]
  if dtype ~= nil and not pcall(stored.code, dtype) then
    errors.raise("dtypes: %s, for '%s', is not a dtype", errors.describe(dtype), name)
  end
  local constant = (context.given.constants or {})[name]
  dtype = dtype or view and view.dtype or nd.is_tensor(constant) and constant.dtype
  table.insert(context.inputs,
    { name = name, dtype = dtype or "float32", supported = true, is_dtype_open = not dtype })
  return function(_, bound) return tensors.new(bound[name], true) end
end

---Add the inputs for one argument.
---@return fun(node: tvm.TorchCall, bound: table): any make Makes the argument from them.
local function declare(context, name, annotation, example, depth)
  local type_name, arguments = Code.split_type(annotation)
  local parts, names = tuple_parts(context.code, annotation)
  example = modules.untagged(example)
  if depth > DEEPEST then errors.raise("the type of its input '%s' is nested too deeply", name) end
  if type_name == "Optional" then
    return declare(context, name, arguments[1], example, depth + 1)
  end
  if type_name == "Tensor" or not annotation then return declare_tensor(context, name, example) end
  if SCALAR_DTYPES[type_name] then
    table.insert(context.inputs,
      { name = name, dtype = SCALAR_DTYPES[type_name], supported = true, shape = native.list({}) })
    return function(node, bound) return scalars.of(node, bound[name]) end
  end
  local kind = parts and "tuple" or type_name == "List" and "list" or type_name == "Dict" and "dict"
  if not kind then
    errors.raise("its input '%s' is of the type %s, which is not supported", name, type_name)
  end
  local keys, makers = parts and {} or keys_of(context.given, name, kind, example), {}
  for position in ipairs(parts or keys) do
    local own = values.kind(example) == kind and example.items[position] or nil
    local key = keys[position] or (names or {})[position] or position - 1
    makers[position] = declare(context, ("%s_%s"):format(name, key),
      parts and parts[position] or arguments[#arguments], kind == "dict" and own and own.items[2]
      or own, depth + 1)
  end
  return function(node, bound)
    local items = lists.map(makers, function(make) return make(node, bound) end)
    for position, key in ipairs(kind == "dict" and keys or {}) do
      items[position] = values.tuple({ key, items[position] })
    end
    return values[kind](items, names)
  end
end

---An argument that has a default is an input only if an option names it.
---@param code tvm.ScriptCode
---@param forward tvm.ScriptFunction
---@param given tvm.TorchOptions
---@param examples any[] What it was traced with.
---@return tvm.FileValueInfo[] inputs
---@return fun(node: tvm.TorchCall, bound: table): table<string, any> make_arguments
function interface.inputs(code, forward, given, examples)
  local context, makers = { code = code, given = given, inputs = {} }, {}
  for position = 2, #forward.params do
    local param = forward.params[position]
    if not param.default or is_mentioned(given, param.name) then
      makers[param.name] = declare(context, param.name, param.type, examples[position - 1], 1)
    end
  end
  return context.inputs, function(node, bound)
    local arguments = {}
    for _, name in ipairs(lists.sorted_keys(makers)) do
      arguments[name] = makers[name](node, bound)
    end
    return arguments
  end
end

local function add_outputs(outputs, code, name, annotation, depth)
  local type_name, parts, names = Code.split_type(annotation), tuple_parts(code, annotation)
  if type_name == "Tensor" or SCALAR_DTYPES[type_name] then
    outputs[#outputs + 1] = { name = name }
  elseif not parts or depth > DEEPEST then
    return false
  end
  for position, part in ipairs(parts or {}) do
    local own = evaluate.part_name(name, (names or {})[position] or position - 1)
    if not add_outputs(outputs, code, own, part, depth + 1) then return false end
  end
  return true
end

---Where the type does not tell them, one output stands for all that a call turns out to give.
---@param code tvm.ScriptCode
---@param forward tvm.ScriptFunction
---@return tvm.FileValueInfo[]
function interface.outputs(code, forward)
  local outputs = {}
  if add_outputs(outputs, code, evaluate.RESULT, forward.returns, 1) then return outputs end
  return { { name = evaluate.RESULT } }
end

return interface
