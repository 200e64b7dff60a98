-- Changes that keep an input well formed enough to get past its first checks.

local field = require("tvm.frontend.onnx.writer").field
local pick = require("spec.support.choices").pick

local random = math.random

local mutations = {}

local NUMBERS = { 0, 1, 2, 3, 4, 5, 7, 16, 17, -1, -2, -5, 255, 65536, (1 << 31) - 1, 1 << 31,
  -(1 << 31), 1 << 32, 1 << 48, 1 << 62, math.maxinteger, math.mininteger }
local FLOATS = { 0.0, -1.0, 0.5, 1e-30, 1e30, math.huge, -math.huge, 0 / 0 }
local REMEMBERED = 500

local function other_number(number)
  return random(3) == 1 and number + pick({ -1, 1 }) or pick(NUMBERS)
end

---Something of this kind from an earlier input, for which `item` is left in turn.
local seen = {}
local function exchange(kind, item)
  local known = seen[kind] or {}
  seen[kind] = known
  local other = known[random(#known + 1)]
  known[#known < REMEMBERED and #known + 1 or random(#known)] = item
  return other or item
end

---Drops, repeats, moves or replaces one item.
local function rearrange(items, at, kind)
  local draw = random(5)
  if draw == 1 then
    table.remove(items, at)
  elseif draw == 2 then
    table.insert(items, random(#items + 1), items[at])
  elseif draw == 3 then
    table.insert(items, at, exchange(kind, items[at]))
  else
    items[at] = exchange(kind, items[at])
  end
end

---Changes a word, a number or a line.
function mutations.text(text)
  local items, is_by_line = {}, random(4) == 1
  for item in text:gmatch(is_by_line and "[^\n]*\n?" or "[%%@]?[%w_.]*[^%w_.]?") do
    local word, rest = item:match("^([%%@]?[%w_.]+)(.?)$")
    items[#items + 1] = word or item
    items[#items + 1] = rest
  end
  local at = random(#items)
  for _ = 1, 3 do at = items[at]:find("^%s*$") and random(#items) or at end
  local number = math.tointeger(tonumber(items[at]))
  if number then
    items[at] = tostring(random(3) == 1 and random(0, 40) or other_number(number))
  elseif random(4) == 1 then
    items[at] = pick(items)
  else
    rearrange(items, at, is_by_line and "line" or items[at]:match("^[%%@]") or items[at]:find("%w")
      or "mark")
  end
  return table.concat(items)
end

---Changes an aligned number of 32 bits, as FlatBuffers' fields and offsets are.
function mutations.words(bytes)
  if #bytes < 8 then return nil end
  local at = random(0, #bytes // 4 - 1) * 4
  local word = random(8) == 1 and ("<f"):pack(pick(FLOATS))
    or ("<I4"):pack(other_number(("<i4"):unpack(bytes, at + 1)) & 0xffffffff)
  return bytes:sub(1, at) .. word .. bytes:sub(at + 5)
end

local function varint(bytes, at)
  local number = 0
  for shift = 0, 63, 7 do
    local byte = bytes:byte(at)
    if not byte then break end
    number, at = number | (byte & 0x7f) << shift, at + 1
    if byte < 0x80 then return number, at end
  end
  return nil, math.maxinteger
end

---The fields' bytes, numbers and values; nothing unless it is a message.
local function fields_of(bytes)
  local whole, numbers, values, at = {}, {}, {}, 1
  while at <= #bytes do
    local start, value = at, 0.0
    local tag
    tag, at = varint(bytes, at)
    local wire = tag and tag >= 8 and tag & 7
    if wire == 0 or wire == 2 then value, at = varint(bytes, at) end
    if not (value and (wire == 0 or wire == 2 or wire == 5)) then return end
    local size = wire == 2 and value or wire == 5 and 4 or 0
    if size < 0 or size > #bytes + 1 - at then return end
    if wire == 2 then value = bytes:sub(at, at + size - 1) end
    at = at + size
    whole[#whole + 1], numbers[#whole + 1] = bytes:sub(start, at - 1), tag >> 3
    values[#whole] = value
  end
  return whole[1] and whole, numbers, values
end

local function other_value(value, path)
  if math.type(value) then
    return math.type(value) == "float" and pick(FLOATS) or other_number(value)
  end
  local changed = mutations.protobuf(value, path)
  if changed or #value == 0 or #value % 8 ~= 0 then return changed end
  local at = random(0, #value // 8 - 1) * 8
  return value:sub(1, at) .. ("<i8"):pack(pick(NUMBERS)) .. value:sub(at + 9)
end

---Changes one field of a message, at any depth, and the lengths around it.
function mutations.protobuf(bytes, path)
  local whole, numbers, values = fields_of(bytes)
  if not whole then return nil end
  local at = random(#whole)
  for _ = 1, path and 1 or 8 do
    local other = random(#whole)
    if #whole[other] > #whole[at] and random(3) > 1 then at = other end
  end
  path = (path or "") .. "." .. numbers[at]
  local value = random(7) > 1 and other_value(values[at], path)
  if value then whole[at] = field(numbers[at], value) else rearrange(whole, at, path) end
  return table.concat(whole)
end

return mutations
