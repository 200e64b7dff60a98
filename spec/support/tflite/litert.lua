-- LiteRT's reference kernels as an oracle, and seeded tensors to give it.

local assert = require("luassert")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local litert = { VERSION = "2.4.1" }

---The folder of the package, which the first call on a machine installs.
local function install()
  local cache = os.getenv("XDG_CACHE_HOME") or os.getenv("HOME") .. "/.cache"
  local folder = ("%s/tvm/litert-%s"):format(cache, litert.VERSION)
  if lfs.attributes(folder) then return folder end
  shell.run([[
    set -e; folder=%s; mkdir -p "${folder%%/*}"; work=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    python3 -m venv "$work/python"
    "$work/python/bin/pip" install --quiet --only-binary :all: --target "$work/packages" %s
    mv -T "$work/packages" "$folder"]], folder, "ai-edge-litert==" .. litert.VERSION)
  return folder
end

local RANGES =
  { int8 = { -128, 127 }, uint8 = { 0, 255 }, int16 = { -32768, 32767 }, bool = { 0, 1 } }

---A tensor drawn by math.random: floats in [-2, 2], and integers over their dtype or in [-9, 9].
function litert.random(shape, dtype, range)
  dtype = dtype or "float32"
  local is_float = dtype:find("float")
  local low, high = table.unpack(range or RANGES[dtype] or is_float and { -2, 2 } or { -9, 9 })
  local tensor, elements = nd.empty(shape, { dtype = dtype }), {}
  for position = 1, tensor.size do
    local element = is_float and low + (high - low) * math.random() or math.random(low, high)
    if dtype == "bool" then elements[position] = element == 1 else elements[position] = element end
  end
  if tensor.size > 0 then tensor:copyfrom(elements) end
  return tensor
end

---Write a folder for `litert.answer`. Each run is a list of inputs.
function litert.prepare(folder, bytes, runs)
  assert(lfs.mkdir(folder))
  files.write(folder .. "/model.tflite", bytes)
  for run, inputs in ipairs(runs) do
    for position, input in ipairs(inputs) do
      nd.save(("%s/input_%d_%d.npy"):format(folder, run, position), input)
    end
  end
end

function litert.answer(folders)
  shell.run("OPENBLAS_NUM_THREADS=1 PYTHONPATH=%s python3 spec/support/tflite/litert.py"
    .. (" %s"):rep(#folders), install(), table.unpack(folders))
end

local function flat(tensor)
  return lists.map(tensor.size > 0 and tensor:reshape({ tensor.size }):totable() or {},
    function(element)
    return element == true and 1 or element or 0
  end)
end

local function compare(what, expected, actual, share)
  assert.are.equal(expected.dtype, actual.dtype, what)
  assert.are.equal(tostring(expected.shape), tostring(actual.shape), what)
  local wanted, got, allowed = flat(expected), flat(actual), 0
  for _, element in ipairs(expected.dtype:find("float") and wanted or {}) do
    if math.abs(element) < 1e30 then allowed = math.max(allowed, share * math.abs(element)) end
  end
  local misses, worst, first = 0, 0, nil
  for position, element in ipairs(wanted) do
    local gap = element == got[position] and 0 or math.abs(element - got[position])
    if gap > allowed or gap ~= gap then
      misses, worst, first = misses + 1, math.max(worst, gap), first or position
    end
  end
  assert(not first, first and ("%s: %d of %d differ, by up to %g; element %d is %s, not %s"):format(
    what, misses, #wanted, worst, first - 1, got[first], wanted[first]))
end

---Assert that we give LiteRT's floats within 1e-4 of their scale, and its very integers.
function litert.check(folder, runs, is_exact)
  if lfs.attributes(folder .. "/error.txt") then
    error("LiteRT fails: " .. files.read(folder .. "/error.txt"), 0)
  end
  local model = tvm.compile(folder .. "/model.tflite")
  for run, inputs in ipairs(runs) do
    for position, actual in ipairs({ model(table.unpack(inputs)) }) do
      local expected = nd.load(("%s/output_%d_%d.npy"):format(folder, run, position))
      compare(("run %d, output %d"):format(run, position), expected, actual,
        is_exact and 0 or 1e-4)
    end
  end
end

return litert
