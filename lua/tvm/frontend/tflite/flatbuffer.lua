-- Reading FlatBuffers and FlexBuffers into plain tables, with every access checked.
--
-- A table's layout is a list of fields, one for each slot, such as `{ "stride", "int32", 1 }`: a
-- name, a type and a default. A type is a scalar's dtype, "string", "bytes" (which gives a span),
-- a layout, or `{ list = type }`, or `{ union = layouts }` for the slot after a union's tag.

local errors = require("tvm.runtime.errors")

local flatbuffer = {}

---Formats of `string.pack`.
flatbuffer.SCALARS = {
  bool = "<B",
  int8 = "<b",
  uint8 = "<B",
  uint16 = "<I2",
  int32 = "<i4",
  uint32 = "<I4",
  int64 = "<i8",
  float32 = "<f",
}

-- Offsets may share what they point to, so a small file could stand for a vast tree.
local MOST_READS_A_BYTE = 8
local DEEPEST = 32

---@class tvm.Span
---@field start integer From 0.
---@field length integer

---@class tvm.ByteReader
---@field bytes string
---@field what string
---@field allowance integer
local Reader = {}
Reader.__index = Reader

---@param bytes string
---@param what string The start of its messages.
---@return tvm.ByteReader
function flatbuffer.reader(bytes, what)
  local allowance = MOST_READS_A_BYTE * #bytes + 1024
  return setmetatable({ bytes = bytes, what = what, allowance = allowance }, Reader)
end

function Reader:damaged(format, ...)
  errors.raise("%s is truncated or damaged: %s", self.what, format:format(...))
end

---@return tvm.Span
function Reader:span(start, length)
  if start < 0 or length < 0 or length > #self.bytes - start then
    self:damaged("it refers to %d bytes at offset %d, but has %d in all", length, start,
      #self.bytes)
  end
  return { start = start, length = length }
end

---@param span tvm.Span
---@return string
function Reader:content(span) return self.bytes:sub(span.start + 1, span.start + span.length) end

function Reader:spend(reads)
  self.allowance = self.allowance - reads
  if self.allowance < 0 then self:damaged("its parts overlap far more than a writer makes them") end
end

function Reader:number(format, at)
  if at < 0 or at > #self.bytes - 8 then self:span(at, format:packsize()) end
  self:spend(1)
  return (format:unpack(self.bytes, at + 1))
end

function Reader:text(start, length)
  self:spend(self:span(start, length).length // 8)
  return self.bytes:sub(start + 1, start + length)
end

function Reader:list(at, element)
  local count, format = self:number("<I4", at), flatbuffer.SCALARS[element]
  local width, list = format and format:packsize() or 4, {}
  self:span(at + 4, count * width)
  for position = 1, count do
    list[position] = self:value(at + 4 + (position - 1) * width, element)
  end
  return list
end

function Reader:value(at, kind)
  local format = flatbuffer.SCALARS[kind]
  if kind == "bool" then return self:number(format, at) ~= 0 end
  if format then return self:number(format, at) end
  at = at + self:number("<I4", at)
  if kind == "string" then return self:text(at + 4, self:number("<I4", at)) end
  if kind == "bytes" then return self:span(at + 4, self:number("<I4", at)) end
  return kind.list and self:list(at, kind.list) or self:table(at, kind)
end

---The table that a writer means by leaving out every field.
---@param layout table
---@return table
function flatbuffer.defaults(layout)
  local fields = {}
  for _, field in ipairs(layout) do
    local name, kind, default = table.unpack(field)
    if kind == "bool" then
      fields[name] = default or false
    elseif flatbuffer.SCALARS[kind] then
      fields[name] = default or 0
    end
  end
  return fields
end

---The first slot that is filled, and that the layout lacks, is given as `unknown_slot`.
function Reader:table(at, layout)
  local slots, fields = at - self:number("<i4", at), flatbuffer.defaults(layout)
  for slot = 1, self:number("<I2", slots) // 2 - 2 do
    local offset, field = self:number("<I2", slots + 2 + 2 * slot), layout[slot]
    if offset ~= 0 and field then
      local kind = field[2]
      if kind.union then kind = kind.union[fields[layout[slot - 1][1]]] or {} end
      fields[field[1]] = self:value(at + offset, kind)
    elseif offset ~= 0 then
      fields.unknown_slot = fields.unknown_slot or slot - 1
    end
  end
  return fields
end

---@param layout table
---@return table
function Reader:root(layout) return self:value(0, layout) --[[@as table]] end

-- FlexBuffers carry their own types, by these numbers.
local NULL, INT, UINT, FLOAT, KEY, STRING, MAP, VECTOR, BLOB, BOOL = 0, 1, 2, 3, 4, 5, 9, 10, 25, 26
local FIRST_INDIRECT, FIRST_TYPED, FIRST_FIXED, BOOL_VECTOR = 6, 11, 16, 36

local flexible_value

local function flexible_number(reader, at, width, kind)
  if width ~= 1 and width ~= 2 and width ~= 4 and width ~= 8 or kind == FLOAT and width < 4 then
    reader:damaged("a number has %d bytes", width)
  end
  if kind == FLOAT then return reader:number(width == 4 and "<f" or "<d", at) end
  return reader:number((kind == INT and "<i" or "<I") .. width, at)
end

local function flexible_list(reader, at, width, kind, depth)
  local is_fixed = kind >= FIRST_FIXED and kind < BLOB
  local count = is_fixed and (kind - FIRST_FIXED) // 3 + 2
    or flexible_number(reader, at - width, width, UINT)
  local element = is_fixed and (kind - FIRST_FIXED) % 3 + INT
    or kind >= FIRST_TYPED and kind - FIRST_TYPED + INT
  local list = {}
  reader:span(at, count)
  for index = 0, count - 1 do
    local packed = element and element << 2 or reader:number("<B", at + count * width + index)
    list[index + 1] = flexible_value(reader, at + index * width, width, packed, depth + 1)
  end
  return list, count
end

local function flexible_map(reader, at, width, depth)
  local key_width = flexible_number(reader, at - 2 * width, width, UINT)
  local keys_at = at - 3 * width - flexible_number(reader, at - 3 * width, width, UINT)
  local keys = flexible_list(reader, keys_at, key_width, FIRST_TYPED + KEY - INT, depth)
  local values, map = flexible_list(reader, at, width, VECTOR, depth), {}
  for position, key in ipairs(keys) do map[key] = values[position] end
  return map
end

function flexible_value(reader, at, parent_width, packed, depth)
  local kind, width = packed >> 2, 1 << (packed & 3)
  if depth > DEEPEST then reader:damaged("its values nest more than %d deep", DEEPEST) end
  if kind == NULL then return nil end
  if kind == BOOL then return flexible_number(reader, at, parent_width, UINT) ~= 0 end
  if kind <= FLOAT then return flexible_number(reader, at, parent_width, kind) end
  at = at - flexible_number(reader, at, parent_width, UINT)
  if kind == KEY then
    local stop = reader.bytes:find("\0", reader:span(at, 1).start + 1, true)
    return reader:text(at, (stop or 0) - 1 - at)
  elseif kind == STRING or kind == BLOB then
    return reader:text(at, flexible_number(reader, at - width, width, UINT))
  elseif kind < MAP then
    return flexible_number(reader, at, width, kind - FIRST_INDIRECT + INT)
  elseif kind == MAP then
    return flexible_map(reader, at, width, depth)
  end
  if kind > BOOL and kind ~= BOOL_VECTOR then reader:damaged("a value has type %d", kind) end
  return (flexible_list(reader, at, width, kind, depth))
end

---The value of a whole FlexBuffer, whose root is at its end.
---@return any
function Reader:flexible_root()
  local size = #self.bytes
  local width = self:number("<B", size - 1)
  return flexible_value(self, size - 2 - width, width, self:number("<B", size - 2), 0)
end

return flatbuffer
