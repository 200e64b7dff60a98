-- Which layer of a model makes each tensor, and in what order the layers can run.

---@class tvm.Layer
---@field node tvm.FileNode
---@field position integer After those of all that it reads, and otherwise as near the inputs.

---A file may list its nodes in any order.
---@param nodes tvm.FileNode[]
---@return table<string, tvm.Layer> layers By the names of their outputs.
return function(nodes)
  local graph = require("tvm.frontend.common.graph")
  local is_made, readers, waiting, order, layers = {}, {}, {}, {}, {}
  for _, node in ipairs(nodes) do
    for _, name in ipairs(node.outputs) do is_made[name], readers[name] = name ~= "", {} end
  end
  for _, node in ipairs(nodes) do
    waiting[node] = 0
    for _, name in ipairs(graph.names_read(node)) do
      if is_made[name] then
        waiting[node] = waiting[node] + 1
        table.insert(readers[name], node)
      end
    end
    if waiting[node] == 0 then order[#order + 1] = node end
  end
  for position, node in ipairs(order) do
    for _, name in ipairs(node.outputs) do
      layers[name] = { node = node, position = position }
      for _, reader in ipairs(readers[name]) do
        waiting[reader] = waiting[reader] - 1
        if waiting[reader] == 0 then order[#order + 1] = reader end
      end
    end
  end
  return layers
end
