-- cuBLAS and cuDNN, against mocks of them and of CUDA, and against their headers. No GPU runs this.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tvm = require("tvm")

-- The mock of CUDA runs no kernel, so each model is one call. The oracle is the CPU's target.
local SCRIPT = [[
  local tvm = require("tvm")
  local nd, relay = tvm.nd, tvm.relay
  local function numbers(...)
    return nd.random({ ... }, { dtype = "int32", low = -4, high = 5 }):astype("float32")
  end
  local function compare(fn, ...)
    local inputs = {}
    for i, tensor in ipairs({ ... }) do inputs[i] = { name = "x" .. i, shape = tensor.shape } end
    local model = tvm.compile(fn, { inputs = inputs, target = "cuda -libs=cublas,cudnn" })
    assert(model(...):tobytes() == tvm.compile(fn, { inputs = inputs })(...):tobytes())
  end
  local weight, taps = numbers(5, 7), numbers(6, 2, 3, 2)
  compare(function(x) return relay.nn.dense(x, weight) end, numbers(2, 3, 7))
  compare(relay.matmul, numbers(2, 3, 4), numbers(2, 4, 5))
  compare(function(x)
    return relay.nn.conv2d(x, taps, { layout = "channels_last", groups = 2, strides = { 2, 1 },
      padding = { 1, 2, 1, 2 }, dilation = { 1, 3 } })
  end, numbers(2, 7, 6, 4))

  local A, B = tvm.te.placeholder({ 2, 3 }), tvm.te.placeholder({ 2, 1 })
  local C, c = tvm.contrib.cublas.matmul(A, B, { transa = true }), nd.empty({ 3, 1 })
  tvm.build({ A, B, C }, { target = "cuda" })(nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }),
    nd.array({ { 10 }, { 1 } }), c)
  print(c:get(0, 0), c:get(2, 0))
]]

describe("NVIDIA's libraries", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function build_mock(source, name, more)
    shell.run("cc -shared -fPIC -Icsrc %s -o %s " .. (more or ""), source, sandbox:path(name))
  end

  local function run()
    sandbox:write("script.lua", SCRIPT)
    return shell.try("cd %s && LD_LIBRARY_PATH=. lua5.4 script.lua", sandbox.folder)
  end

  it("compute products and convolutions as their manuals define them", function()
    build_mock("spec/device/mock_cuda.c", "libcuda.so.1")
    local linked = "-l:libcuda.so.1 -L" .. shell.quote(sandbox.folder)
    build_mock("spec/contrib/mock_nvidia.c", "libcublas.so.13", linked)
    build_mock("spec/contrib/mock_nvidia.c", "libcudnn.so.9", linked)
    local output = run()
    assert.matches("^14.0\t36.0\nlaunches=0 .* depth=0", output)
  end)

  it("refuse tensors of the host", function()
    local A, a = tvm.te.placeholder({ 2, 2 }), tvm.nd.zeros({ 2, 2 })
    local kernel = tvm.build({ A, tvm.contrib.cublas.matmul(A, A) })
    fails("build for the target 'cuda'", kernel, a, tvm.nd.empty({ 2, 2 }))
  end)

  for name, header in pairs({ cublas = "cublas_v2.h", cudnn = "cudnn.h" }) do
    it(("are declared as in %s #heavy"):format(header), function()
      local compile = "cc -std=c11 -O1 -w -Wno-incompatible-pointer-types -fno-strict-aliasing "
        .. '-Icsrc -Icsrc/include -I"${CUDA_HOME:-/usr/local/cuda}/include" '
      local real = ("-include %s -DTVM_DEVICE_CONTRIB_%s_API_H "):format(header, name:upper())
      if select(2, shell.try(compile .. real .. "-fsyntax-only -x c /dev/null")) ~= 0 then
        return pending(header .. " is not installed")
      end
      local function object(flags)
        shell.run(compile .. flags .. "-c %s -o %s", "csrc/device/contrib/" .. name .. ".c",
          sandbox:path("a.o"))
        return files.read(sandbox:path("a.o"))
      end
      assert(object("") == object(real), "the machine code differs")
    end)
  end
end)
