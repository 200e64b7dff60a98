local Sandbox = require("spec.support.sandbox")
local conformance = require("spec.support.conformance")
local exports = require("spec.hosts.exports")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local tensorflow = require("spec.support.tensorflow")

describe("the operators for TensorFlow #conformance", function()
  local sandbox, python

  local function run(script)
    return shell.run("cd %s && PYTHONPATH=$PWD/build/tensorflow TF_CPP_MIN_LOG_LEVEL=3 "
      .. "timeout 900 %s %s", sandbox.folder, python, script)
  end

  lazy_setup(function()
    sandbox, python = Sandbox.new(), conformance.python(tensorflow.FRAMEWORK)
    exports.all(sandbox)
    assert.are.equal("",
      shell.run("make -s tensorflow V=1 BUILD=%s PYTHON=%s", sandbox:path("build"), python))
  end)

  lazy_teardown(function() sandbox:remove() end)

  it("run as the manual writes them", function()
    sandbox:write("page.py", manual.example("docs/tensorflow-operators.md", "python"))
    assert.matches("[[10. 20. 30.]]\nThat is a 7.\n", run("page.py"), 1, true)
  end)

  it("pass their checks", function()
    assert.matches("\nRan [1-9]%d* tests.*\nOK\n",
      run(lfs.currentdir() .. "/spec/hosts/tensorflow_checks.py"))
  end)
end)
