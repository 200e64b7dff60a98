-- There is no NDK among the packages, so the recipe is built with glibc's cross compiler.

local Sandbox = require("spec.support.sandbox")
local devices = require("spec.support.devices")
local exports = require("spec.hosts.exports")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local module_bytes = require("spec.support.module_bytes")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local te = tvm.te

local PAGE_SIZE = 16384

local APP = [[
cmake_minimum_required(VERSION 3.18)
project(app C)
add_subdirectory("${CHECKOUT}/rocks/java" tvm)
add_executable(read_digits "${CHECKOUT}/spec/hosts/read_digits.c")
target_link_libraries(read_digits tvm_runtime)
]]

describe("for Android #heavy,", function()
  local sandbox

  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function assert_fits_large_pages(path)
    local count = 0
    for alignment in shell.run("readelf -lW %s", path):gmatch("LOAD [^\n]* (0x%x+)\n") do
      assert.are.equal(0, tonumber(alignment) % PAGE_SIZE)
      count = count + 1
    end
    assert.is_true(count > 0)
  end

  -- The library that the runtime will hand to the system's linker.
  local function kernels_of(compiled, target)
    compiled:export(sandbox:path("it.so"), { target = target })
    sandbox:write("kernels.so", module_bytes.bare(files.read(sandbox:path("it.so")))
      :match("\x7fELF.*"))
    return sandbox:path("kernels.so")
  end

  for _, target in ipairs({ "android", "llvm -mtriple=x86_64-linux-android21 -mcpu=x86-64-v2" }) do
    it("kernels name the libraries that they call, and fit pages of 16 KB: " .. target, function()
      local A = te.placeholder({ te.var("n") }, { dtype = "float64" })
      for name, needed in pairs({ memcmp = "libc.so", cbrt = "libm.so libc.so" }) do
        local B = te.compute(A.shape, function(i) return te.call_extern("float64", name, A(i)) end)
        local path = kernels_of(tvm.build({ A, B }, { target = target }), target)
        local names = {}
        for library in shell.run("readelf -d %s", path):gmatch("%(NEEDED%)[^\n]*%[(.-)%]") do
          names[#names + 1] = library
        end
        assert.are.equal(needed, table.concat(names, " "))
        assert_fits_large_pages(path)
      end
    end)
  end

  it("the recipe builds, and its runtime reads digits under an emulator", function()
    local missing =
      devices.missing_command("cmake", "javac", "aarch64-linux-gnu-gcc", "qemu-aarch64")
    if missing then return pending(missing .. " is not installed") end
    exports.digits(sandbox, "android")
    sandbox:write("CMakeLists.txt", APP)
    local output = shell.run([[
      set -e; folder=%s; checkout=%s; cd "$folder"
      jdk=$(dirname "$(realpath "$(command -v javac)")")/..
      flags="-Werror -D__ANDROID__ -I'$checkout/spec/hosts/bionic'"
      cmake -B build -DCHECKOUT="$checkout" -DCMAKE_SYSTEM_NAME=Linux \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
        -DCMAKE_C_FLAGS="$flags -I'$jdk/include' -I'$jdk/include/linux'" >log
      cmake --build build -j 2 >log
      ln -s "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)" libc.so
      ln -s "$(aarch64-linux-gnu-gcc -print-file-name=libm.so.6)" libm.so
      timeout 300 qemu-aarch64 -L /usr/aarch64-linux-gnu -E LD_LIBRARY_PATH=. build/read_digits]],
      sandbox.folder, lfs.currentdir())
    local expected, at = files.read(sandbox:path("probabilities.f32")), 1
    for number in output:gmatch("%S+") do
      assert.near(("<f"):unpack(expected, at), tonumber(number), 1e-5)
      at = at + 4
    end
    assert.are.equal(#expected + 1, at)

    local library = sandbox:path("build/tvm/libtvm_java.so")
    assert_fits_large_pages(library)
    local symbols = shell.run("readelf --dyn-syms -W %s", library)
    for name in files.read("rocks/java/src/tvm/runtime/Native.java"):gmatch("native %S+ (%w+)") do
      assert.matches("Java_tvm_runtime_Native_" .. name .. "\n", symbols)
    end
    assert.not_matches("memfd_create", symbols)
  end)
end)
