-- Whether a type makes sense in a module: each data type exists, and has all its arguments.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local types = require("tvm.relay.language.types")

local kinds = {}

---How to end the message that a name is not defined.
---@param symbol string Of a type, a constructor or a global function.
---@param defined table<string, any>
---@return string
function kinds.advice(symbol, defined)
  local prelude = require("tvm.relay.prelude").module()
  if prelude.functions[symbol] or prelude.types[symbol] or types.constructors(prelude)[symbol] then
    return "; `import prelude` defines one"
  end
  local nearest = errors.nearest(symbol, lists.sorted_keys(defined))
  return nearest and ("; did you mean '%s'?"):format(nearest) or ""
end

---@param node tvm.Node A type.
---@param module? tvm.Module
---@return string? problem
function kinds.problem(node, module)
  for _, call in ipairs(ir.kind(node) == "TensorType" and {} or ir.collect(node, "TypeCall")) do
    local defined = module and module.types or {}
    local data = defined[call.symbol]
    if not data then
      return ("there is no type '%s'%s"):format(call.symbol, kinds.advice(call.symbol, defined))
    elseif #data.type_params ~= #call.args then
      return ("%s takes %d type argument%s, not %d"):format(call.symbol, #data.type_params,
        #data.type_params == 1 and "" or "s", #call.args)
    end
  end
  return nil
end

---@param data tvm.Node A TypeData.
---@param module? tvm.Module
---@return string? problem
function kinds.problem_of_data(data, module)
  local is_param = {}
  for _, param in ipairs(data.type_params) do is_param[param.symbol] = true end
  for _, var in ipairs(ir.collect(data, "TypeVar")) do
    if not is_param[var.symbol] then return ("'%s' is not a parameter"):format(var.symbol) end
  end
  if #ir.collect(data, "IncompleteType") > 0 then return "each field needs its whole type" end
  local size = types.sizes(data)[1]
  if size then return ("a field cannot have the size '%s'; write ?"):format(size.name) end
  return kinds.problem(data, module)
end

return kinds
