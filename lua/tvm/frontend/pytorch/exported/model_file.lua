-- An archive from torch.export (.pt2) in the form that all importers share.

local dispatch = require("tvm.frontend.pytorch.program.dispatch")
local errors = require("tvm.runtime.errors")
local evaluate = require("tvm.frontend.pytorch.program.evaluate")
local file = require("tvm.frontend.common.file")
local graph = require("tvm.frontend.pytorch.exported.graph")
local interpreter = require("tvm.frontend.pytorch.exported.interpreter")
local json = require("tvm.frontend.common.json")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local read_weights = require("tvm.frontend.pytorch.exported.weights")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local stored = require("tvm.frontend.pytorch.stored")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local expect = graph.expect

local SCHEMA_VERSION = 8
local WEIGHT_KINDS = { parameter = true, buffer = true, tensor_constant = true }
local SCALAR_DTYPES = { as_sym_int = "int64", as_sym_float = "float64", as_sym_bool = "bool" }
---PyTorch takes a size to be at least 2 while it exports, and allows 0 and 1 all the same.
local ASSUMED_LEAST = 2

local function find_program(archive)
  local oldest = archive.entries["serialized_exported_program.json"]
  if oldest then return "model", oldest end
  local names = {}
  for path in pairs(archive.entries) do names[#names + 1] = path:match("^models/(.*)%.json$") end
  local name = archive.entries["models/model.json"] and "model" or #names == 1 and names[1]
  if name then return name, archive:read(("models/%s.json"):format(name)) end
  errors.raise(#names > 1 and "it holds several programs; save each with torch.export.save"
    or "it holds no graph, as a package of AOTInductor does not; save the exported program itself "
    .. "with torch.export.save")
end

---"s7" for a symbol, and "?" for a formula.
local function declared_dim(size)
  local tag, content = graph.variant(size)
  if tag == "as_int" then return values.expect(content, "int") end
  local formula = expect(expect(content, "table").expr_str, "string")
  return formula:match("^Symbol%('([%w_]+)'") or file.UNNAMED
end

local function declare(name, argument, metas)
  local tag, content = graph.variant(argument)
  if tag ~= "as_tensor" then
    return {
      name = name,
      dtype = SCALAR_DTYPES[tag],
      supported = SCALAR_DTYPES[tag] ~= nil,
      shape = native.list({}),
    }
  end
  local meta = expect(metas[expect(content, "table").name], "table")
  return {
    name = name,
    dtype = stored.element("exported", meta.dtype).dtype,
    supported = true,
    shape = native.list(lists.map(expect(meta.sizes, "table"), declared_dim)),
  }
end

---The names of the leaves of a tree of tuples, lists and dicts.
local function leaf_names(tree, name, names, fields)
  if not expect(tree, "table").type then return table.insert(names, name) end
  local keys =
    type(tree.context) == "string" and tree.context:find("^%[") and json.decode(tree.context)
    or (fields[tree.context] or {}).field_names or {}
  for position, child in ipairs(expect(tree.children_spec, "table")) do
    local key = type(keys[position]) == "string" and keys[position] or position - 1
    leaf_names(child, evaluate.part_name(name, key), names, fields)
  end
end

local function output_names(module)
  local names, signature =
    {}, expect(expect(module.module_call_graph, "table")[1], "table").signature
  local tree = json.decode(expect(expect(signature, "table").out_spec, "string"))[2]
  leaf_names(tree, evaluate.RESULT, names, expect(module.treespec_namedtuple_fields or {}, "table"))
  return names
end

---A weight has its name in the module, unless an input has that too.
local function weight_name(model, name)
  for _, input in ipairs(model.inputs) do
    if input.name == name then return weight_name(model, name .. "_") end
  end
  return name
end

local function missing() errors.raise("the archive lacks it") end

---For each input of the graph: `{ name, is_weight, is_scalar }`, or false for a constant.
local function read_inputs(model, module, readers)
  local roles = lists.map(expect(module.signature.input_specs, "table"), function(spec)
    local kind, content = graph.variant(spec)
    local argument = expect(content, "table").arg
    if WEIGHT_KINDS[kind] then
      return { name = expect(content[kind .. "_name"], "string"), is_weight = true }
    elseif kind ~= "constant_input" and kind ~= "user_input" then
      errors.raise("an input of the kind '%s' is not supported", kind)
    end
    local name = kind == "user_input" and graph.names_in(graph.argument(argument))[1]
    if not name then return false end
    table.insert(model.inputs, declare(name, argument, module.graph.tensor_values))
    return { name = name, is_scalar = graph.variant(argument) ~= "as_tensor" }
  end)
  for _, role in ipairs(roles) do
    if role and role.is_weight then
      local read = readers[role.name] or missing
      role.name = weight_name(model, role.name)
      table.insert(model.initializers, stored.initializer(role.name, read))
    end
  end
  return roles
end

---For each output of the graph: `{ name }`, `{ changes }` with the name of an input, or false.
local function read_outputs(model, module)
  local roles, names, count = {}, output_names(module), 0
  for position, spec in ipairs(expect(module.signature.output_specs, "table")) do
    local kind, content = graph.variant(spec)
    if kind == "user_output" then
      count = count + 1
      local name = expect(names[count], "string")
      roles[position] =
        graph.argument(expect(content, "table").arg) ~= values.NONE and { name = name }
      table.insert(model.outputs,
        roles[position] and declare(name, content.arg, module.graph.tensor_values) or nil)
    else
      local changed = kind:match("^(.*)_mutation$")
        or errors.raise("an output of the kind '%s' is not supported", kind)
      local name = expect(expect(content, "table")[changed .. "_name"], "string")
      roles[position] = { changes = changed == "user_input" and name or weight_name(model, name) }
    end
  end
  return roles
end

---The graph may be wrong for sizes outside the ranges that it was exported for.
local function require_ranges(node, model, bound, ranges)
  for _, input in ipairs(model.inputs) do
    for position, dim in ipairs(input.shape) do
      local range, extent = type(dim) == "string" and ranges[dim], bound[input.name].shape[position]
      local function require_bound(op, limit, words)
        node.run:require(node, scalars.combine(node, op, extent, limit),
          ("axis %d of '%s' was exported for sizes of at %s %d"):format(position - 1, input.name,
            words, limit))
      end
      local least, most = expect(range or {}, "table").min_val, (range or {}).max_val
      if math.type(least) == "integer" and least > ASSUMED_LEAST then
        require_bound("greater_equal", least, "least")
      end
      if math.type(most) == "integer" and most < 1 << 48 then
        require_bound("less_equal", most, "most")
      end
    end
  end
end

local function loader(model, program, body, input_roles, output_roles)
  return function(node, bound)
    local held = {}
    for _, weight in ipairs(model.initializers) do
      held[weight.name] = tensors.new(bound[weight.name], true)
      held[weight.name].storage[values.NAME] = weight.name
    end
    return function()
      require_ranges(node, model, bound, expect(program.range_constraints, "table"))
      local args = {}
      for position, role in ipairs(input_roles) do
        if role and not role.is_weight then
          held[role.name] = role.is_scalar and scalars.of(node, bound[role.name])
            or not role.is_scalar and tensors.new(bound[role.name], true)
        end
        args[position] = role and held[role.name]
      end
      local outputs, named = interpreter.run(node.run, body, args)
      local outcome = { names = {}, named = named }
      for position, role in ipairs(output_roles) do
        if role and role.changes then
          dispatch.call(node, "aten::copy_", { held[role.changes], outputs[position] }, {})
        elseif role then
          outcome.names[#outcome.names + 1], named[role.name] = role.name, outputs[position]
        end
      end
      for _, input in ipairs(model.inputs) do named[input.name .. ":next"] = held[input.name] end
      return outcome
    end
  end
end

---@param archive tvm.TorchArchive
---@param given tvm.TorchOptions
---@return tvm.ModelFile
return function(archive, given)
  if next(given.dtypes or {}) then
    errors.raise("it states its dtypes, so `dtypes` is not for it")
  end
  local name, text = find_program(archive)
  local program = json.decode(text)
  local version = expect(program.schema_version, "table").major
  if math.type(version) ~= "integer" or version > SCHEMA_VERSION then
    errors.raise("version %s of torch.export's schema is not supported", errors.describe(version))
  end
  local module = expect(program.graph_module, "table")
  local body = graph.read(module.graph)
  expect(module.signature, "table")
  local model = { inputs = {}, outputs = {}, initializers = {}, nodes = body.nodes }
  model.format = ("torch.export, schema %d"):format(version)
  model.producer =
    "PyTorch" .. (type(program.torch_version) == "string" and " " .. program.torch_version or "")
  for _, node in ipairs(file.all_nodes(model)) do
    node.is_checked_later = interpreter.is_known(node.op)
  end
  local input_roles = read_inputs(model, module, read_weights(archive, name))
  model.evaluate = evaluate.with(model, given,
    loader(model, program, body, input_roles, read_outputs(model, module)))
  return model
end
