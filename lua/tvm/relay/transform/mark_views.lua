-- Mark the groups that only concatenate or slice. Lowering gives them no kernel where it can.
--
--   before:  function(a, b) return concatenate(a, b) end (x, y)
--   after:   the same, with the attribute `is_view`

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local parts = require("tvm.relay.memory.parts")

local function is_view(group)
  local body = group.body
  if ir.kind(body) ~= "GraphCall" then return false end
  for _, arg in ipairs(body.args) do
    if ir.kind(arg) ~= "GraphVar" then return false end
  end
  return (parts.of_concatenation(body) or parts.of_slice(body)) ~= nil
end

local function mark(value, args)
  if ir.kind(value) ~= "GraphCall" or type(value.op) == "string" or not is_view(value.op) then
    return nil
  end
  local attrs = value.op.attrs
  attrs.is_view = true
  return value:with({ op = value.op:with({ attrs = attrs }), args = args })
end

---@return tvm.Pass
return function()
  return graph.pass("MarkViews", function(func) return graph.rewrite(func, mark) end)
end
