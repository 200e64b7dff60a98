-- The values in a frame's payload; docs/remote.md has the layout, and csrc/server/wire.c the
-- other end.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")

local wire = {}

local ALIGNMENT, MOST_DEPTH, MOST_RANK, SMALLEST_ITEM = 16, 32, 16, 9

-- Writing -----------------------------------------------------------------------------------------

---@alias tvm.remote.Writing { [integer]: string, size: integer, owner: any }

local function append(writing, bytes)
  writing[#writing + 1], writing.size = bytes, writing.size + #bytes
end

local function put(writing, tag, number) append(writing, ("<c1i8"):pack(tag, number)) end

local function put_tensor(writing, tensor)
  local shape, bytes = tensor.shape, tensor:tobytes()
  put(writing, "t", #shape)
  append(writing, ("c16"):pack(tensor.dtype))
  for _, extent in ipairs(shape) do append(writing, ("<i8"):pack(extent)) end
  append(writing, ("<i8"):pack(#bytes))
  append(writing, ("\0"):rep(-writing.size % ALIGNMENT))
  append(writing, bytes)
end

local put_value

---A tensor that is in it twice is one tensor on the device too.
local function put_list(writing, list, count, depth)
  local places = {}
  put(writing, "l", count)
  for i = 1, count do
    local item = list[i]
    if nd.is_tensor(item) and places[item] then
      put(writing, "r", places[item])
    else
      if nd.is_tensor(item) then places[item] = i - 1 end
      put_value(writing, item, depth)
    end
  end
end

local function put_map(writing, map, depth)
  local keys = {}
  for key in pairs(map) do
    if type(key) ~= "string" then
      errors.raise("a table must be a list without holes, or have only strings as keys")
    end
    keys[#keys + 1] = key
  end
  table.sort(keys)
  put(writing, "m", #keys)
  for _, key in ipairs(keys) do
    put_value(writing, key, depth)
    put_value(writing, map[key], depth)
  end
end

local Packed = {}

---Values that are sent as a list, though some are nil.
---@param ... any
---@return table
function wire.list(...) return setmetatable(table.pack(...), Packed) end

local function put_table(writing, value, depth)
  if depth > MOST_DEPTH then
    errors.raise("a table contains itself, or is nested more than %d deep", MOST_DEPTH)
  end
  local held, count = rawget(value, "held"), 0
  if getmetatable(value) == Packed then return put_list(writing, value, value.n, depth) end
  if held and getmetatable(value) then return put(writing, "h", held:number_for(writing.owner)) end
  for _ in pairs(value) do count = count + 1 end
  if count == #value then return put_list(writing, value, count, depth) end
  put_map(writing, value, depth)
end

function put_value(writing, value, depth)
  local kind = math.type(value) or type(value)
  if kind == "nil" then
    put(writing, "n", 0)
  elseif kind == "boolean" then
    put(writing, "b", value and 1 or 0)
  elseif kind == "integer" then
    put(writing, "i", value)
  elseif kind == "float" then
    append(writing, ("<c1d"):pack("f", value))
  elseif kind == "string" then
    put(writing, "s", #value)
    append(writing, value)
  elseif kind == "table" then
    put_table(writing, value, depth + 1)
  elseif nd.is_tensor(value) then
    put_tensor(writing, value)
  else
    errors.raise("cannot send %s to a device", errors.describe(value))
  end
end

---@param value any An object with a tvm.remote.Held as its `held` stands for what the device keeps.
---@param owner any The connection that those must belong to.
---@return string
function wire.encode(value, owner)
  local writing = { size = 0, owner = owner }
  put_value(writing, value, 0)
  return table.concat(writing)
end

-- Reading -----------------------------------------------------------------------------------------

local function check(is_sound, what)
  if not is_sound then errors.raise("%s", what) end
end

local function take_bytes(bytes, position, size)
  check(size >= 0 and size <= #bytes - position + 1, "it is cut short")
  return bytes:sub(position, position + size - 1), position + size
end

local function take_word(bytes, position)
  check(position + 7 <= #bytes, "it is cut short")
  return ("<i8"):unpack(bytes, position)
end

local function take_tensor(bytes, position, rank)
  check(rank >= 0 and rank <= MOST_RANK, "a tensor's rank is impossible")
  local shape, count, dtype = {}, 1.0, take_bytes(bytes, position, 16)
  position = position + #dtype
  for axis = 1, rank do
    shape[axis], position = take_word(bytes, position)
    count = count * shape[axis]
  end
  local size, after = take_word(bytes, position)
  local elements, stop = take_bytes(bytes, after + -(after - 1) % ALIGNMENT, size)
  check(count <= size, "a tensor's shape does not fit its bytes")
  return nd.frombytes(elements, shape, { dtype = dtype:match("^%w*") }), stop
end

local function take_value(bytes, position, depth)
  local number, after = take_word(bytes, position + 1)
  local tag = bytes:sub(position, position)
  if tag == "n" then return nil, after end
  if tag == "b" then return number ~= 0, after end
  if tag == "i" then return number, after end
  if tag == "f" then return ("<d"):unpack(bytes, position + 1) end
  if tag == "s" then return take_bytes(bytes, after, number) end
  if tag == "t" then return take_tensor(bytes, after, number) end
  check(tag == "l" or tag == "m", "a value is of no known kind")
  check(depth < MOST_DEPTH, "it is nested too deep")
  check(number >= 0 and number <= (#bytes - after + 1) // SMALLEST_ITEM, "it is cut short")
  local items = tag == "l" and native.list({}) or {}
  for i = 1, number do
    local key = i ---@type any
    if tag == "m" then
      key, after = take_value(bytes, after, depth + 1)
      check(type(key) == "string", "a key is not a string")
    end
    items[key], after = take_value(bytes, after, depth + 1)
  end
  return items, after
end

---Raises, with what is wrong, unless the bytes are exactly one value.
---@param bytes string
---@return any
function wire.decode(bytes)
  local value, after = take_value(bytes, 1, 0)
  check(after == #bytes + 1, "bytes follow its end")
  return value
end

return wire
