-- Whether one graph is another in which some variables are zeros.

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local lists = require("tvm.runtime.lists")
local only_moves = require("tvm.relay.quantized").only_moves
local signature = require("tvm.relay.signature")

local SMALL = 64

---What a value is, given what its arguments are. Equal texts mean equal values.
local function describe(value, args, is_zero)
  local known, kind = signature.of(value), ir.kind(value)
  if known and (known.op == "full" and value.attrs.value == 0 or args[1] and args[1].is_zero
    and (known.op == "cast" or only_moves(value))) or is_zero[value] then
    return "zeros " .. key.of_type(value.type), true
  end
  local numbers = table.concat(lists.map(args, function(arg) return arg.number end), " ")
  if known and not known.is_impure then return known.key .. " of " .. numbers end
  if kind == "Item" then return ("item %d %s"):format(value.index, numbers) end
  if kind == "Constant" and value.data.size <= SMALL then
    return key.of_type(value.type) .. value.data:tobytes()
  end
  return ("%p"):format(value)
end

---@param general tvm.Value[]
---@param special tvm.Value[]
---@param zeros tvm.Value[] Variables of the first.
---@return boolean same False also where that is not evident.
return function(general, special, zeros)
  local is_zero, classes, class_of, count = {}, {}, {}, 0
  for _, variable in ipairs(zeros) do is_zero[variable] = true end
  local order, args = graph.order(lists.join(general, special))
  for _, value in ipairs(order) do
    local text, holds_zeros = describe(value, graph.look_up(args[value] or {}, class_of), is_zero)
    count = count + 1
    classes[text] = classes[text] or { number = count, is_zero = holds_zeros }
    class_of[value] = classes[text]
  end
  for position, value in ipairs(general) do
    if class_of[value] ~= class_of[special[position]] then return false end
  end
  return #general == #special
end
