-- The bundle that checks and times a GPU, at small sizes.

local drivers = require("spec.support.drivers")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")

drivers.each("the bundle", function(kind)
  it("fills its weights from the seed, and tells right results from wrong ones", function()
    local folder = shell.new_folder()
    finally(function() shell.remove(folder) end)
    shell.run("bench/gpu/bundle --target %s --small --only minilm --candidates 1 --build %s", kind,
      folder)
    local run = 'cd %s && env -i PATH=/usr/bin:/bin LD_LIBRARY_PATH="$LD_LIBRARY_PATH" '
      .. "PYTHON=false gpu-bundle/run"
    assert.matches("1 of our results were right, and 0 of all were not", shell.run(run, folder))

    local expected = folder .. "/gpu-bundle/cases/minilm/expected"
    files.write(expected, ("f"):pack(9) .. files.read(expected):sub(5))
    local output, status = shell.try(run, folder)
    assert.matches("WRONG: ours minilm default: error", output)
    assert.are.equal(1, status)
  end)
end)
