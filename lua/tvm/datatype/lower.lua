-- The pass LowerCustomDatatypes: custom values become their bits, and operations their lowerings.
--
--   before:  A, B: custom[fixed]16[n]     B[i] = A[i] + 1.0
--   after:   A, B: uint16[n]              B[i] = let(x = A[i], x + 256)
--
-- A rewrite must keep each node's dtype, so a lowered value is first reinterpreted as its type.
-- What is left then only moves bits, and C changes its dtypes.

local dtypes = require("tvm.ir.dtypes")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local operations = require("tvm.datatype.operations")
local pass = require("tvm.transform.pass")
local plugin = require("tvm.plugin")
local registry = require("tvm.datatype.registry")
local tir = require("tvm.tir")

local function is_reinterpret(node)
  return ir.kind(node) == "Call" and node.intrinsic == "reinterpret"
end

local function bits_of(value)
  if not dtypes.is_custom(value.dtype) then return value end
  return tir.reinterpret(dtypes.storage(value.dtype),
    is_reinterpret(value) and value.args[1] or value)
end

---@return tvm.Expr? result Nil unless the node computes with a custom type.
local function lowered(node)
  local kind = ir.kind(node)
  if kind == "FloatImm" then
    return dtypes.is_custom(node.dtype) and operations.number(node.value, node.dtype) or nil
  elseif kind == "Cast" then
    local from, to = node.value.dtype, node.dtype
    return (dtypes.is_custom(from) or dtypes.is_custom(to))
      and operations.cast(bits_of(node.value), from, to) or nil
  end
  local operands = kind == "Call" and node.args or { node.a, node.b }
  local dtype = operands[1].dtype
  if not dtypes.is_custom(dtype) or is_reinterpret(node) then return nil end
  local operation = kind == "Call" and node.intrinsic or kind --[[@as string]]
  return operations.apply(operation, dtype, lists.map(operands, bits_of))
end

local function replace(node)
  local result = lowered(node)
  return result and dtypes.is_custom(node.dtype) and tir.reinterpret(node.dtype, result) or result
end

local HANDLERS = { FloatImm = replace, Cast = replace, Call = replace }
for kind in pairs(operations.BINARY) do HANDLERS[kind] = replace end

local function lower(func)
  local result = plugin["tir.erase_custom_dtypes"](tir.rewrite(func, HANDLERS))
  -- After a failure the user may still register what was missing.
  tir.post_order_visit(func, function(node)
    if dtypes.is_custom(node.dtype) then registry.mark_used(node.dtype) end
  end)
  return result
end

---@return tvm.Pass
return function()
  return pass.new(pass.info({ name = "LowerCustomDatatypes" }), "PrimFunc", lower)
end
