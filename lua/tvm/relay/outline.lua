-- Move some values of a graph into a function of their own, and back.
--
--   before:  relu(dense(x, w))
--   after:   function(a, b) return relu(dense(a, b)) end (x, w)

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")

local outline = {}

---@param value tvm.Value
---@return tvm.Function? func Nil unless the value is a call of one.
function outline.callee(value)
  local op = ir.kind(value) == "GraphCall" and value.op
  return op and type(op) ~= "string" and op or nil
end

---The source's names for some values.
---@param members tvm.Value[]
---@return string
function outline.name_of(members)
  local names, seen = {}, { [""] = true }
  for _, member in ipairs(members) do
    local name = ir.kind(member) == "GraphCall" and member.name or ""
    if not seen[name] then names[#names + 1] = name end
    seen[name] = true
  end
  if #names > 6 then names = { names[1], names[2], "...", names[#names] } end
  return table.concat(names, " + ")
end

---A call that computes the results. Each value that the members take from outside is one argument.
---@param results tvm.Value[] With several, the call gives their tuple.
---@param is_member table<tvm.Value, any>
---@param attrs table Of the function.
---@return tvm.Value
function outline.call(results, is_member, attrs)
  local order, args = graph.order(results, function(value) return not is_member[value] end)
  local inner, params, operands, members = {}, {}, {}, {}
  for _, value in ipairs(order) do
    if is_member[value] then
      members[#members + 1] = value
      inner[value] = graph.with_args(value, graph.look_up(args[value], inner))
    else
      inner[value] = make.var_of_type("input" .. (#params + 1), value.type)
      params[#params + 1], operands[#operands + 1] = inner[value], value
    end
  end
  local body = #results > 1 and make.tuple(graph.look_up(results, inner)) or inner[results[1]]
  return ir.make("GraphCall", {
    op = ir.make("Function", { params = params, body = body, attrs = attrs }),
    args = operands,
    attrs = {},
    type = body.type,
    dtype = body.type.dtype,
    name = outline.name_of(members),
    is_constant = false,
  })
end

---The body of a function, on these arguments.
---@param func tvm.Function
---@param operands tvm.Value[]
---@param rule? fun(value: tvm.Value): tvm.Value? Sees each call when it has its new arguments.
---@return tvm.Value
function outline.inline(func, operands, rule)
  local outer = {}
  for position, param in ipairs(func.params) do outer[param] = operands[position] end
  local order, args = graph.order(graph.outputs(func))
  for _, value in ipairs(order) do
    if not outer[value] then
      local moved = graph.with_args(value, graph.look_up(args[value], outer))
      outer[value] = rule and ir.kind(value) == "GraphCall" and rule(moved) or moved
    end
  end
  local results = graph.look_up(graph.outputs(func), outer)
  return ir.kind(func.body) == "Tuple" and make.tuple(results) or results[1]
end

return outline
