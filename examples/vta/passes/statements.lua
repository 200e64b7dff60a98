-- Making statements, and walking them from the outside in, which `tir.rewrite` does not.

local tvm = require("tvm")

local ir, tir = tvm.ir, tvm.tir

local statements = {}

---@param format string
---@param ... any
function statements.refuse(format, ...) error("vta: " .. format:format(...), 0) end

---@param name string A packed function's.
---@param ... any
---@return tvm.Node
function statements.call(name, ...)
  return ir.make("Evaluate", { value = tir.call_packed(name, ...) })
end

---The statements in order. Those that are sequences themselves are spliced in.
---@param list tvm.Node[]
---@return tvm.Node
function statements.sequence(list)
  local flat = {}
  for _, statement in ipairs(list) do
    local parts = ir.kind(statement) == "Seq" and statement.statements or { statement }
    table.move(parts, 1, #parts, #flat + 1, flat)
  end
  return #flat == 1 and flat[1] or ir.make("Seq", { statements = flat })
end

local HAS_BODY =
  { PrimFunc = true, For = true, While = true, Let = true, Allocate = true, Pragma = true }

---The statements directly inside one, in order.
---@param statement tvm.Node
---@return tvm.Node[]
function statements.children(statement)
  local kind = ir.kind(statement)
  if kind == "Seq" then return statement.statements end
  if kind == "If" then return { statement.if_true, statement.if_false } end
  return { HAS_BODY[kind] and statement.body or nil }
end

---The statement, with each of its children replaced.
---@param statement tvm.Node
---@param replace fun(child: tvm.Node): tvm.Node
---@return tvm.Node
function statements.map(statement, replace)
  local kind, children = ir.kind(statement), statements.children(statement)
  for i, child in ipairs(children) do children[i] = replace(child) end
  if kind == "Seq" then return statements.sequence(children) end
  if kind == "If" then return statement:with({ if_true = children[1], if_false = children[2] }) end
  return children[1] and statement:with({ body = children[1] }) or statement
end

---The root, with each argument of its calls replaced.
---@param root tvm.Node
---@param replace fun(arg: tvm.Node): any
---@return tvm.Node
function statements.map_arguments(root, replace)
  return tir.rewrite(root, {
    Foreign = function(call)
      local args = call.args
      for position, arg in ipairs(args) do args[position] = replace(arg) end
      return call:with({ args = args })
    end,
  })
end

return statements
