-- Reads drawn digits with one model in float32 and in posits of each width, and compares them.
--
--   lua5.4 examples/digits/train.lua digits.onnx
--   lua5.4 examples/posits/digits.lua digits.onnx

local tvm = require("tvm")

local folder = arg[0]:match("^(.-)[^/]*$")
local drawing = dofile(folder .. "../digits/drawing.lua")
dofile(folder .. "posit.lua")

local DRAWINGS = 1000

if #arg ~= 1 then
  io.stderr:write("usage: lua5.4 ", arg[0], " DIGITS.onnx\n")
  os.exit(2)
end

math.randomseed(2)
local drawings, digits = {}, {}
for i = 1, DRAWINGS do
  digits[i] = math.random(0, 9)
  drawings[i] = drawing.draw(digits[i])
end
local images, in_floats = tvm.nd.array(drawings), tvm.compile(arg[1])
local expected = in_floats(images):totable()

local function report(name, model)
  local right, difference = 0, 0
  for i, probabilities in ipairs(model(images):totable()) do
    if drawing.likeliest(probabilities) == digits[i] then right = right + 1 end
    for digit, probability in ipairs(probabilities) do
      difference = math.max(difference, math.abs(probability - expected[i][digit]))
    end
  end
  print(("%-8s %4d of %d right, probabilities within %.1e, %5d bytes of weights"):format(name,
    right, DRAWINGS, difference, model.memory.weights))
end

report("float32", in_floats)
for _, width in ipairs({ 32, 16, 8 }) do
  report("posit" .. width, tvm.compile(arg[1], { datatype = "custom[posit]" .. width }))
end
