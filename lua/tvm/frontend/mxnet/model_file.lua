-- An MXNet model as plain tables. A variable that the .params file holds is a weight, and any
-- other is an input.

local companions = require("tvm.frontend.companions")
local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.frontend.common.json")
local params = require("tvm.frontend.mxnet.params")
local reading = require("tvm.frontend.common.reading")
local symbol = require("tvm.frontend.mxnet.symbol")
local unread = require("tvm.frontend.unread")

local model_file = {}

local IS_WEIGHT = { weight = true, bias = true, gamma = true, beta = true, parameters = true }
local IS_STATISTIC =
  { moving_mean = true, moving_var = true, running_mean = true, running_var = true }

---The nodes that read each tensor, in order of first use.
local function readers_of(graph)
  local names, readers = {}, {}
  local function note(name, reader)
    if not readers[name] then
      names[#names + 1], readers[name] = name, {}
    end
    table.insert(readers[name], reader)
  end
  for _, node in ipairs(graph.nodes) do
    for _, name in ipairs(node.inputs) do note(name, node) end
  end
  for _, output in ipairs(graph.outputs) do note(output.name, { op = "" }) end
  return names, readers
end

---An input may have such a name too, but is then no later operand of a layer.
local function is_weight(name, reader, has_file)
  local is_parameter = reader.op:find("^%u") and reader.inputs[1] ~= name
  local is_named = IS_WEIGHT[name:match("[_.](%l+)$")] or IS_STATISTIC[name:match("%l+_%l+$")]
  return is_named and (is_parameter or not has_file)
end

local function separate_weights(model, weights, has_file)
  local variables, names, readers = model.inputs, readers_of(model)
  for _, name in ipairs(names) do
    if weights[name] then
      table.insert(model.initializers, { name = name, data = weights[name] })
    end
  end
  for _, node in ipairs(model.nodes) do node.readers = readers[node.outputs[1]] end
  model.inputs = {}
  for _, variable in ipairs(variables) do
    local name = variable.name
    if readers[name] and not weights[name] then
      if is_weight(name, readers[name][1], has_file) then
        errors.raise(has_file and "the .params file lacks '%s', so the two files do not match"
          or "there is no .params file beside it, to hold '%s'",
          name)
      end
      model.inputs[#model.inputs + 1], readers[name] = variable, nil
    end
  end
end

local function producer_of(stored)
  local version = type(stored.attrs) == "table" and stored.attrs.mxnet_version
  local number = type(version) == "table" and math.type(version[2]) == "integer" and version[2]
  return number and ("MXNet %d.%d.%d"):format(number // 10000, number // 100 % 100, number % 100)
    or ""
end

local function read(text, bytes)
  unread.refuse_download(text)
  if bytes then unread.refuse_download(bytes, "the file of its weights") end
  local stored = json.decode(text)
  local model = symbol.read(stored, 0) --[[@as tvm.ModelFile]]
  separate_weights(model, bytes and params.decode(bytes) or {}, bytes ~= nil)
  model.format, model.producer = "MXNet", producer_of(stored)
  return model
end

---@param path string
---@return tvm.ModelFile
function model_file.read(path)
  local description, weights, other = companions.find(path, "mxnet")
  local model = reading.attempt(description, "an MXNet model", read, files.read(description),
    weights and files.read(weights))
  model.files = { other }
  return model
end

return model_file
