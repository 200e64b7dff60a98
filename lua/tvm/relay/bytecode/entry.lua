-- A model's inputs and outputs as the VM sees them, and the entry table, which checks the inputs
-- and works out the bounds of sizes; see csrc/runtime/vm/bytecode.h.

local arith = require("tvm.arith")
local dtypes = require("tvm.ir.dtypes")
local forms = require("tvm.relay.forms")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local tir = require("tvm.tir")

---An extent with each size that depends on data at its bound; nil if one has none.
---@return tvm.Dim?
local function at_bounds(extent, bounds)
  local replacements = {}
  for _, size in ipairs(ir.collect(extent, "Var")) do
    if not bounds[size] then return nil end
    replacements[size] = bounds[size]
  end
  return arith.simplify(tir.max(ir.substitute(extent, replacements), 0))
end

---@return table<tvm.Expr, tvm.Dim> bounds An input's extent is its own.
---@return boolean has_bounded_data
local function find_bounds(sizes)
  local bounds, has_bounded_data = {}, false
  for _, size in ipairs(sizes) do
    local origin = size.origin
    bounds[size] = not origin and size or origin.bound and at_bounds(origin.bound, bounds)
    has_bounded_data = has_bounded_data or (origin and bounds[size]) ~= nil
  end
  return bounds, has_bounded_data
end

local function is_sized_by_run(value)
  for _, size in ipairs(ir.collect(value.type, "Var")) do
    if size.origin then return true end
  end
  return false
end

---As `model.inputs` and `model.outputs` show it.
---@return tvm.Param
local function describe(name, form)
  local shape = form.extents and {}
  for position, extent in ipairs(form.extents or {}) do
    shape[position] = type(extent) == "number" and extent or extent and tostring(extent) or "?"
  end
  return {
    name = name,
    dtype = form.dtype,
    shape = shape,
    is_sequence = form.is_sequence or nil,
    is_optional = form.is_optional or nil,
  }
end

---@class tvm.Entry
---@field program tvm.Node
---@field ports any[][] As "codegen.link" takes them.
---@field bounds integer[] Likewise.
---@field signature tvm.Param[]

---@param func tvm.Function
---@param sizes tvm.Expr[] By slot.
---@param registers integer[] Of the inputs, and then the outputs.
---@param describe_data? fun(node: tvm.Node): string, table A type's text, and its layout.
---@return tvm.Entry
return function(func, sizes, registers, describe_data)
  local entry, params = { ports = {}, bounds = {}, signature = {} }, {}
  local function add_param(name, dtype, shape)
    params[#params + 1] = ir.make("Buffer", { name = name, dtype = dtype, shape = shape })
    return #params - 1
  end
  local function add_port(name, value, shape)
    local position = #entry.ports + 1
    if describe_data and not value.dtype then
      local text, data = describe_data(value.type)
      entry.signature[position] = { name = name, dtype = text, data = data }
      entry.ports[position] =
        { name, "uint8", -1, registers[position], -1, false, false, true, true }
      return
    end
    local form = forms.of(value)
    form.dtype = dtypes.storage(form.dtype)
    entry.signature[position] = describe(name, form)
    entry.ports[position] = { name, form.dtype, form.extents and #form.extents or -1,
      registers[position], shape and add_param(name, form.dtype, shape) or -1,
      form.is_sequence or false, form.is_optional or false, is_sized_by_run(value), false }
  end
  for _, param in ipairs(func.params) do
    add_port(param.name, param, make.is_tensor(param) and param.shape)
  end
  local input_count, names = #params, func.attrs.output_names or {}
  local bounds, has_bounded_data = find_bounds(sizes)
  for position, value in ipairs(graph.outputs(func)) do
    local shape = make.is_tensor(value) and value.shape
    for axis, extent in ipairs(shape or {}) do
      shape[axis] = at_bounds(extent, bounds) or 0
    end
    add_port(names[position] or ("output%d"):format(position - 1), value, shape)
  end
  for slot, size in ipairs(sizes) do
    local bound = (has_bounded_data or func.attrs.is_bounded) and bounds[size]
    entry.bounds[slot] = bound and add_param(size.name, "uint8", { bound }) or -1
  end
  entry.program = ir.make("Program", { params = params, output_count = #params - input_count })
  return entry
end
