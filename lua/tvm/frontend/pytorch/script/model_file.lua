-- A TorchScript archive (.pt) in the form that all importers share.

local Code = require("tvm.frontend.pytorch.script.code")
local Frame = require("tvm.frontend.pytorch.script.interpreter")
local dispatch = require("tvm.frontend.pytorch.program.dispatch")
local errors = require("tvm.runtime.errors")
local evaluate = require("tvm.frontend.pytorch.program.evaluate")
local inputs = require("tvm.frontend.common.inputs")
local interface = require("tvm.frontend.pytorch.script.interface")
local modules = require("tvm.frontend.pytorch.script.modules")
local translations = require("tvm.frontend.pytorch.translations")
local values = require("tvm.frontend.pytorch.program.values")

local function add_calls(nodes, tree, place)
  local op = tree[1] == "call" and Code.operator_of(tree[2])
  if op and (translations[dispatch.resolve(op)] or not dispatch.is_known(op)) then
    local name = (place == "" and "" or place .. "/") .. op:match("[^:]*$")
    -- Which calls run is known only once the inputs are.
    nodes[#nodes + 1] =
      { name = name, op = op, inputs = {}, outputs = {}, attributes = {}, is_checked_later = true }
  end
  for _, child in ipairs(tree) do
    if type(child) == "table" then add_calls(nodes, child, place) end
  end
  if tree.body then add_calls(nodes, tree.body, place) end
  if tree.otherwise then add_calls(nodes, tree.otherwise, place) end
end

---The calls of operators in each module's `forward`, which describe the model.
local function list_nodes(code, weights)
  local nodes = {}
  for _, record in ipairs(weights.objects) do
    local methods = (code:find(record.name) or {}).methods or {}
    if methods.forward then add_calls(nodes, methods.forward.body, weights.names[record]) end
  end
  return nodes
end

local function traced_inputs(archive)
  if not archive.entries["traced_inputs.pkl"] then return {} end
  local by_method = modules.untagged(archive:unpickle("traced_inputs.pkl"))
  local examples = modules.untagged(values.look_up(by_method, "forward"))
  return examples and values.items(examples) or {}
end

---@param archive tvm.TorchArchive
---@param given tvm.TorchOptions
---@return tvm.ModelFile
return function(archive, given)
  local code, root = Code.new(archive), archive:unpickle("data.pkl")
  local constants = archive:unpickle("constants.pkl")
  local class = values.kind(root) == "instance" and code:find(root.name) or {}
  local forward =
    (class.methods or {}).forward or errors.raise("its module has no method `forward`")
  if class.constants.__forward_hooks__ or class.constants.__forward_pre_hooks__ then
    errors.raise("hooks on the outermost module are not supported; wrap it in another")
  end
  local version = math.tointeger(tonumber(archive.entries.version or archive:read(".data/version")))
    or errors.raise("its version is damaged")
  local weights = modules.find_weights(archive, root, constants)
  local model = { format = ("TorchScript, version %d"):format(version), producer = "PyTorch" }
  local make_arguments
  model.inputs, make_arguments = interface.inputs(code, forward, given, traced_inputs(archive))
  model.outputs, model.nodes = interface.outputs(code, forward), list_nodes(code, weights)
  model.initializers = weights.initializers
  inputs.check_names("dtypes", given.dtypes or {}, model)
  for _, input in ipairs(model.inputs) do input.is_compiled_by_shape = true end
  model.evaluate = evaluate.with(model, given, function(node, bound)
    local frame = Frame.outermost(node.run, code)
    local loader = { code = code, weights = weights, bound = bound, made = {} }
    function loader.call(func, args) frame:call(func, args) end
    node.run.version = version
    frame.constants = values.items(modules.load(loader, constants, "CONSTANTS", 1))
    local module = modules.load(loader, root, "", 1)
    return function()
      local arguments = make_arguments(node, bound)
      local outcome = evaluate.flatten(frame:call(forward, { module }, arguments))
      for name, argument in pairs(arguments) do outcome.named[name .. ":next"] = argument end
      return outcome
    end
  end)
  return model
end
