-- A .params file: a list of arrays, and then their names.

local Cursor = require("tvm.frontend.common.cursor")
local errors = require("tvm.runtime.errors")

local LIST_MARK = 0x112
local VERSIONS = { [0xF993FAC8] = 1, [0xF993FAC9] = 2, [0xF993FACA] = 3 }
local MOST_AXES = 32

local params = {}

params.DTYPES = { [0] = "float32", "float64", "float16", "uint8", "int32", "int8", "int64", "bool" }
params.DTYPES[12] = "bfloat16"

---The oldest arrays have no mark, and start with their rank.
local function read_array(cursor, what)
  local first = cursor:number("I4", what)
  local version = VERSIONS[first] or 0
  if version >= 2 and cursor:number("i4", what) ~= 0 then
    errors.raise("%s is sparse; save it after tostype('default')", what)
  end
  local rank, shape = version == 0 and first or cursor:number("i4", what), {}
  if rank > MOST_AXES then errors.raise("%s is damaged: it has %d axes", what, rank) end
  if rank < (version == 3 and 0 or 1) then return false end
  for position = 1, rank do shape[position] = cursor:number(version == 0 and "I4" or "i8", what) end
  cursor:take(8, what) -- The device that it was on.
  local code = cursor:number("i4", what)
  local dtype = params.DTYPES[code] or errors.raise("%s has the unknown type %d", what, code)
  return cursor:tensor(shape, dtype, what)
end

---@param bytes string
---@return table<string, tvm.NDArray|false> arrays By the names of their variables.
function params.decode(bytes)
  local cursor, arrays, named = Cursor.new(bytes), {}, {}
  if cursor:number("i8", "their header") ~= LIST_MARK then
    errors.raise("the weights are not MXNet's")
  end
  cursor:take(8, "their header")
  for position = 1, cursor:number("i8", "their header") do
    arrays[position] = read_array(cursor, "array " .. position)
  end
  if cursor:number("i8", "their names") ~= #arrays then
    errors.raise("the weights have no names")
  end
  for _, array in ipairs(arrays) do
    local name = cursor:take(cursor:number("i8", "their names"), "their names")
    named[name:match("^arg:(.*)") or name:match("^aux:(.*)") or name] = array
  end
  return named
end

return params
