-- Taking formulas apart, and making new ones of their expressions.

local arith = require("tvm.arith")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local reducer = require("tvm.te.reducer")
local tensor = require("tvm.te.tensor")
local tir = require("tvm.tir")

local formulas = {}

local function unbound(bind) return ir.substitute(bind.body, { [bind.var] = bind.value }) end

---@param computed tvm.TeTensor
---@return tvm.Expr
function formulas.body_of(computed)
  local body = tir.rewrite(computed.op.body, { Bind = unbound })
  return ir.kind(body) == "Group" and body.values[computed.index + 1] or body
end

---@param result tvm.TeTensor
---@return tvm.TeTensor[] sources Those that its own operation reads.
function formulas.sources_of(result)
  local op = result.op
  local kind = ir.kind(op)
  if kind == "ComputeOp" then return ir.collect(op.body, "TeTensor") end
  if kind == "ScanOp" then return lists.join(op.inits, op.updates) end
  return kind == "ExternOp" and op.inputs or {}
end

---@param shape tvm.Extent[]
---@return tvm.Expr[] axes One that ranges over each extent.
function formulas.axes_over(shape)
  return lists.map(shape, function(extent) return reducer.reduce_axis({ 0, extent }) end)
end

---@param axes tvm.Expr[]
---@return tvm.Extent[]
function formulas.extents_of(axes)
  return lists.map(axes, function(axis) return arith.simplify(axis.extent) end)
end

---The tensor of an expression's values over some axes that start at 0.
---@param name string
---@param axes tvm.Expr[]
---@param body tvm.Expr
---@return tvm.TeTensor
function formulas.tabulate(name, axes, body)
  return (tensor.compute(formulas.extents_of(axes), function(...)
    local own = {}
    for position, axis in ipairs({ ... }) do own[axes[position]] = axis end
    return ir.substitute(body, own)
  end, { name = name }))
end

return formulas
