-- A TorchScript archive (.pt) in the form that all importers share.

local Code = require("tvm.frontend.pytorch.script.code")
local Frame = require("tvm.frontend.pytorch.script.interpreter")
local dispatch = require("tvm.frontend.pytorch.program.dispatch")
local errors = require("tvm.runtime.errors")
local evaluate = require("tvm.frontend.pytorch.program.evaluate")
local inputs = require("tvm.frontend.common.inputs")
local interface = require("tvm.frontend.pytorch.script.interface")
local modules = require("tvm.frontend.pytorch.script.modules")
local values = require("tvm.frontend.pytorch.program.values")

local QUERIES = { ["aten::dim"] = true, ["aten::len"] = true, ["aten::size"] = true }

local function is_listed(op)
  return not QUERIES[op] and not op:find("^prim::")
    and (dispatch.resolve(op) or not dispatch.is_known(op))
end

---The calls in one module's `forward`, and in the methods and functions that it names.
local function add_calls(nodes, code, methods, place)
  local pending, seen = { methods.forward.body }, { [methods.forward] = true }
  for _, tree in ipairs(pending) do
    local op = tree[1] == "call" and Code.operator_of(tree[2])
    if op and is_listed(op) then
      local node = { name = (place == "" and "" or place .. "/") .. op:match("[^:]*$"), op = op }
      -- Which calls run is known only once the inputs are.
      node.inputs, node.outputs, node.attributes, node.is_checked_later = {}, {}, {}, true
      nodes[#nodes + 1] = node
    end
    local named = tree[1] == "field" and (code:find(Code.dotted(tree) or "") or methods[tree[3]])
    if named and not seen[named] then pending[#pending + 1], seen[named] = named.body, true end
    for _, child in ipairs(tree) do
      pending[#pending + 1] = type(child) == "table" and child or nil
    end
    pending[#pending + 1] = tree.body
    pending[#pending + 1] = tree.otherwise
  end
end

local function list_nodes(code, weights)
  local nodes = {}
  for _, record in ipairs(weights.objects) do
    local methods = (code:find(record.name) or {}).methods or {}
    if methods.forward then add_calls(nodes, code, methods, weights.names[record]) end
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
  local model = { format = ("TorchScript, version %d"):format(version), producer = "PyTorch" }
  local make_arguments
  model.inputs, make_arguments = interface.inputs(code, forward, given, traced_inputs(archive))
  local weights = modules.find_weights(archive, root, constants, model.inputs)
  -- The code is read later, and must not keep a second copy of the weights alive.
  for path in pairs(archive.entries) do
    if path:find("^data/") or path:find("^constants/") then archive.entries[path] = nil end
  end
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
