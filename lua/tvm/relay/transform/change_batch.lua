-- Give some of main's parameters another extent on one axis.
--
--   before:  def @main(%x: Tensor[(1, 3), float32]) -> Tensor[(1, 4), float32]
--   after:   def @main(%x: Tensor[(16, 3), float32]) -> Tensor[(16, 4), float32]

local assemble = require("tvm.relay.language.assemble")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")
local visitors = require("tvm.relay.language.visitors")

local function resized(param, axis, extent)
  local extents = types.extents(param.type) or {}
  if math.type(axis) ~= "integer" or axis < 0 or axis >= #extents then
    errors.raise("ChangeBatch: '%s' has no axis %s", param.name, errors.describe(axis))
  end
  extents[axis + 1] = extent
  return make.var_of_type(param.name, types.tensor(extents, param.dtype))
end

---@param axes table<string, integer> By the parameter's name.
---@param batch_size tvm.Dim
---@return tvm.Pass
return function(axes, batch_size)
  return assemble.module_pass("ChangeBatch", function(functions)
    local main, by_name, changed = functions.main, {}, {}
    if not main or main.attrs.has_control or syntax.is_sealed(main) then
      errors.raise("ChangeBatch: the module needs a main with no sizes, branches or loops built "
        .. "into its graph; import it with other `shapes`")
    end
    for _, param in ipairs(main.params) do by_name[param.name] = param end
    for name, axis in pairs(axes) do
      local param = by_name[name]
      if not param then errors.raise("ChangeBatch: main has no parameter '%s'", name) end
      changed[param] = resized(param, axis, batch_size)
    end
    local params = lists.map(main.params, function(param) return changed[param] or param end)
    functions.main =
      syntax.function_like(main, params, visitors.bind(main.body, changed), { result_type = false })
  end)
end
