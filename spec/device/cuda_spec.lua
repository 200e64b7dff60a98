-- The driver that CUDA and ROCm share, against mocks of their libraries. No GPU runs any of this.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local module_bytes = require("spec.support.module_bytes")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local te = tvm.te

-- What the mock computes, whatever the code says.
local function affine(target, threads)
  local scale = te.var("scale", { dtype = "float32" })
  local X = te.placeholder({ te.var("n") }, { name = "X" })
  local Y = te.compute(X.shape, function(i) return X(i) * scale + 1 end, { name = "Y" })
  local s = te.create_schedule(Y)
  local block, thread = s[Y]:split(s[Y]:axes(), threads)
  s[Y]:bind(block, te.thread_axis("blockIdx.x")):bind(thread, te.thread_axis("threadIdx.x"))
  return tvm.build(s, { X, Y, scale }, { target = target })
end

local PRELUDE = [[
  local runtime = require("tvm.gpu_runtime")
  local nd, affine = runtime.nd, runtime.load("affine.so")
  local function check(x, y, scale)
    x, y = x:totable(), y:totable()
    for i = 1, #x do assert(y[i] == x[i] * scale + 1, i) end
  end
  local function numbers(count, device)
    return nd.random({ count }, { dtype = "int32", seed = count }):astype("float32"):to(device)
  end
]]

local sandbox

-- Gives the mock's counts, and all that was printed.
local function run(script, environment)
  sandbox:write("script.lua", ("local KIND = %q\n"):format(sandbox.kind) .. PRELUDE .. script)
  local output = shell.run("cd %s && LD_LIBRARY_PATH=. " .. (environment or "")
    .. " lua5.4 script.lua", sandbox.folder)
  local counts = {}
  for name, count in output:gmatch("([%l_]+)=(%d+)") do counts[name] = tonumber(count) end
  assert.are.equal(0, counts.depth)
  return counts, output
end

local function behaves_as_any_driver(kind, target, library, sources)
  lazy_setup(function()
    sandbox = Sandbox.new()
    sandbox.kind = kind
    shell.run("cc -D_GNU_SOURCE -O1 -shared -fPIC -Icsrc " .. sources .. " -o %s",
      sandbox:path(library))
    affine(target, 8):export(sandbox:path("affine.so"))
  end)

  lazy_teardown(function() sandbox:remove() end)

  it("launches a grid in pieces, and follows sizes and scalars", function()
    local counts = run([[
      for scale, count in ipairs({ 100, 32, 100 }) do
        local x, y = numbers(count, KIND), nd.empty({ count }, { device = KIND })
        affine(x, y, scale)
        check(x, y, scale)
      end]])
    assert.are.same({ 4 + 1 + 4, 0 }, { counts.launches, counts.graphs })
  end)

  it("copies a view that is not aligned, and uses streams and a second device", function()
    local counts, output = run([[
      local second = KIND .. ":1"
      local x, y = numbers(21, second):slice(0, 1), nd.zeros({ 23 }, { device = second })
      local stream = runtime.device(second):new_stream()
      stream:run(affine, x, y:slice(0, 3), 2)
      stream:sync()
      check(x, y:slice(0, 3), 2)
      assert(y:get(2) == 0)
      print(select(2, pcall(affine, x, numbers(20, KIND), 2)))
      affine(x:to(KIND), numbers(20, KIND), 2)]])
    assert.matches(("'Y' is on %s:0, but another tensor is on %s:1"):format(kind, kind), output)
    assert.are.equal(2, counts.modules)
  end)

  it("frees all that a kernel made", function()
    local counts = run([[
      for _ = 1, 3 do
        local kernel, x, y = runtime.load("affine.so"), numbers(20, "cpu"), nd.zeros({ 20 })
        for scale = 1, 12 do
          kernel(x, y, scale)
          kernel(x, y, scale)
        end
      end]])
    assert.are.same({ kind == "cuda" and 36 or 0, 0 }, { counts.graphs, counts.objects })
  end)
end

describe("CUDA, on a mock,", function()
  behaves_as_any_driver("cuda", "cuda", "libcuda.so.1", "spec/device/mock_cuda.c")

  it("describes its devices", function()
    local _, output = run([[
      local device = runtime.devices("cuda")[2]
      print(device, device.name, device.version, device.warp_size, device.max_grid[1])]])
    assert.matches("cuda:1\tMock 1\t86\t32\t4\n", output, 1, true)
  end)

  it("makes one graph of calls that repeat, though the host's tensors move", function()
    local counts = run([[
      for _ = 1, 10 do
        local x, y = numbers(20, "cpu"), nd.zeros({ 20 })
        affine(x, y, 3)
        check(x, y, 3)
      end]])
    assert.are.same({ 1, 1, 9, 1 },
      { counts.launches, counts.graphs, counts.graph_launches, counts.modules })
  end)

  it("refuses a module whose device code does not fit its steps", function()
    local module = module_bytes.bare(files.read(sandbox:path("affine.so")))
    local function load_with(right, wrong)
      return tvm.runtime.load_bytes(module_bytes.with_parts(module, function(parts)
        local first, last = parts:find(right, 1, true)
        return parts:sub(1, first - 1) .. wrong .. parts:sub(last + 1)
      end))
    end
    -- A text is its length plus 1, doubled. The threads come before the scalars' letters.
    assert.are.equal(3, #load_with("\6lf", "\6lf").params)
    fails("damaged", load_with, "\6lf", "\6lx")
    fails("damaged", load_with, "\6lf", "\6l\0")
    fails("damaged", load_with, "\16\2\2\6lf", "\0\2\2\6lf")
    fails("damaged", load_with, "\6wr", "\6w\0")
  end)

  it("names what the device lacks", function()
    affine("cuda -arch=sm_90", 8):export(sandbox:path("newer.so"))
    affine("cuda", 256):export(sandbox:path("wider.so"))
    local _, output = run([[
      print(select(2, pcall(nd.empty, { 10 << 20 }, { device = "cuda" })))
      for _, name in ipairs({ "newer.so", "wider.so" }) do
        print(select(2, pcall(runtime.load(name), nd.zeros({ 1 }), nd.zeros({ 1 }), 1)))
      end]])
    assert.matches("out of memory on cuda:0: cannot allocate 41943040 bytes", output, 1, true)
    assert.matches("CUDA cannot build its code: [^\n]*the device is too old", output)
    assert.matches("needs 256 threads along one axis, and 'Mock 0' allows 128", output, 1, true)
  end)
end)

describe("ROCm, on a mock,", function()
  -- The newest name, so that a HIP that is installed does not come first.
  behaves_as_any_driver("rocm", "rocm -arch=gfx90a", "libamdhip64.so.7",
    "spec/device/mock_cuda.c spec/device/mock_hip.c")

  it("describes its devices, whose threads along an axis must fit 32 bits", function()
    local _, output = run([[
      local device = runtime.devices("rocm")[2]
      print(device, device.name, ("%x"):format(device.version), device.warp_size,
        device.max_grid[1], device.max_grid[2])]])
    assert.matches("rocm:1\tMock 1\t90a\t64\t4\t33554431\n", output, 1, true)
  end)

  it("compiles for the device that is there, and launches each call with no graph", function()
    local counts, output = run([[
      local tvm = require("tvm")
      local gpu = tvm.target.create("rocm").gpu
      print(gpu.arch, gpu.max_threads, gpu.shared_bytes)
      for _ = 1, 10 do
        local x, y = numbers(20, "cpu"), nd.zeros({ 20 })
        affine(x, y, 3)
        check(x, y, 3)
      end]])
    assert.matches("gfx90a\t128\t32768\n", output, 1, true)
    assert.are.same({ 10, 0, 1 }, { counts.launches, counts.graphs, counts.modules })
  end)

  it("names the target that the device needs", function()
    affine("rocm -arch=gfx1100", 8):export(sandbox:path("other.so"))
    local counts, output = run([[
      print(select(2, pcall(runtime.load("other.so"), nd.zeros({ 1 }), nd.zeros({ 1 }), 1)))]])
    assert.matches("HIP cannot build its code: hipErrorNoBinaryForGpu (209); "
      .. "'Mock 0' runs only code for the target 'rocm -arch=gfx90a'", output, 1, true)
    assert.are.equal(0, counts.modules)
  end)

  it("says what is needed when there is no device", function()
    local _, output = run('print(select(2, runtime.devices("rocm")))', "MOCK_HAS_NO_DEVICE=1")
    assert.matches("it needs an AMD GPU, and the right to open /dev/kfd", output, 1, true)
  end)
end)
