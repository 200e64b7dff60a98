-- Writing a loop pass in Lua. The walks are in C, which calls back only for the kinds asked for.

local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")

---Functions by kind of node ("For") or family ("Expr", "Stmt"). A kind's comes before a family's.
---@alias tvm.Handlers table<string, fun(node: any): any>

local passes = {}

local handler_types

---@param handlers tvm.Handlers|function One function stands for expressions and statements.
local function checked(caller, handlers)
  if type(handlers) == "function" then return { Expr = handlers, Stmt = handlers } end
  if type(handlers) ~= "table" then
    errors.raise("%s needs functions by kind of node, such as { For = function(loop) ... end }",
      caller)
  end
  if not handler_types then
    handler_types = {}
    for _, name in ipairs(plugin["ir.kinds_and_families"]()) do handler_types[name] = "function" end
  end
  return options.check(caller, handlers, handler_types)
end

---Replace nodes, children first. A function gets its node with the children already replaced, and
---returns a replacement, or nothing to keep it. What is shared is rewritten once.
---@param root tvm.Node An expression, a statement or a PrimFunc.
---@param handlers tvm.Handlers|function
---@return any
function passes.rewrite(root, handlers)
  return plugin["tir.rewrite"](root, checked("tir.rewrite", handlers))
end

---Call functions on each distinct node, children first.
---@param root tvm.Node
---@param handlers tvm.Handlers|function
function passes.post_order_visit(root, handlers)
  local visitors = checked("tir.post_order_visit", handlers)
  for name, visit in pairs(visitors) do
    visitors[name] = function(node) visit(node) end
  end
  plugin["tir.post_order_visit"](root, visitors)
end

---A pass for the `passes` of `tvm.build` and `tvm.lower`.
---@param name string
---@param body fun(func: tvm.Node, context: tvm.PassContext): tvm.Node
---@param given? { opt_level?: integer, required?: tvm.Pass[] }
---@return tvm.Pass
function passes.pass(name, body, given)
  if type(name) ~= "string" then errors.raise("tir.pass needs a name, and then a function") end
  local settings = options.check("tir.pass", given, { opt_level = "integer", required = "table" })
  settings.name = name
  return pipeline.checked_pass(body, settings)
end

return passes
