-- Core ML's layers as nodes. A layer may write a blob again, so each write gets a name of its own.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")
local translations = require("tvm.frontend.coreml.translations")

local MOST_DEPTH = 16
local IS_WIRING = { name = true, input = true, output = true }
local ENCODINGS = {
  { "floatValue", "float32", 4 },
  { "float16Value", "float16", 2 },
  { "rawValue", "uint8", 1 },
  { "int8RawValue", "int8", 1 },
}

---@class tvm.CoreMlNetwork
---@field model tvm.ModelFile
---@field nodes tvm.FileNode[]
---@field blobs table<string, string> The tensor that each is now.
---@field written string[] The blobs that these nodes write.
---@field uses table<string, integer> Of each name, in the whole model.
---@field depth integer
local Network = {}
Network.__index = Network

---@param model tvm.ModelFile
---@return tvm.CoreMlNetwork
function Network.new(model)
  local uses = {}
  for _, port in ipairs(lists.join(model.inputs, model.outputs)) do uses[port.name] = 1 end
  return setmetatable(
    { model = model, nodes = model.nodes, blobs = {}, written = {}, uses = uses, depth = 0 },
    Network)
end

function Network:fresh(name)
  local count = self.uses[name] or 0
  self.uses[name] = count + 1
  return count == 0 and name or ("%s#%d"):format(name, count)
end

---@param blob string
---@return string tensor
function Network:write(blob)
  self.blobs[blob] = self:fresh(blob)
  table.insert(self.written, blob)
  return self.blobs[blob]
end

---@param blob string
---@return string tensor
function Network:read(blob)
  return self.blobs[blob] or errors.raise("'%s' is read before any layer writes it", blob)
end

---Each array of weights within some parameters becomes an input of the node.
function Network:with_weights(node, path, value)
  if type(value) ~= "table" or value.numberOfBits then return value end
  for _, encoding in ipairs(ENCODINGS) do
    local bytes, dtype, width = value[encoding[1]], encoding[2], encoding[3]
    if bytes and #bytes > 0 then
      local name, data =
        self:fresh(path), nd.frombytes(bytes, { #bytes // width }, { dtype = dtype })
      table.insert(self.model.initializers, { name = name, data = data })
      table.insert(node.inputs, name)
      return {
        position = #node.inputs,
        quantization = width == 1 and (value.quantization or {}) or nil,
      }
    end
  end
  local copy = {}
  for _, key in ipairs(lists.sorted_keys(value)) do
    copy[key] = self:with_weights(node, path .. "." .. key, value[key])
  end
  return copy
end

---@param name string
---@param op string
---@param inputs string[] Tensors.
---@param outputs string[] Tensors.
---@param parameters table
function Network:add(name, op, inputs, outputs, parameters)
  local node = {
    name = name,
    op = op,
    inputs = inputs,
    outputs = outputs,
    attributes = {},
    operand_count = #inputs,
  }
  local kinds = (translations[op] or {}).kinds or {}
  for _, key in ipairs(lists.sorted_keys(parameters)) do
    local value, kind = parameters[key], kinds[key] or "other"
    if kind ~= "graph" then value = self:with_weights(node, name .. "." .. key, value) end
    if not (kind == "ints" or kind == "floats") or #value > 0 then
      table.insert(node.attributes, { name = key, kind = kind, value = value })
    end
  end
  table.insert(self.nodes, node)
end

local function layers_in(bytes)
  local network = plugin["protobuf.decode"]("tvm_coreml.Network", bytes or "")
  return (network or errors.raise("a branch or a loop is damaged")).layers
end

function Network:inner()
  if self.depth >= MOST_DEPTH then
    errors.raise("its branches and loops nest over %d deep", MOST_DEPTH)
  end
  local blobs = setmetatable({}, { __index = self.blobs })
  return setmetatable({
    model = self.model,
    nodes = {},
    blobs = blobs,
    written = {},
    uses = self.uses,
    depth = self.depth + 1,
  }, Network)
end

function Network:each(method, blobs)
  return lists.map(blobs, function(blob) return method(self, blob) end)
end

function Network:graph(inputs, results)
  local function ports(names)
    return lists.map(names, function(name) return { name = name } end)
  end
  return {
    inputs = ports(inputs),
    outputs = ports(self:each(self.read, results)),
    nodes = self.nodes,
    initializers = {},
  }
end

---Of the blobs that are written, those that have a value in each of some networks.
local function lasting(written, ...)
  local chosen = {}
  for _, blob in ipairs(written) do
    chosen[blob] = true
    for _, network in ipairs({ ... }) do chosen[blob] = network.blobs[blob] and chosen[blob] end
  end
  return lists.sorted_keys(chosen)
end

function Network:add_branch(name, inputs, parameters)
  local yes, no = self:inner(), self:inner()
  yes:add_layers(layers_in(parameters.ifBranch))
  no:add_layers(layers_in(parameters.elseBranch))
  local results = lasting(lists.join(yes.written, no.written), yes, no)
  local graphs = { ifBranch = yes:graph({}, results), elseBranch = no:graph({}, results) }
  self:add(name, "branch", inputs, self:each(self.write, results), graphs)
end

-- The condition's layers run before the loop, and again at the end of its body.
function Network:add_loop(name, inputs, parameters)
  local checks, body, before = layers_in(parameters.conditionNetwork), self:inner(), {}
  for _, layer in ipairs(checks) do
    if layer.loop or layer.branch then
      errors.raise("the condition of '%s' has control flow", name)
    end
  end
  self:add_layers(checks)
  -- What the body reads from outside is named now, and may turn out to be its state.
  setmetatable(body.blobs, {
    __index = function(_, blob)
      before[blob] = before[blob] or self.blobs[blob] and self:fresh(blob)
      return before[blob]
    end,
  })
  body:add_layers(lists.join(layers_in(parameters.bodyNetwork), checks))
  local state, condition = lasting(body.written, self), parameters.conditionVar
  local graph = body:graph({}, lists.join(state, { condition }))
  local passed = lists.join(state)
  for _, blob in ipairs(lists.sorted_keys(before)) do
    if not rawget(body.blobs, blob) then passed[#passed + 1] = blob end
  end
  graph.inputs = lists.map(passed, function(blob)
    return { name = before[blob] or self:fresh(blob) }
  end)
  local args = lists.join(self:each(self.read, lists.join(passed, { condition })), inputs)
  self:add(name, "loop", args, self:each(self.write, state), {
    body = graph,
    hasCondition = condition ~= nil,
    maxLoopIterations = parameters.maxLoopIterations,
  })
end

---A custom layer has the name of its class, and its weights are its last inputs.
local function custom(parameters)
  local values = { weights = parameters.weights }
  for _, entry in ipairs(parameters.parameters) do
    values[entry.key or ""] = select(2, next(entry.value or {}))
  end
  return parameters.className or "custom", values
end

local function kind_of(layer)
  for _, key in ipairs(lists.sorted_keys(layer)) do
    if key == "custom" then return custom(layer.custom) end
    if not IS_WIRING[key] then return key, type(layer[key]) == "table" and layer[key] or {} end
  end
  return "of an unknown kind", {}
end

---@param layers table[]
function Network:add_layers(layers)
  for _, layer in ipairs(layers) do
    local name, inputs, op, parameters =
      layer.name or "", self:each(self.read, layer.input), kind_of(layer)
    if layer.branch then
      self:add_branch(name, inputs, layer.branch)
    elseif layer.loop then
      self:add_loop(name, inputs, layer.loop)
    else
      self:add(name, op, inputs, self:each(self.write, layer.output), parameters)
    end
  end
end

return Network
