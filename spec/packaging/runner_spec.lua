-- spec/run and .ci/run, in a checkout that holds only the specs and targets written here.

local shell = require("spec.support.shell")

describe("counting results", function()
  local folder

  local function add_spec(room, text)
    shell.run("mkdir -p %s", folder .. "/spec/" .. room)
    shell.write(("%s/spec/%s/a_spec.lua"):format(folder, room), text)
  end

  local function check(command, expected_line, expected_status)
    local output, status = shell.try("cd %s && " .. command, folder)
    assert.are.same({ expected_line, expected_status }, { output:match("([^\n]*)\n$"), status })
    return output
  end

  before_each(function()
    folder = shell.new_folder()
    shell.run("cp --parents .busted .ci/run spec/run spec/support/busted.lua"
      .. " spec/support/report.lua %s", folder)
    -- The tag is split so that spec/run does not take this file for a heavy one.
    add_spec("good", 'it("a", function() end) pending("no oracle") it("b #' .. 'heavy", os.time)')
  end)

  after_each(function() shell.remove(folder) end)

  it("runs each spec once, and names what it skipped", function()
    local output = check("spec/run build quick", "1 passed, 0 failed, 1 skipped", 0)
    assert.matches("skipped no oracle.*Not run: the specs tagged", output)
    check("spec/run build quick heavy", "2 passed, 0 failed, 1 skipped", 0)
  end)

  for name, text in pairs({
    ["a failed assertion"] = 'it("a", function() assert.is_true(false) end)',
    ["a file that does not load"] = "it(",
    ["a killed process"] = 'os.execute("kill -KILL $PPID")',
    ["a process that leaves early"] = 'io.stdout:flush() os.exit(0)',
    ["a sanitizer's report"] = 'print("a.c:1:1: runtime error: signed integer overflow")',
  }) do
    it("fails on " .. name, function()
      add_spec("bad", text)
      assert.matches("FAILED", check("spec/run build quick", "1 passed, 1 failed, 1 skipped", 1))
    end)
  end

  it("sums the steps of CI, where one that fails without counts is one failure", function()
    local targets = "test test-all:; @echo 5 passed, 0 failed, 1 skipped\nlint:; @"
    shell.write(folder .. "/Makefile", targets .. "true\n")
    check("bash .ci/run", "10 passed, 0 failed, 2 skipped", 0)
    shell.write(folder .. "/Makefile", targets .. "false\n")
    check("bash .ci/run", "10 passed, 1 failed, 2 skipped", 1)
  end)
end)
