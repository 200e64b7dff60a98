-- Taking the bytes of an exported module apart and together, from docs/module-format.md alone.

local MAGIC = "\x89TVM module\r\n\x1a\n\0"
local HEADER = "<c16I4I4i8i8i8i8i8"

-- XXH64, from its specification.
local P1, P2, P3, P4, P5 = 0x9e3779b185ebca87, 0xc2b2ae3d27d4eb4f, 0x165667b19e3779f9,
  0x85ebca77c2b2ae63, 0x27d4eb2f165667c5

local function rotate(word, bits) return word << bits | word >> 64 - bits end

local function round(lane, word) return rotate(lane + word * P2, 31) * P1 end

local function xxh64(bytes, seed)
  local hash, at = seed + P5, 1
  local function take(format)
    local word
    word, at = format:unpack(bytes, at)
    return word
  end
  if #bytes >= 32 then
    local lanes = { seed + P1 + P2, seed + P2, seed, seed - P1 }
    for i = 0, #bytes // 32 * 4 - 1 do lanes[i % 4 + 1] = round(lanes[i % 4 + 1], take("<i8")) end
    hash = rotate(lanes[1], 1) + rotate(lanes[2], 7) + rotate(lanes[3], 12) + rotate(lanes[4], 18)
    for _, lane in ipairs(lanes) do hash = (hash ~ round(0, lane)) * P1 + P4 end
  end
  hash = hash + #bytes
  while at + 7 <= #bytes do hash = rotate(hash ~ round(0, take("<i8")), 27) * P1 + P4 end
  if at + 3 <= #bytes then hash = rotate(hash ~ take("<I4") * P1, 23) * P2 + P3 end
  while at <= #bytes do hash = rotate(hash ~ take("B") * P5, 11) * P1 end
  hash = (hash ~ hash >> 33) * P2
  hash = (hash ~ hash >> 29) * P3
  return hash ~ hash >> 32
end

local function bare(library)
  local start = -63
  repeat
    start = library:find(MAGIC, start + 64, true)
  until select(8, HEADER:unpack(library, start)) == xxh64(library:sub(start, start + 55), 0)
  return library:sub(start, start + select(4, HEADER:unpack(library, start)) - 1)
end

---A module with valid checksums, and another version or manifest.
local function rewritten(module, version, change)
  local _, _, manifest_size = HEADER:unpack(module)
  local body, manifest = module:sub(65, -manifest_size - 1), change(module:sub(-manifest_size))
  local header = HEADER:pack(MAGIC, version, #manifest, 64 + #body + #manifest, xxh64(manifest, 0),
    0, 0, 0):sub(1, 56)
  return header .. ("<i8"):pack(xxh64(header, 0)) .. body .. manifest
end

local function decode(bytes)
  local bits = 0
  for i = #bytes, 1, -1 do bits = bits << 7 | bytes:byte(i) & 0x7f end
  return bits >> 1 ~ -(bits & 1)
end

local function encode(number)
  local bits, bytes = number << 1 ~ -(number >> 63), ""
  repeat
    bytes, bits = bytes .. string.char(bits & 0x7f | (bits >> 7 ~= 0 and 0x80 or 0)), bits >> 7
  until bits == 0
  return bytes
end

---A module with valid checksums, whose last variant has other parts of the same size, under 32 KB.
local function with_parts(module, change)
  local manifest_size, number = select(3, HEADER:unpack(module)), "([\128-\255]*[\0-\127])"
  local manifest = module:sub(-manifest_size)
  local offset, size, checksum = manifest:match(number:rep(3) .. "$")
  offset, size = decode(offset), decode(size)
  local parts = change(module:sub(offset + 1, offset + size))
  local changed = manifest:sub(1, -#checksum - 1) .. encode(xxh64(parts, 0))
  -- The records that end with the checksum change their sizes with it.
  for at = 1, manifest_size - 16 do
    if ("<I4"):unpack(manifest, at) == manifest_size - at - 3 then
      changed = changed:sub(1, at - 1) .. ("<I4"):pack(#changed - at - 3) .. changed:sub(at + 4)
    end
  end
  return rewritten(module:sub(1, offset) .. parts .. module:sub(offset + size + 1), 1,
    function() return changed end)
end

return { HEADER = HEADER, MAGIC = MAGIC, bare = bare, rewritten = rewritten, xxh64 = xxh64,
  with_parts = with_parts }
