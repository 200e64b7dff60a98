-- An item of a short Lua list, at an index that is known only at run time.
--
--   ({ -1, 0, 1 })[k]                    if_then_else(k == 1, -1, if_then_else(k == 2, 0, 1))
--   ({ { x = 1 }, { x = 5 } })[k]        { x = if_then_else(k == 1, 1, 5) }

local library = require("tvm.script.library")
local tir = require("tvm.tir")
local values = require("tvm.script.values")

local lists = {}

local MOST_ITEMS = 64
---A table from the environment may hold itself.
local MOST_DEPTH = 4

local function refuse(unit)
  unit:refuse("an index that is not a constant needs a list, counted from 1, of at most %d "
    .. "numbers, booleans, or tables of them with the same keys; use a tensor", MOST_ITEMS)
end

local function choose_scalar(unit, items, index)
  local type_name = items[1].type
  for _, item in ipairs(items) do
    local widest = values.widest(type_name, item.type)
    if not widest or item.when then refuse(unit) end
    type_name = widest --[[@as string]]
  end
  local chosen = values.as(items[#items], type_name)
  for position = #items - 1, 1, -1 do
    chosen = tir.if_then_else(index:eq(position), values.as(items[position], type_name), chosen)
  end
  return values.new(type_name, chosen)
end

local function choose(unit, items, index, depth)
  if items[1].type ~= "table" then return choose_scalar(unit, items, index) end
  local fields_by_key = {}
  for _, item in ipairs(items) do
    if item.type ~= "table" or depth > MOST_DEPTH then refuse(unit) end
    for key in pairs(item.content) do
      fields_by_key[key] = fields_by_key[key] or {}
      table.insert(fields_by_key[key], library.field(unit, item, key))
    end
  end
  local content = {}
  for key, fields in pairs(fields_by_key) do
    if #fields < #items then refuse(unit) end
    content[key] = choose(unit, fields, index, depth + 1)
  end
  return { type = "table", content = content, holds_values = true }
end

---@param unit tvm.Outline
---@param list tvm.ScriptValue
---@param index tvm.Expr
---@return tvm.ScriptValue
function lists.item(unit, list, index)
  local count, items = #list.content, {}
  if count == 0 or count > MOST_ITEMS or list.content[0] ~= nil then refuse(unit) end
  for position = 1, count do items[position] = library.field(unit, list, position) end
  unit:assert(tir.all(index:ge(1), index:le(count)),
    ("the index of a list must be from 1 to %d"):format(count))
  return choose(unit, items, index, 1)
end

return lists
