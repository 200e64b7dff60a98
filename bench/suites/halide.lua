-- Pipelines written in te and scheduled automatically, against the best of Halide's autoschedulers.

local lfs = require("lfs")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local pipelines = require("bench.pipelines")
local turns = require("bench.turns")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

-- The rows and columns of the input: one that fits the L2 cache, and one that does not.
local IMAGES, BATCHES = { { 256, 256 }, { 1536, 2560 } }, { { 64, 768 }, { 4096, 1024 } }
local CASES = {
  { "blur", IMAGES },
  { "stencil", IMAGES },
  { "softmax", BATCHES },
  { "layer_norm", BATCHES },
  { "sum_rows", BATCHES },
  { "sum_columns", BATCHES },
  { "sum_all", BATCHES },
  { "transpose", IMAGES },
}

---The path of each schedule, by its autoscheduler. One made for a single thread may win on more.
local function libraries_of(case, threads)
  local libraries = {}
  for _, parallelism in ipairs({ 1, threads }) do
    local folder = peers.file(("halide/%s-%d"):format(case, parallelism))
    for file in lfs.dir(folder) do
      local name = file:match("^(.*)%.so$")
      if name then
        libraries[name .. (parallelism < threads and ", serial" or "")] = folder .. "/" .. file
      end
    end
  end
  return libraries
end

local function load_pipeline(path, threads, inputs, output)
  local pipeline = peers.module("halide").load(path, threads)
  for _, input in ipairs(inputs) do pipeline:bind(input:data(), table.unpack(input.shape)) end
  pipeline:bind(output:data(), table.unpack(output.shape))
  return pipeline
end

local function side_of(pipeline)
  return function(repeats) pipeline:run(repeats) end
end

local function find_fastest(libraries, threads, inputs, output)
  local fastest, least = nil, math.huge
  for name, path in pairs(libraries) do
    local pipeline <close> = load_pipeline(path, threads, inputs, output)
    -- Some schedules would read outside the input, and refuse to run.
    local seconds = pcall(pipeline.run, pipeline, 1) and turns.least(side_of(pipeline)) or math.huge
    if seconds < least then fastest, least = name, seconds end
  end
  return assert(fastest, "no autoscheduler could schedule it")
end

local function prepare(settings, name, size)
  local A = te.placeholder(size, { name = "A" })
  local args, inputs = { A, pipelines[name](A, table.unpack(size)) }, {}
  local kernel, shape = tvm.build(args, { name = name }), args[#args].shape
  for i = 1, #args - 1 do inputs[i] = nd.random(args[i].shape, { seed = i, low = -1, high = 2 }) end
  return function(threads)
    local libraries = libraries_of(name .. "-" .. table.concat(size, "x"), threads)
    local fastest = find_fastest(libraries, threads, inputs, nd.zeros(shape))
    local out, peer_out = outputs.blank(shape), outputs.blank(shape)
    local pipeline <close> = load_pipeline(libraries[fastest], threads, inputs, peer_out)
    local tensors = { table.unpack(inputs) }
    tensors[#args] = out
    local function ours(repeats)
      for _ = 1, repeats do kernel(table.unpack(tensors)) end
    end
    ours(1)
    pipeline:run(1)
    outputs.check(name, out, outputs.elements(peer_out))
    local result = turns.measure(settings, ours, side_of(pipeline))
    result.choice = fastest
    return result
  end
end

local suite = {
  title = "Pipelines, by the input's rows x columns",
  peer = "Halide",
  is_charted = true,
  means = { { name = "all", patterns = { "" } } },
}

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, case in ipairs(CASES) do
    for _, size in ipairs(case[2]) do
      cases[#cases + 1] = {
        name = case[1] .. " " .. table.concat(size, "x"),
        prepare = function() return prepare(settings, case[1], size) end,
      }
    end
  end
  return cases
end

return suite
