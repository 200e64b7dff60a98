-- Calls from a kernel: of registered functions, C functions and LLVM's intrinsics.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local registry = require("tvm.runtime.registry")
---@class tvm.tir
local tir = require("tvm.tir.functions")

---@alias tvm.CallArgument tvm.Operand|tvm.Node|string A node is from `tir.address_of`.
---@alias tvm.ForeignCall fun(dtype: string, name: string, ...: tvm.CallArgument): tvm.Expr

local site_count = 0

local function arguments_of(name, ...)
  local args = {}
  for position = 1, select("#", ...) do
    local given = select(position, ...)
    local kind = type(given)
    if kind == "string" then
      args[position] = ir.make("Text", { text = given })
    elseif kind == "number" or kind == "boolean" then
      args[position] = tir.convert(given)
    elseif tir.is_expr(given) or ir.kind(given) == "Address" then
      args[position] = given
    else
      errors.raise("argument %d of '%s' must be an expression, a string or "
        .. "address_of(element), not %s", position, name, errors.describe(given))
    end
  end
  return args
end

---@param linkage "packed"|"extern"|"llvm"
---@param is_pure boolean
---@return tvm.ForeignCall
local function foreign(linkage, is_pure)
  return function(dtype, name, ...)
    if type(dtype) ~= "string" or type(name) ~= "string" then
      errors.raise('a call starts with the dtype of its result (or "void") and a name, not with '
        .. "%s and %s", errors.describe(dtype), errors.describe(name))
    end
    site_count = site_count + 1
    return ir.make("Foreign", {
      linkage = linkage, callee = name, args = arguments_of(name, ...), is_pure = is_pure,
      dtype = dtype ~= "void" and dtype or nil, is_void = dtype == "void",
      site = is_pure and 0 or site_count,
    }) --[[@as tvm.Expr]]
  end
end

---Call a registered function, whose result has that dtype, or is "void".
tir.call_packed_as = foreign("packed", false)
---As `call_packed_as`, but the call may be repeated, merged or dropped.
tir.call_pure_packed = foreign("packed", true)
---Call a C function of the process. Nothing checks its signature.
tir.call_extern = foreign("extern", false)
---As `call_extern`, but the call may be repeated, merged or dropped.
tir.call_pure_extern = foreign("extern", true)
---Call one of LLVM's intrinsics. The types in its name may be left out.
tir.call_llvm_intrin = foreign("llvm", false)
---As `call_llvm_intrin`, but the call may be repeated, merged or dropped.
tir.call_llvm_pure_intrin = foreign("llvm", true)

---Call a registered function for its effect. The value is the int32 0.
---@param name string
---@param ... tvm.CallArgument
---@return tvm.Expr
function tir.call_packed(name, ...) return tir.call_packed_as("void", name, ...) end

---Apply the function `tir[name]`, and convert its result.
---@param dtype string
---@param name string
---@param ... tvm.Operand
---@return tvm.Expr
function tir.call_intrin(dtype, name, ...)
  local intrinsic = rawget(tir, name)
  if not intrinsic then errors.raise("there is no intrinsic %s", errors.describe(name)) end
  if name == "reinterpret" then return tir.reinterpret(dtype, ...) end
  return tir.convert(intrinsic(...), dtype)
end

tir.call_pure_intrin = tir.call_intrin

---Calling a buffer with an index for each axis loads that element.
native.class("Buffer").__call = function(buffer, ...)
  local indices = { ... }
  for axis, index in ipairs(indices) do indices[axis] = tir.convert(index, "int64") end
  return ir.make("Load", { buffer = buffer, indices = indices })
end

---A pointer to an element, as an argument of a call.
---@param element tvm.Expr A read of a tensor or a buffer.
---@param access? "r"|"w" Whether the callee only reads there (the default), or may write too.
---@return tvm.Node
function tir.address_of(element, access)
  if access ~= nil and access ~= "r" and access ~= "w" then
    errors.raise('address_of: the access must be "r" or "w", not %s', errors.describe(access))
  end
  return ir.make("Address", { element = element, is_written = access == "w" })
end

---A statement which hints that an element of a buffer will be read. It never faults.
---@param element tvm.Expr
---@param locality? integer From 0 (read once) to 3 (keep in every cache), the default.
---@return tvm.Node
function tir.prefetch(element, locality)
  if ir.kind(element) ~= "Load" then
    errors.raise("prefetch takes an element of a buffer, not %s; in a schedule, use stage:prefetch",
      errors.describe(element))
  end
  return ir.make("Prefetch",
    { buffer = element.buffer, indices = element.indices, locality = locality or 3 })
end

local DEFAULT_TRACE_ACTION = "tvm.default_trace_action"

---The last of `values`, after a registered function has been called with them all.
---@param values tvm.CallArgument[]
---@param action? string By default they are printed.
---@return tvm.Expr
function tir.trace(values, action)
  if type(values) ~= "table" or #values == 0 then errors.raise("trace needs a list of values") end
  if not action and not registry.find(DEFAULT_TRACE_ACTION) then
    registry.register_func(DEFAULT_TRACE_ACTION, print)
  end
  local call = tir.call_packed(action or DEFAULT_TRACE_ACTION, table.unpack(values))
  local last = values[#values] --[[@as tvm.Operand]]
  -- A condition is the one place where an expression is evaluated before another.
  return tir.if_then_else(call:eq(0), last, last)
end
