-- The `dims` option: upper bounds on a model's open dimensions.

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")

local bounds = {}

---@alias tvm.Bounds table<string, integer> By the dimension's name.

---@param dims table<string, { max: integer }>
---@param open string[] The names that may be bounded.
---@return tvm.Bounds
function bounds.read(dims, open)
  local most, is_open = {}, {}
  for _, name in ipairs(open) do is_open[name] = true end
  for name, given in pairs(dims) do
    if not is_open[name] then
      errors.raise("dims: the model has no open dimension '%s'; %s", tostring(name),
        #open == 0 and "all its sizes are fixed" or "it has: " .. table.concat(open, ", "))
    end
    most[name] = options.check(("dims: '%s'"):format(name), given, { max = "integer" }).max
    if (most[name] or 0) < 1 then errors.raise("dims: '%s' needs a `max` of at least 1", name) end
  end
  return most
end

---The module, with a check of each bound before any other.
---@param module tvm.Module
---@param most tvm.Bounds
---@return tvm.Module
function bounds.require(module, most)
  local main, checks, seen = module.functions.main, {}, {}
  for _, param in ipairs(main.params) do
    for _, dim in ipairs(make.is_tensor(param) and param.shape or {}) do
      if ir.kind(dim) == "Var" and most[dim.name] and not seen[dim] then
        local message = ("'%s' may be at most %d, as `dims` says"):format(dim.name, most[dim.name])
        checks[#checks + 1] =
          ir.make("Requirement", { condition = dim:le(most[dim.name]), message = message })
        seen[dim] = true
      end
    end
  end
  local attrs = main.attrs
  attrs.is_bounded = true -- so the VM too plans its memory for the largest inputs
  attrs.requirements = shapes.join(checks, graph.requirements(main, graph.dataflow(main).order))
  return make.module({ main = main:with({ attrs = attrs }) })
end

return bounds
