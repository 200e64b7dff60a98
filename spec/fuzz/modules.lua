-- The target for exported modules. Its inputs hold no code and no checksums: one is a manifest, or
-- a module's notes and parts, around which a sound module is built.

local files = require("tvm.runtime.files")
local module_bytes = require("spec.support.module_bytes")
local tvm = require("tvm")

local HEADER, xxh64 = module_bytes.HEADER, module_bytes.xxh64
local STRING, ARRAY, MAP = 65, 71, 72
local KERNEL_COUNT, WEIGHTS = 64, ("\0"):rep(4096)

local modules = {}

local function number(value)
  local rest, bytes = value << 1 ~ -(value >> 63), ""
  while rest >> 7 ~= 0 do rest, bytes = rest >> 7, bytes .. string.char(rest & 0x7f | 0x80) end
  return bytes .. string.char(rest)
end

local function take_number(bytes, at)
  local digits, after = bytes:match("^([\128-\255]*.)()", at)
  local bits = 0
  for i = #digits, 1, -1 do bits = bits << 7 | digits:byte(i) & 0x7f end
  return bits >> 1, after
end

local function skip_text(bytes, at)
  local size, after = take_number(bytes, at)
  return after + size - 1
end

local function skip_value(bytes, at)
  local kind, after = take_number(bytes, at)
  if kind == 0 then return after end
  if kind == STRING then return skip_text(bytes, after) end
  local count
  count, after = take_number(bytes, after)
  for _ = 1, (kind == ARRAY or kind == MAP) and count or 0 do after = skip_value(bytes, after) end
  for _ = 1, kind == MAP and count or 0 do after = skip_text(bytes, after) end
  return after
end

---The two inputs that an export gives.
function modules.inputs_of(path)
  local module = module_bytes.bare(files.read(path))
  local manifest = module:sub(-select(3, HEADER:unpack(module)))
  local notes_at = skip_text(manifest, 5)
  local notes = manifest:sub(notes_at, skip_value(manifest, notes_at) - 1)
  local section = manifest:find(("[\128-\255]*[\0-\127]"):rep(3) .. "$")
  local offset, size_at = take_number(manifest, section)
  local parts = module:sub(offset + 1, offset + take_number(manifest, size_at))
  return "m" .. manifest, "p" .. ("s1"):pack(notes) .. parts
end

local function wrap(body, manifest)
  local empty = HEADER:pack(module_bytes.MAGIC, 1, 1, 0, 0, 0, 0, 0) .. body .. "\0"
  return module_bytes.rewritten(empty, 1, function() return manifest end)
end

local function with_parts(notes, parts)
  local variant = "\4v\0" .. number(KERNEL_COUNT) .. ("\4k"):rep(KERNEL_COUNT) .. "\0\0\0"
    .. number(64 + #WEIGHTS) .. number(#parts) .. number(xxh64(parts, 0))
  return wrap(WEIGHTS .. parts, ("<s4"):pack("\4m" .. notes .. number(64) .. number(#WEIGHTS)
    .. "\0\0\0\2" .. ("<s4"):pack(variant)))
end

function modules.read(input, context)
  if input:byte() ~= ("p"):byte() then return tvm.runtime.load_bytes(wrap("", input:sub(2))) end
  local notes_end = 2 + (input:byte(2) or 0)
  local bytes = with_parts(input:sub(3, notes_end), input:sub(notes_end + 1))
  local loaded = tvm.runtime.load_linked(context.linked(bytes))
  return tostring(loaded), bytes
end

return modules
