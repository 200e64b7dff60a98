-- A program's main as a model: its inputs go from registers into slots, and its results come back.
-- A tuple's fields are separate outputs. A port that is not a tensor holds data.

local dtypes = require("tvm.ir.dtypes")
local emit_functions = require("tvm.relay.bytecode.functions")
local entry_of = require("tvm.relay.bytecode.entry")
local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local calls = require("tvm.relay.language.calls")
local spelling = require("tvm.relay.text.spelling")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

---A type as lua/tvm/runtime/data.lua reads it. `definitions` gets the data types that it needs.
local function layout_of(node, module, definitions, positions)
  local function layouts(nodes, own_positions)
    return lists.map(nodes, function(part)
      return layout_of(part, module, definitions, own_positions or positions)
    end)
  end
  local kind, extents = ir.kind(node), types.extents(node)
  if extents then
    local function fixed(extent) return type(extent) == "number" and extent or -1 end
    return { dtype = dtypes.storage(node.dtype), shape = lists.map(extents, fixed) }
  elseif kind == "TupleType" then
    return { fields = layouts(node.fields) }
  elseif kind == "TypeVar" then
    return positions[node.symbol] and { param = positions[node.symbol] } or { fields = {} }
  elseif kind ~= "TypeCall" then
    errors.raise("main cannot take or give %s: only tensors, tuples and data types reach Lua",
      spelling.type_text(node))
  end
  if not definitions[node.symbol] then
    local data, own = module.types[node.symbol], {}
    for position, param in ipairs(data.type_params) do own[param.symbol] = position end
    definitions[node.symbol] = true
    definitions[node.symbol] = lists.map(data.variants, function(variant)
      return { tag = variant.symbol, fields = layouts(variant.fields, own) }
    end)
  end
  return { name = node.symbol, args = layouts(node.args) }
end

local function output_for(node_type, inputs)
  local is_input = {}
  for _, input in ipairs(inputs) do
    for _, extent in ipairs(make.is_tensor(input) and input.shape or {}) do
      is_input[extent] = true
    end
  end
  local own = types.without_sizes(node_type, function(size) return not is_input[size] end)
  local output = make.var_of_type("output", own)
  return types.is_single(own) and forms.named(output, "output") or output
end

---@param code tvm.Assembler
---@param module tvm.Module
---@return tvm.Entry
---@return integer input_count
return function(code, module)
  code.scalar_tables = {}
  local main = module.functions.main
  local result = types.of_function(main).result
  local inputs = lists.map(main.params, function(param)
    if #ir.collect(param.type, "TypeVar") > 0 then
      errors.raise("main's parameter %%%s may be any %s; give it a type", param.name,
        spelling.type_text(param.type))
    end
    return calls.named_var(param.name, param.type, {})
  end)
  local is_tuple = ir.kind(result) == "TupleType"
  local outputs = lists.map(is_tuple and result.fields or { result },
    function(field) return output_for(field, inputs) end)
  local function describe(node)
    local definitions = {}
    local layout = layout_of(node, module, definitions, {})
    return spelling.type_text(node), { layout = layout, definitions = definitions }
  end
  local registers = lists.map(inputs, function() return code:new_register() end)
  emit_functions(code, module, function(frame)
    local args, slot = {}, frame:new_slot()
    for position, input in ipairs(inputs) do
      args[position] = frame:box(registers[position], input.type)
    end
    frame:push(args)
    frame:emit("call", slot, frame:routine_of(syntax.make("GlobalVar", { symbol = "main" })))
    for position, output in ipairs(outputs) do
      local own = is_tuple and frame:new_slot() or slot
      if is_tuple then frame:emit("field", own, slot, position - 1) end
      registers[#inputs + position] = frame:unbox(own, output.type)
    end
  end)
  local ports = ir.make("Function", { params = inputs,
    body = syntax.make("Tuple", { fields = outputs }),
    attrs = { output_names = main.attrs.output_names } })
  local entry = entry_of(ports, {}, registers, describe)
  entry.bounds = lists.map(code.sizes, function() return -1 end)
  return entry, #inputs
end
