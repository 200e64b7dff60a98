-- The specs of CUDA devices, on a simulator that runs the very PTX that a driver would get. It ends
-- the process at an access that is misaligned or out of range, and at a barrier or a warp's
-- instruction that not all threads reach.

local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")

local SOURCES = require("lfs").currentdir() .. "/spec/device/ptx"
local TRANSLATE = [[
lua5.4 %s/translate.lua <"$1" >"$1.c" && CCACHE_DISABLE=1 cc -w -fwrapv -ffp-contract=off -I%s \
  -shared -fPIC "$1.c" -o "$1.so" -lm %s
]]

describe("PTX, on a simulator,", function()
  local sandbox

  before_each(function()
    sandbox = Sandbox.new()
    local library = sandbox:path("libcuda.so.1")
    shell.run("cc -O1 -shared -fPIC -Icsrc %s/driver.c %s/blocks.c -o %s",
      SOURCES, SOURCES, library)
    sandbox:write("translate",
      TRANSLATE:format(shell.quote(SOURCES), shell.quote(SOURCES), shell.quote(library)))
  end)

  after_each(function() sandbox:remove() end)

  local function run(task, filter, paths)
    return (shell.try("LD_LIBRARY_PATH=%s PTX_FOLDER=%s lua5.4 spec/support/busted.lua "
      .. "--ignore-lua --run=%s --filter=%s " .. paths, sandbox.folder, sandbox.folder, task,
      filter))
  end

  local function passes(...)
    assert.matches("[1-9]%d* successes / 0 failures / 0 errors / 0 pending", run(...))
  end

  for edit, verdict in pairs({
    ["s/[.]trans//"] = "element %d+ is",
    ["/bar.sync/d"] = "element %d+ is",
    ["/ldmatrix/s/]/+2]/"] = "a GPU needs alignment at: ldmatrix",
    ["s/bar.sync/@%tid.x &/"] = "a GPU needs all threads",
  }) do
    it(("is found wrong after the edit %s #heavy"):format(edit), function()
      local script = files.read(sandbox:path("translate"))
      sandbox:write("translate", ('sed -i %s "$1"\n%s'):format(shell.quote(edit), script))
      assert.matches(verdict,
        run("heavy", "on #cuda.*a float16 product", "spec/schedule/gpu_devices_spec.lua"))
    end)
  end

  it("computes each schedule and script #heavy", function()
    passes("heavy", "on #cuda", "spec/schedule/gpu_devices_spec.lua")
  end)

  it("means what device code must, and runs calls and models #stress", function()
    passes("heavy", "on #cuda", "spec/codegen/gpu_devices_spec.lua spec/device/kernels_spec.lua "
      .. "spec/device/models_spec.lua")
  end)

  it("computes every operator, cast and access #stress", function()
    passes("stress", "on cuda",
      "spec/codegen/operators_spec.lua spec/codegen/casts_spec.lua spec/codegen/memory_spec.lua")
  end)
end)
