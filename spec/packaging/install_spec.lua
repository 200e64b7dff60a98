-- Each way to get tvm gives a module and a command that work in another folder.
-- The builds are unoptimised, to be quick.

local shell = require("spec.support.shell")

local MODEL = "/usr/share/libonnx-testdata/data/node/test_relu"
local KERNEL = [[
  local tvm = require("tvm")
  local A = tvm.te.placeholder({ 3 }, { name = "A" })
  local B = tvm.te.compute({ 3 }, function(i) return A(i) * 2 end, { name = "B" })
  local b = tvm.nd.empty({ 3 })
  tvm.build({ A, B })(tvm.nd.array({ 1, 2, 3 }), b)
  print(table.unpack(b:totable()))
  print(package.searchpath("tvm", package.path))
  print(package.searchpath("tvm.compiler", package.cpath))
]]
local FORGET_CHECKOUT = "unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4; "

describe("installing #heavy", function()
  local folder, checkout

  local function run_in(place, command, ...)
    return shell.run(FORGET_CHECKOUT .. "cd %s && " .. command, place, ...)
  end

  local function luarocks(place, tree, arguments)
    return run_in(place, "luarocks --lua-version 5.4 --tree %s " .. arguments, tree)
  end

  local function check_module(prologue, home)
    local output = run_in(folder, "eval %s && lua5.4 -e %s", prologue, KERNEL)
    local values, module, library = output:match("^(.-)\n(.-)\n(.-)\n$")
    assert.are.equal("2.0\t4.0\t6.0", values, output)
    assert.are.same({ home, home }, { module:sub(1, #home), library:sub(1, #home) })
  end

  local function check_command(prologue, command)
    assert.matches("inspect", run_in(folder, "eval %s && %s --help", prologue, command))
    local refusal = run_in(folder, "eval %s && ! %s run absent.onnx", prologue, command)
    assert.matches("absent.onnx", refusal)
    if select(2, shell.try("test -d %s", MODEL)) ~= 0 then
      return pending("the package libonnx-testdata is not installed")
    end
    run_in(folder, "eval %s && %s check %s", prologue, command, MODEL)
  end

  local function check_tree(tree)
    check_module(luarocks(folder, tree, "path"), tree)
    check_command("true", tree .. "/bin/tvm")
  end

  lazy_setup(function()
    folder = shell.new_folder()
    checkout = folder .. "/checkout"
    shell.copy_checkout(checkout)
    run_in(checkout, "git init -q && git add . && git -c user.name=spec"
      .. " -c user.email=spec@localhost -c commit.gpgsign=false commit -q -m spec")
    luarocks(checkout, folder .. "/made", "make --deps-mode=none tvm-scm-1.rockspec CFLAGS=-O0")
    run_in(checkout, "make rock")
  end)

  lazy_teardown(function() shell.remove(folder) end)

  it("with luarocks make, which leaves the checkout clean", function()
    check_tree(folder .. "/made")
    assert.are.equal("", run_in(checkout, "git status --porcelain"))
  end)

  it("from a binary rock", function()
    luarocks(folder, folder .. "/made", "pack tvm")
    luarocks(folder, folder .. "/binary", "install --deps-mode=none tvm-scm-1.linux-*.rock")
    check_tree(folder .. "/binary")
  end)

  for tree, file in pairs({ source = "tvm-scm-1.src.rock", fetched = "tvm-scm-1.rockspec" }) do
    it("from the " .. file .. " of make rock", function()
      local path = folder .. "/" .. tree
      luarocks(folder, path, "install --deps-mode=none checkout/build/packed/" .. file
        .. " CFLAGS=-O0")
      check_tree(path)
    end)
  end

  it("is refused for another version of Lua", function()
    if select(2, shell.try("command -v lua5.1")) ~= 0 then return pending("there is no lua5.1") end
    local refusal = "cd %s && ! luarocks --lua-version 5.1 --tree ../old make "
    assert.matches("lua >= 5.4", shell.run(refusal, checkout), 1, true)
    assert.matches("needs Lua 5.4", shell.run(refusal .. "--deps-mode=none", checkout), 1, true)
    assert.matches("needs Lua 5.4", shell.run("! lua5.1 rocks/bin/tvm"), 1, true)
  end)

  it("is not needed after make env, wherever the checkout is", function()
    local odd = folder .. "/it's a $checkout"
    shell.run("cp -a %s %s", checkout, odd)
    run_in(odd, "make BUILD=build/rock CFLAGS=-O0")
    local prologue = run_in(odd, "make -s env BUILD=build/rock")
    check_module(prologue, odd)
    check_command(prologue, "tvm")
  end)
end)
