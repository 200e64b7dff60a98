-- A first tour: compile a kernel and a model, and print the answer and the speed of each.
--
--   make run [MODEL=path]
--   lua5.4 examples/quickstart.lua [MODEL]
--
-- Without MODEL it uses digits.onnx in the build folder, which digits/train.lua writes.

local tvm = require("tvm")
local nd, te = tvm.nd, tvm.te

local function show_kernel()
  print("A kernel: C = A B, for any number of rows in A")
  local rows = te.var("rows")
  local A = te.placeholder({ rows, 256 }, { name = "A" })
  local B = te.placeholder({ 256, 256 }, { name = "B" })
  local k = te.reduce_axis({ 0, 256 }, { name = "k" })
  local C = te.compute({ rows, 256 }, function(i, j)
    return te.sum(A(i, k) * B(k, j), { axis = k })
  end, { name = "C" })
  local matmul = tvm.build({ A, B, C }, { name = "matmul" })

  local a, b = nd.random({ 256, 256 }, { seed = 1 }), nd.random({ 256, 256 }, { seed = 2 })
  local c = nd.empty({ 256, 256 })
  matmul(a, b, c)

  local by_hand = 0
  for i = 0, 255 do by_hand = by_hand + a:get(3, i) * b:get(i, 5) end
  local timing = matmul:time(a, b, c)
  print("  " .. tostring(matmul))
  print(("  answer: C[3, 5] = %.3f, and a Lua loop gives %.3f"):format(c:get(3, 5), by_hand))
  print(("  speed:  %s for 256 rows, or %.1f GFLOP/s"):format(timing,
    2 * 256 ^ 3 / timing.median / 1e9))
end

local function show_digits(path)
  print("A model: " .. path .. ", on new drawings of digits")
  local model = tvm.compile(path)

  local drawing = dofile((arg[0]:gsub("[^/]*$", "digits/drawing.lua", 1)))
  math.randomseed(2)
  local images = { drawing.draw(2), drawing.draw(0), drawing.draw(4), drawing.draw(8) }
  local answers = {}
  for i, probabilities in ipairs(model(nd.array(images)):totable()) do
    local digit, probability = drawing.likeliest(probabilities)
    answers[i] = ("%d (%.1f%%)"):format(digit, 100 * probability)
  end

  print("  " .. tostring(model))
  print(drawing.show(images))
  print("  answer: " .. table.concat(answers, ", "))
  print(("  speed:  %s for one drawing"):format(model:time({ pixels = nd.array({ images[1] }) })))
end

show_kernel()
print()
local users_model = arg[1]
if users_model then
  -- The command line knows how to make up inputs for any model, and how to show its outputs.
  print("A model: " .. users_model)
  io.stdout:flush()
  os.exit(require("tvm.cli").main({ "run", "--time", "--", users_model }), true)
end
show_digits((os.getenv("BUILD") or "build") .. "/digits.onnx")
