-- What works on every node: making, copying, comparing, searching and printing.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")

local ir = {}

---An immutable piece of a program. Its fields are those of its kind in csrc/ir/nodes.def.
---@class tvm.Node
---@field dtype string
---@field [string] any
local Node = native.class("Node")

---A copy with some fields changed.
---@param fields table<string, any>
---@return any
function Node:with(fields) return plugin["ir.with"](self, fields) end

---@return string
function Node:__tostring() return plugin["ir.text"](self) end

---Make a node, after checking the types of its fields. Nothing is folded.
---@param kind string
---@param fields? table<string, any>
---@return any
function ir.make(kind, fields) return plugin["ir.make"](kind, fields) end

local is_node_type = {} ---@type table<string, boolean>

---The kind of a node, such as "For".
---@param value any
---@return string? kind Nil unless `value` is a node.
function ir.kind(value)
  local name = native.type_of(value)
  if name and is_node_type[name] == nil then is_node_type[name] = plugin["ir.is_node"](value) end
  return is_node_type[name] and name or nil
end

---The function with the sizes and strides of its buffers as params too, which binds them.
local function with_sizes_bound(func)
  if ir.kind(func) ~= "PrimFunc" then return func end
  local params, is_listed = func.params, {}
  local function add_variables(extents)
    for _, extent in ipairs(extents) do
      for _, var in ipairs(ir.collect(extent, "Var")) do
        if not is_listed[var] then params[#params + 1], is_listed[var] = var, true end
      end
    end
  end
  for _, param in ipairs(params) do is_listed[param] = true end
  for _, param in ipairs(func.params) do
    if ir.kind(param) == "Buffer" then
      add_variables(param.shape)
      add_variables(param.strides)
    end
  end
  return func:with({ params = params })
end

---Whether two nodes are the same but for names, and for which variables they bind.
---@param a tvm.Node|number
---@param b tvm.Node|number
---@param given? { map_free_vars?: boolean } Whether the sizes of two PrimFuncs count as bound.
---@return boolean
function ir.structural_equal(a, b, given)
  local settings = options.check("structural_equal", given, { map_free_vars = "boolean" })
  if settings.map_free_vars then a, b = with_sizes_bound(a), with_sizes_bound(b) end
  return plugin["ir.structural_equal"](a, b)
end

---Structurally equal nodes have equal hashes.
---@param node tvm.Node|number
---@return integer
function ir.structural_hash(node) return plugin["ir.structural_hash"](node) end

---The distinct nodes of one kind, children first.
---@param root tvm.Node|number
---@param kind string
---@return any[]
function ir.collect(root, kind) return plugin["ir.collect"](root, kind) end

---Whether a node uses a variable, a buffer or a tensor.
---@param root tvm.Node|number
---@param unique tvm.Node A variable, buffer or tensor.
---@return boolean
function ir.mentions(root, unique) return plugin["ir.mentions"](root, unique) end

---Replace variables, buffers or tensors, all at once. What was shared stays shared.
---@param root tvm.Node|number
---@param replacements table<tvm.Node, tvm.Node|number>
---@return any
function ir.substitute(root, replacements)
  if type(replacements) ~= "table" then
    errors.raise("ir.substitute needs a table such as { [x] = y }, but got %s", type(replacements))
  end
  local keys, values = {}, {}
  for key, value in pairs(replacements) do
    keys[#keys + 1], values[#values + 1] = key, value
  end
  return plugin["ir.substitute"](root, keys, values)
end

---JSON text that holds a node exactly, with all that it refers to.
---@param root tvm.Node|table Or a table of nodes, which then keep what they share.
---@return string
function ir.save_json(root) return plugin["ir.save_json"](root) end

---What `ir.save_json` saved, with variables, buffers and tensors of its own.
---@param text string
---@return any
function ir.load_json(text) return plugin["ir.load_json"](text) end

return ir
