local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, relay = tvm.nd, tvm.relay

local function bmp(height, rows)
  return "BM" .. ("<I4I4I4I4i4i4I2I2c24"):pack(54 + #rows, 0, 54, 40, 1, height, 1, 24, "") .. rows
end

describe("image.decode", function()
  local model

  setup(function()
    local bytes = relay.var("bytes", { shape = { tvm.te.var("n") }, dtype = "uint8" })
    local pixels = relay.image.decode(bytes, { size = { 2, 1 } })
    model = relay.build(relay.module({ main = relay.func({ bytes }, pixels) }))
  end)

  local function decode(file)
    return model(nd.frombytes(file, { #file }, { dtype = "uint8" })):tobytes()
  end

  local WHOLE = { "P6 1 # 3 comments\n2 255\nabcdef", bmp(2, "fed\0cba"), bmp(-2, "cba\0fed") }

  it("reads PNM, and BMP with its rows in either order", function()
    for _, file in ipairs(WHOLE) do assert.are.equal("abcdef", decode(file)) end
  end)

  it("refuses them if they are cut short", function()
    for _, file in ipairs(WHOLE) do fails("truncated", decode, file:sub(1, -2)) end
  end)

  it("refuses 16-bit PNM, and formats that it does not name", function()
    fails("16 bits", decode, "P5 1 2 65535\nabcd")
    fails("not a JPEG", decode, ("<c2c10I2I2I2"):pack("", "\2", 1, 2, 24) .. "abcdef")
  end)
end)
