local Sandbox = require("spec.support.sandbox")
local exports = require("spec.hosts.exports")
local files = require("tvm.runtime.files")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")

describe("the Java package #heavy", function()
  if not shipping.has("javac") then return pending("needs a JDK") end
  local sandbox

  -- -Xcheck:jni prints its warnings, so whoever compares the output sees them. The locale has only
  -- ASCII.
  local function java(class)
    return shell.run("cd %s && LD_PRELOAD= LC_ALL=C timeout 300 java -Xcheck:jni "
      .. "--enable-native-access=ALL-UNNAMED "
      .. "-XX:TieredStopAtLevel=1 -Djava.library.path=java -cp java/tvm.jar:. %s",
      sandbox.folder, class)
  end

  lazy_setup(function()
    sandbox = Sandbox.new()
    exports.all(sandbox)
    assert.are.equal("", shell.run("make -s java V=1 BUILD=%s CFLAGS=-O1", sandbox.folder))
    sandbox:write("Main.java", manual.example("docs/java.md", "java"))
    sandbox:write("Checks.java", files.read("spec/hosts/Checks.java"))
    shell.run("cd %s && javac -encoding UTF-8 -cp java/tvm.jar Main.java Checks.java",
      sandbox.folder)
  end)

  lazy_teardown(function() sandbox:remove() end)

  it("runs as the manual writes it", function()
    assert.are.equal("That is a 7.\n", java("Main"))
  end)

  it("passes its checks, with no complaint from the JVM", function()
    local count = select(2, files.read("spec/hosts/Checks.java"):gsub("public static void", "")) - 1
    assert.are.equal(count .. " passed\n", java("Checks"))
  end)
end)
