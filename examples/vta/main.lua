-- Run a network on the CPU and on VTA, with one virtual thread and with two, and compare them.
--
--   lua5.4 examples/vta/main.lua                  a ResNet-18 in int8
--   lua5.4 examples/vta/main.lua --layers         each shape of its convolutions, alone
--   lua5.4 examples/vta/main.lua MODEL            a quantised model of your own

local examples = arg[0]:match("^(.-)[^/]*$") .. ".."
package.path = ("%s/?.lua;%s/?/init.lua;%s"):format(examples, examples, package.path)

local resnet = require("vta.resnet")
local tvm = require("tvm")
local vta = require("vta")

local nd = tvm.nd

local BYTES = { int8 = { -128, 128 }, uint8 = { 0, 256 } }

---An open dimension is 1.
local function random_inputs(model)
  local inputs = {}
  for position, input in ipairs(model.inputs) do
    local shape, range = {}, BYTES[input.dtype] or {}
    for axis, extent in ipairs(input.shape) do shape[axis] = math.type(extent) and extent or 1 end
    inputs[position] =
      nd.random(shape, { dtype = input.dtype, low = range[1], high = range[2], seed = position })
  end
  return inputs
end

local function bytes_of(model, inputs)
  local outputs = { model(table.unpack(inputs)) }
  for position, output in ipairs(outputs) do outputs[position] = output:tobytes() end
  return table.concat(outputs)
end

local function compile_for_vta(source, inputs, threads)
  -- What stays on the CPU is told only once.
  local config = { ["vta.threads"] = threads, ["vta.log"] = threads > 1 and function() end or nil }
  return tvm.transform.PassContext({ config = config })
    :run(tvm.compile, source, { inputs = inputs, external = { "vta" } })
end

---Prints a row of the table, or raises if a result is not the CPU's.
local function compare(title, source, inputs)
  local on_cpu = tvm.compile(source, { inputs = inputs })
  local data, counts = random_inputs(on_cpu), {}
  local expected = bytes_of(on_cpu, data)
  for threads = 1, 2 do
    local result
    counts[threads], result = vta.measure(bytes_of, compile_for_vta(source, inputs, threads), data)
    if result ~= expected then error(title .. ": VTA's result differs from the CPU's", 0) end
  end
  local one, two = counts[1], counts[2]
  if one.runs == 0 then error(title .. ": VTA takes none of its layers", 0) end
  print(("| %s | %d | %d | %d | %.2fx | %.0f%% | %.0f%% |"):format(title, two.runs, one.cycles,
    two.cycles, one.cycles / two.cycles, 100 * one.gemm_steps / one.cycles,
    100 * two.gemm_steps / two.cycles))
end

local function compare_layers()
  for seed, layer in ipairs(resnet.distinct_layers()) do
    local title = ("%d x %d x %d to %d, %d x %d by %d"):format(layer.size, layer.size, layer.inputs,
      layer.outputs, layer.taps, layer.taps, layer.stride)
    compare(title, function(x) return resnet.sums(x, -seed, layer, seed) end,
      { { name = "x", shape = { 1, layer.size, layer.size, layer.inputs }, dtype = "int8" } })
  end
end

local function main(choice)
  print("| Work | Runs | Cycles, 1 thread | 2 threads | Gain | GEMM busy, 1 thread | 2 threads |")
  print("|---|--:|--:|--:|--:|--:|--:|")
  if choice == "--layers" then
    compare_layers()
  elseif choice then
    compare(choice, choice)
  else
    compare("ResNet-18", resnet.network(224, 64))
  end
  print("\nEach result has the same bytes as the CPU's.")
end

local succeeded, message = pcall(main, arg[1])
if not succeeded then io.stderr:write(tostring(message), "\n") end
os.exit(succeeded)
