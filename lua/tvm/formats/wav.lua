-- WAV files, as float32 tensors { frames, channels } from -1 to 1.
--
-- After "RIFF", a size and "WAVE" come chunks: a name, a size, and data padded to an even length.

local errors = require("tvm.runtime.errors")
local little_endian = require("tvm.formats.little_endian")
local nd = require("tvm.runtime.nd")

local wav = { options = { rate = "integer" } }

local read, encode = little_endian.read, little_endian.encode

local PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
-- What a program writes that cannot go back to fill in the size.
local UNKNOWN_SIZE = 0xFFFFFFFF
local SAMPLES_AT_ONCE = 4096

local function find_chunk(content, name)
  local offset = 12
  while offset + 8 <= #content do
    local size, start = read(content, offset + 4, 4), offset + 8
    if content:sub(offset + 1, offset + 4) == name then
      if start + size <= #content or size == UNKNOWN_SIZE then
        return content:sub(start + 1, start + size)
      end
      errors.raise("it is truncated within its '%s' chunk", name)
    end
    offset = start + size + size % 2
  end
  errors.raise("it has no '%s' chunk", name)
end

local function rescale(samples, zero, full)
  for first = 0, samples.size - 1, SAMPLES_AT_ONCE do
    local part = samples:slice(0, first, math.min(first + SAMPLES_AT_ONCE, samples.size))
    local values = part:totable()
    for i = 1, #values do values[i] = (values[i] - zero) / full end
    part:copyfrom(values)
  end
  return samples
end

---A sample of 1 byte is unsigned. Any other becomes the high bytes of an int32.
local function from_pcm(bytes, count, width)
  local stored = nd.frombytes(bytes, { count, width }, { dtype = "uint8" })
  if width == 1 then return rescale(stored:reshape({ count }):astype("float32"), 128, 128) end
  local wide = nd.zeros({ count, 4 }, { dtype = "uint8" })
  wide:slice(1, 4 - width, 4):copyfrom(stored)
  local samples = nd.wrap(wide:data(), { count }, { dtype = "int32", owner = wide })
  return rescale(samples:astype("float32"), 0, 2 ^ 31)
end

---@param content string
---@return tvm.NDArray samples
---@return integer rate Frames a second.
function wav.decode(content)
  if not content:find("^RIFF....WAVE") then errors.raise("it is not a WAV file") end
  local format, data = find_chunk(content, "fmt "), find_chunk(content, "data")
  local code, channels, bits = read(format, 0, 2), read(format, 2, 2), read(format, 14, 2)
  if code == EXTENSIBLE then code = read(format, 24, 2) end
  local width = math.ceil(bits / 8)
  local is_float = code == FLOAT and (bits == 32 or bits == 64)
  if not (is_float or (code == PCM and width >= 1 and width <= 4)) then
    errors.raise("encoding %d with %d bits is not supported, only PCM and floats", code, bits)
  end
  if channels == 0 or read(format, 12, 2) ~= channels * width then
    errors.raise("its frames do not have the size of %d samples of %d bits", channels, bits)
  end
  local frames = math.floor(#data / (channels * width))
  local count = frames * channels
  data = data:sub(1, count * width)
  local samples = not is_float and from_pcm(data, count, width)
    or nd.frombytes(data, { count }, { dtype = ("float%d"):format(bits) }):astype("float32")
  return samples:reshape({ frames, channels }), math.floor(read(format, 4, 4))
end

local function chunk(name, data)
  if #data >= UNKNOWN_SIZE then errors.raise("the sound is larger than 4 GB") end
  return name .. encode(#data, 4) .. data
end

---@param samples tvm.NDArray
---@param given { rate: integer? }
---@return string
function wav.encode(samples, given)
  local code = samples.dtype == "int16" and PCM or samples.dtype == "float32" and FLOAT
  local channels, width = samples.ndim == 2 and samples:dim(1) or 1, code == PCM and 2 or 4
  local frame_bytes, rate = channels * width, given.rate or 0
  if not code or samples.ndim < 1 or samples.ndim > 2 or channels < 1 or frame_bytes > 0xFFFF then
    errors.raise("a sound must be float32 or int16, { frames } or { frames, channels }")
  end
  if rate < 1 or rate > UNKNOWN_SIZE / frame_bytes then
    errors.raise("a sound needs its frames a second, as in { rate = 16000 }")
  end
  local format = encode(code --[[@as integer]], 2) .. encode(channels, 2) .. encode(rate, 4)
    .. encode(rate * frame_bytes, 4) .. encode(frame_bytes, 2) .. encode(8 * width, 2)
  local head = code == PCM and chunk("fmt ", format)
    or chunk("fmt ", format .. encode(0, 2)) .. chunk("fact", encode(samples:dim(0), 4))
  return chunk("RIFF", "WAVE" .. head .. chunk("data", samples:tobytes()))
end

return wav
