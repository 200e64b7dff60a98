-- relay.prelude: lists, options, trees and tensor arrays, and Lua's lists as the language's.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local parse = require("tvm.relay.text.parse")
local spelling = require("tvm.relay.text.spelling")
local types = require("tvm.relay.language.types")

local prelude = {}

local parsed

---What `import prelude` brings.
---@return tvm.Module
function prelude.module()
  parsed = parsed or parse.module(require("tvm.relay.prelude.source"), { name = "prelude" })
  return parsed
end

---What `import tensor_array[element] as prefix` brings: the prelude, and `@<prefix>_stack` and the
---others that depend on the element's rank and dtype.
---@param element tvm.Node|string A tensor's type.
---@param prefix string
---@return tvm.Module
function prelude.tensor_array(element, prefix)
  element = types.without_sizes(types.checked("tensor_array", element))
  local extents = types.extents(element) --[[@as any[] ]]
  if not extents then errors.raise("tensor_array: the element must be a tensor") end
  if not tostring(prefix):find("^[%a_][%w_]*$") then
    errors.raise("tensor_array: the prefix must be an identifier, not %s", errors.describe(prefix))
  end
  local function text_of(shape) return spelling.type_text(types.tensor(shape, element.dtype)) end
  local function empty_of(shape)
    local fixed = lists.map(shape, function(extent) return extent ~= "?" and extent or 0 end)
    return ("const(%s, [])"):format(text_of(fixed))
  end
  local stacked = lists.join({ "?" }, extents)
  local joined = lists.join({ "?" }, { table.unpack(extents, 2) })
  local words = {
    PREFIX = prefix,
    DTYPE = element.dtype,
    EXTENTS = table.concat(lists.map(extents, function(extent) return extent or "?" end), ", "),
    ELEMENT = text_of(extents),
    STACKED = text_of(stacked),
    JOINED = text_of(joined),
    UNSTACKED = empty_of(stacked),
    UNJOINED = empty_of(joined),
  }
  local source = require("tvm.relay.prelude.tensor_array")
  local text = (source.any_rank .. (#extents > 0 and source.with_axes or "")):gsub("%u%u+", words)
  return parse.module(text, { name = "tensor_array", module = prelude.module() })
end

---A Lua list as a List, to give to a model.
---@param items any[]
---@return table
function prelude.from_list(items)
  if type(items) ~= "table" or rawget(items, "tag") then
    errors.raise("from_list: expected a Lua list, got %s", errors.describe(items))
  end
  local list = { tag = "Nil" }
  for position = #items, 1, -1 do list = { tag = "Cons", items[position], list } end
  return list
end

---The items of a List that a model gave.
---@param list table
---@return any[]
function prelude.to_list(list)
  if type(list) ~= "table" or (list.tag ~= "Cons" and list.tag ~= "Nil") then
    errors.raise("to_list: expected data whose tag is Cons or Nil, got %s", errors.describe(list))
  end
  local items = {}
  while list.tag == "Cons" do items[#items + 1], list = list[1], list[2] end
  return items
end

return prelude
