-- Which custom dtypes a graph has, and what their bits mean.

local dtypes = require("tvm.ir.dtypes")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local registry = require("tvm.datatype.registry")

local custom_dtypes = {}

---@param root tvm.Function|tvm.Module Its operators may have been fused.
---@return string[] dtypes Sorted.
function custom_dtypes.list(root)
  if registry.is_empty() then return {} end
  local found = {}
  local function note(value)
    if dtypes.is_custom(value.dtype) then found[value.dtype] = true end
    if ir.kind(value) == "GraphCall" and ir.kind(value.op) == "Function" then
      graph.rewrite_all(value.op, note)
    end
  end
  graph.rewrite_all(root, note)
  return lists.sorted_keys(found)
end

---A text that differs where the same weights would stand for other numbers. Empty if there is no
---custom dtype.
---@param root tvm.Function|tvm.Module
---@return string
function custom_dtypes.encodings(root)
  return table.concat(lists.map(custom_dtypes.list(root), function(dtype)
    return require("tvm.datatype.operations").encoding(dtype)
  end))
end

return custom_dtypes
