-- rocks/setup, on a pretended machine: its PATH holds a few basic tools and the spec's own scripts.

local shell = require("spec.support.shell")

local BASIC_TOOLS = "sh env dirname grep sed sort paste seq chmod"

describe("setting up", function()
  local machine

  local function provide(name, body) shell.write_script(machine .. "/" .. name, body or "") end

  local function provide_llvm(name, version, has_headers)
    local headers = machine .. "/include-" .. version
    if has_headers then shell.run("install -D /dev/null %s", headers .. "/llvm-c/Core.h") end
    provide(name, ('case $1 in --version) echo %s.1.0 ;; *) echo "%s" ;; esac')
      :format(version, headers))
  end

  -- Installing a package makes a command of its name.
  local function provide_apt(user_id, offered)
    provide("id", "echo " .. user_id)
    provide("apt-cache", "printf '%s\\n' " .. (offered or ""))
    provide("apt-get", [[
      echo "apt-get[$DEBIAN_FRONTEND] $*" >&2
      for word; do
        case $word in clang-format | git) : >"$PATH/$word" && chmod +x "$PATH/$word" ;; esac
      done]])
  end

  local function on_machine(command) return shell.try("env -i PATH=%s " .. command, machine) end

  before_each(function()
    machine = shell.new_folder()
    shell.run("for tool in " .. BASIC_TOOLS .. '; do ln -s "$(command -v $tool)" %s; done', machine)
  end)

  after_each(function() shell.remove(machine) end)

  it("says and does nothing when nothing is missing", function()
    provide_apt(0)
    provide("git")
    provide("clang-format")
    assert.are.same({ "", 0 }, { on_machine("rocks/setup format") })
  end)

  it("updates, then installs only what is missing, without questions", function()
    provide_apt(0)
    provide("git")
    local output, status = on_machine("rocks/setup format")
    assert.are.equal(0, status, output)
    assert.matches("update\n.*%[noninteractive%].* %-y .* clang%-format\n$", output)
    assert.not_matches("git", output)
    assert.not_matches("sudo", output)
  end)

  it("uses sudo when not root, and says so when there is none", function()
    provide_apt(1000)
    local output, status = on_machine("rocks/setup format")
    assert.are.equal(1, status)
    assert.matches("no sudo; as root, install: clang-format git", output, 1, true)
    provide("sudo", 'echo "through sudo" >&2; exec "$@"')
    output, status = on_machine("rocks/setup format")
    assert.are.equal(0, status, output)
    assert.are.equal(2, select(2, output:gsub("through sudo\napt%-get", "")))
  end)

  it("fails when the installation does", function()
    provide_apt(0)
    provide("apt-get", "exit 100")
    local output, status = on_machine("rocks/setup format")
    assert.are.equal(1, status)
    assert.matches("could not install", output)
  end)

  it("only lists what is missing, with --check or without apt", function()
    for _, command in ipairs({ "rocks/setup build", "rocks/setup --check build" }) do
      local output, status = on_machine(command)
      assert.are.equal(1, status)
      assert.matches("missing.*gcc.*llvm%-dev %(18 or later%)", output)
      assert.not_matches("apt-get[", output, 1, true)
      provide_apt(0)
    end
  end)

  it("reaches the installation from make, with no compiler, pkg-config or LLVM", function()
    provide_apt(0, "llvm-19-dev")
    shell.run('ln -s "$(command -v make)" %s', machine)
    local output = on_machine("make test")
    assert.matches("^setup: missing gcc ", output)
    assert.matches("apt%-get install gcc .*lua%-busted .*pkg%-config", output)
  end)

  for offered, expected in pairs({
    ["llvm-14-dev llvm-18-dev llvm-19-dev llvm-20-dev"] = "install .* llvm%-19%-dev ",
    ["llvm-17-dev llvm-18 llvm-18-dev"] = "install .* llvm%-18%-dev ",
    ["llvm-19-doc llvm-21-dev"] = "install .* llvm%-21%-dev ",
    ["llvm-14-dev llvm-15-dev"] = "has no LLVM 18 or later",
  }) do
    it("chooses among " .. offered, function()
      provide_apt(0, offered)
      assert.matches(expected, (on_machine("rocks/setup build")))
    end)
  end

  it("prefers an installed LLVM that is recent and has its headers", function()
    provide_apt(0, "llvm-19-dev")
    provide_llvm("llvm-config", 14, true)
    provide_llvm("llvm-config-19", 19, false)
    provide_llvm("llvm-config-20", 20, true)
    assert.are.equal(machine .. "/llvm-config-20\n", (on_machine("rocks/find-llvm")))
    assert.not_matches("llvm", (on_machine("rocks/setup build")))
    assert.matches("is not LLVM 18", (on_machine("LLVM_CONFIG=llvm-config rocks/setup build")))
  end)
end)
