-- Give some of main's parameters another extent on one axis.
--
--   before:  def @main(%x: Tensor[(1, 3), float32]) -> Tensor[(1, 4), float32]
--   after:   def @main(%x: Tensor[(16, 3), float32]) -> Tensor[(16, 4), float32]

local assemble = require("tvm.relay.language.assemble")
local blocks = require("tvm.relay.language.blocks")
local copy = require("tvm.relay.language.copy")
local errors = require("tvm.runtime.errors")
local make = require("tvm.relay.make")
local syntax = require("tvm.relay.language.syntax")
local types = require("tvm.relay.language.types")

local function resized(param, axis, extent)
  local extents = types.extents(param.type) or {}
  if math.type(axis) ~= "integer" or axis < 0 or axis >= #extents then
    errors.raise("ChangeBatch: '%s' has no axis %s", param.name, errors.describe(axis))
  end
  extents[axis + 1] = extent
  return make.var_of_type(param.name, types.tensor(extents, param.dtype))
end

---Inference has annotated every variable of a program with the old shapes.
local function without_shapes(annotation)
  return types.rewrite(annotation, function(part)
    return syntax.kind(part) == "TensorType" and #part.shape > 0 and types.INCOMPLETE or nil
  end)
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
    local block = { params = {}, statements = {} }
    for index, param in ipairs(main.params) do block.params[index] = changed[param] or param end
    block.result = copy.append(blocks.of(main), changed, without_shapes, block.statements)
    functions.main = assemble.func(main, block, nil, { result_type = false })
  end)
end
