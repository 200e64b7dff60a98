local Sandbox = require("spec.support.sandbox")
local exports = require("spec.hosts.exports")
local files = require("tvm.runtime.files")
local lfs = require("lfs")
local manual = require("spec.support.manual")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")

local C_TYPES = { i32 = "int32_t", i64 = "int64_t", u8 = "uint8_t", u16 = "uint16_t",
  u32 = "uint32_t", u64 = "uint64_t", usize = "size_t", f64 = "double", c_char = "char",
  c_void = "void", [""] = "void" }
local C_CONSTANTS = { K_DL_CPU = "kDLCPU", K_DL_INT = "kDLInt", K_DL_UINT = "kDLUInt",
  K_DL_FLOAT = "kDLFloat", K_DL_BFLOAT = "kDLBfloat" }

local function c_type(rust)
  local element, count = rust:match("^%[(.*); (.*)%]$")
  if element then return ("__typeof__(%s[%s])"):format(c_type(element), count) end
  local access, target = rust:match("^%*(%a+) (.*)")
  if access then return c_type(target) .. (access == "const" and " const *" or " *") end
  local first, second = rust:match('^Option<unsafe extern "C" fn%((.*), (.*)%)>$')
  if first then return ("__typeof__(void (*)(%s, %s))"):format(c_type(first), c_type(second)) end
  return C_TYPES[rust] or rust
end

-- C that compiles only if each declaration of the Rust agrees with the headers. A struct that is
-- repr(C) has the layout of the same fields in C.
local function as_c(rust)
  local lines, count = { "#include <tvm/binding.h>" }, 0
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  local function require_that(format, ...) add('_Static_assert(%s, "");', format:format(...)) end
  for name, value in rust:gmatch("pub const ([%w_]+): %w+ = (%d+);") do
    require_that("%s == %s", C_CONSTANTS[name] or name, value)
    count = count + 1
  end
  for name, body in rust:gmatch("#%[repr%(C%)%]\n[^{;]*pub struct (%w+) (%b{})") do
    local fields = body:gsub("r#", "")
    add("struct Rust%s %s;", name, fields:gsub("pub ([%w_]+): ([^\n]*),", function(field, type)
      return c_type(type) .. " " .. field .. ";"
    end))
    require_that("sizeof(struct Rust%s) == sizeof(%s)", name, name)
    for field, type in fields:gmatch("pub ([%w_]+): ([^\n]*),") do
      require_that("offsetof(struct Rust%s, %s) == offsetof(%s, %s)", name, field, name, field)
      require_that("__builtin_types_compatible_p(%s, __typeof__(((%s *)0)->%s))", c_type(type),
        name, field)
      count = count + 1
    end
    count = count + 1
  end
  for name, parameters, result in rust:gmatch("pub fn ([%w_]+)(%b())%s*%-?>?%s*([^;]*);") do
    local types = {}
    for type in parameters:gmatch(": ([^,)\n]+)") do types[#types + 1] = c_type(type) end
    require_that("__builtin_types_compatible_p(%s(%s), __typeof__(%s))", c_type(result),
      types[1] and table.concat(types, ", ") or "void", name)
    count = count + 1
  end
  local opaque_count = select(2, rust:gsub("pub struct %w+%(%[u8; 0%]%);", ""))
  assert.are.equal(select(2, rust:gsub("pub ", "")), count + opaque_count)
  return table.concat(lines, "\n")
end

describe("the Rust crate", function()
  it("declares what the headers do", function()
    local sandbox, rust = Sandbox.new(), files.read("rocks/rust/src/ffi.rs")
    finally(function() sandbox:remove() end)
    local function compile(text)
      sandbox:write("check.c", as_c(text))
      return shell.try("cc -std=c11 -fsyntax-only -Icsrc/include %s", sandbox:path("check.c"))
    end
    assert.are.same({ "", 0 }, { compile(rust) })
    for right, wrong in pairs({ ["rank: i32"] = "rank: i64", ["seed: u64"] = "seed: u32",
      ["    pub is_written: bool,\n"] = "    pub is_written: bool,\n    pub more: i64,\n" }) do
      assert.are_not.equal(0, select(2, compile((rust:gsub(right, wrong)))))
    end
  end)

  describe("#heavy", function()
    if not shipping.has("cargo") then return pending("needs cargo") end
    local sandbox

    local function cargo(arguments)
      return shell.run("cd %s && LD_PRELOAD= TVM_EXPORTS=$PWD CARGO_TARGET_DIR=%s CFLAGS=-O1 "
        .. "timeout 600 cargo --offline --quiet " .. arguments, sandbox.folder,
        sandbox:path("a target"))
    end

    lazy_setup(function()
      sandbox = Sandbox.new()
      exports.all(sandbox)
      local dependencies = manual.example("docs/rust.md", "toml")
        :gsub("%.%./tvm", { ["../tvm"] = lfs.currentdir() })
      sandbox:write("Cargo.toml",
        '[package]\nname = "user"\nversion = "0.0.0"\nedition = "2021"\n' .. dependencies)
      sandbox:write("src/main.rs", manual.example("docs/rust.md", "rust"))
      sandbox:write("tests/checks.rs", files.read("spec/hosts/checks.rs"))
    end)

    lazy_teardown(function() sandbox:remove() end)

    it("builds the runtime, and runs as the manual writes it", function()
      assert.are.equal("That is a 7.\n", cargo("run"))
    end)

    it("passes its checks", function()
      local count = select(2, files.read("spec/hosts/checks.rs"):gsub("#%[test%]", ""))
      assert.matches(("ok. %d passed"):format(count), cargo("test --test checks"))
    end)

    it("passes the tests of its documentation", function()
      assert.matches("ok. [12] passed", cargo("test --doc -p tvm-runtime"))
    end)
  end)
end)
