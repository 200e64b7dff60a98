-- Archives, images and sounds, against files that are put together here from the formats' specs.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local nd = require("tvm").nd

-- numpy.savez_compressed(file, a=numpy.arange(6, dtype="int16").reshape(2, 3))
local COMPRESSED = ([[
  504b03042d0000000800000021001a4e987effffffffffffffff05001400612e6e7079010010008c0000000000000052
  000000000000009bec17ea1b10c9c850c650ad9e925a9c5ca46ea5a06e9369a4aea3a09e965f54529498179f5f94920a
  12774bcc294e058a17672416a402f91a463a0ac69a3a0ab50a64032e06064606260666061606560600504b01022d032d
  0000000800000021001a4e987e520000008c000000050000000000000000000000800100000000612e6e7079504b0506
  000000000100010033000000890000000000
]]):gsub("%s", ""):gsub("..", function(digits) return string.char(tonumber(digits, 16)) end)

local sandbox
setup(function() sandbox = Sandbox.new() end)
teardown(function() sandbox:remove() end)

local function load(name, content)
  sandbox:write(name, content)
  return nd.load(sandbox:path(name))
end

local function round_trip(name, value, options)
  nd.save(sandbox:path(name), value, options)
  return nd.load(sandbox:path(name))
end

local function refuses_each_prefix(name, content, spare)
  for length = 0, #content - 1 - (spare or 0) do
    fails("cannot load", load, name, content:sub(1, length))
  end
end

for _, name in ipairs({ "a.npz", "a.safetensors" }) do
  describe(name, function()
    it("keeps names, dtypes and shapes", function()
      local tensors = { ['é/"1"'] = nd.array(3), empty = nd.zeros({ 0, 2 }) }
      tensors.view = nd.random({ 3, 4 }, { seed = 1 }):slice(1, 1, 3)
      for _, dtype in ipairs({ "bool", "uint8", "int64", "float16", "bfloat16", "float64" }) do
        tensors[dtype] = nd.random({ 3 }, { dtype = dtype, seed = 2 })
      end
      local loaded = round_trip(name, tensors)
      for key, tensor in pairs(tensors) do
        assert.are.equal(tostring(tensor), tostring(loaded[key]))
      end
    end)

    it("refuses what is cut short, or is no table of tensors", function()
      round_trip(name, { a = nd.zeros({ 2 }) })
      refuses_each_prefix(name, files.read(sandbox:path(name)))
      fails("expected a table of tensors", round_trip, name, nd.zeros({ 2 }))
      fails("expected a tensor for 'a'", round_trip, name, { a = 1 })
    end)
  end)
end

it("reads a compressed .npz, and notices damage", function()
  assert.are.same({ { 0, 1, 2 }, { 3, 4, 5 } }, load("c.npz", COMPRESSED).a:totable())
  fails("'a.npy' is damaged", load, "c.npz", COMPRESSED:sub(1, 99) .. "?" .. COMPRESSED:sub(101))
end)

it("reads .safetensors with metadata, and checks offsets", function()
  local function file(offsets)
    return string.pack("<s8i2i2", '{"__metadata__":{"a":"b"},"w":{"dtype":"I16","shape":[2],'
      .. '"data_offsets":' .. offsets .. "}}", -1, 7)
  end
  assert.are.same({ -1, 7 }, load("w.safetensors", file("[0,4]")).w:totable())
  fails("takes 4 bytes, not 2", load, "w.safetensors", file("[2,4]"))
  fails("no valid shape and data_offsets", load, "w.safetensors", file("[-2,2]"))
end)

describe("an image", function()
  local function chunk(name, data)
    local crc = 0xFFFFFFFF
    for _, byte in ipairs({ (name .. data):byte(1, -1) }) do
      crc = crc ~ byte
      for _ = 1, 8 do crc = crc >> 1 ~ (crc & 1) * 0xEDB88320 end
    end
    return string.pack(">I4", #data) .. name .. data .. string.pack(">I4", crc ~ 0xFFFFFFFF)
  end

  -- One row of two pixels, in a deflate block that is only stored.
  local function png(depth, colour_type, row, extra)
    local raw, low, high = "\0" .. row, 1, 0
    for _, byte in ipairs({ raw:byte(1, -1) }) do low, high = low + byte, high + low + byte end
    local stream = "\x78\1\1" .. string.pack("<I2I2", #raw, 0xFFFF - #raw) .. raw
    local header = chunk("IHDR", string.pack(">I4I4BBI3", 2, 1, depth, colour_type, 0))
    return "\137PNG\r\n\26\n" .. header .. (extra or "")
      .. chunk("IDAT", stream .. string.pack(">I2I2", high, low)) .. chunk("IEND", "")
  end

  it("may be grey, have a palette or alpha, or be 16-bit", function()
    local palette = chunk("PLTE", "\1\2\3\4\5\6")
    for file, row in pairs({
      [png(8, 0, "\1\2")] = { { 1 }, { 2 } },
      [png(1, 0, "\x80")] = { { 255 }, { 0 } },
      [png(8, 4, "\1\2\3\4")] = { { 1, 2 }, { 3, 4 } },
      [png(16, 0, "\1\2\3\4")] = { { 258 }, { 772 } },
      [png(8, 3, "\1\0", palette)] = { { 4, 5, 6 }, { 1, 2, 3 } },
      [png(8, 3, "\1\0", palette .. chunk("tRNS", "\9"))] = { { 4, 5, 6, 255 }, { 1, 2, 3, 9 } },
    }) do
      assert.are.same({ row }, load("a.png", file):totable())
    end
    refuses_each_prefix("a.png", png(8, 0, "\1\2"), 4)
  end)

  it("is saved exactly as PNG, and nearly as JPEG", function()
    for channels = 1, 4 do
      local image = nd.random({ 5, 9, channels }, { dtype = "uint8", seed = 1 }):slice(1, 1, 8)
      assert.are.same(image:totable(), round_trip("a.png", image):totable())
    end
    local flat = nd.full({ 9, 20 }, 90, { dtype = "uint8" })
    assert.near(90, round_trip("a.JPG", flat):get(8, 19, 0), 1)
    fails("must be uint8", round_trip, "a.png", nd.zeros({ 2, 2 }))
  end)
end)

describe("a sound", function()
  local function wav(code, bits, data, extension)
    local format = string.pack("<I2I2I4I4I2I2", code, 2, 8000, 2000 * bits, bits // 4, bits)
    return string.pack("<c4s4", "RIFF", "WAVE" .. string.pack("<c4s4 c4s4x c4s4", "fmt ",
      format .. (extension or ""), "LIST", "odd", "data", data))
  end

  it("has any width, and comes with its rate", function()
    local extension = string.pack("<I2I2I4I2", 22, 24, 3, 1) .. ("\0"):rep(14)
    for _, file in ipairs({
      wav(1, 8, "\0\192"),
      wav(1, 16, string.pack("<i2i2", -1 << 15, 1 << 14)),
      wav(1, 32, string.pack("<i4i4", -1 << 31, 1 << 30)),
      wav(0xFFFE, 24, string.pack("<i3i3", -1 << 23, 1 << 22), extension),
      wav(3, 32, string.pack("<ff", -1, 0.5)),
      wav(3, 64, string.pack("<dd", -1, 0.5)),
    }) do
      local samples, rate = load("a.wav", file)
      assert.are.same({ { { -1, 0.5 } }, 8000 }, { samples:totable(), rate })
    end
    assert.are.same({ 0, 2 }, load("a.wav", wav(1, 16, "")).shape)
    refuses_each_prefix("a.wav", wav(1, 8, "\0\0"))
    fails("encoding 7 with 8 bits", load, "a.wav", wav(7, 8, ""))
  end)

  it("is saved", function()
    local samples, rate = nd.random({ 5000, 2 }, { seed = 1 }), { rate = 44100 }
    assert.are.equal(samples:tobytes(), round_trip("a.wav", samples, rate):tobytes())
    local pcm = nd.full({ 5000 }, -8192, { dtype = "int16" })
    assert.are.equal(-0.25, round_trip("a.wav", pcm, rate):get(4999, 0))
    fails("{ rate = 16000 }", round_trip, "a.wav", samples)
  end)
end)
