-- Memory that runs out, disks that fill and processes that die. The scripts in hosted/ say what
-- must hold under each.

local Host = require("spec.support.hosts")
local fails = require("spec.support.fails")
local lfs = require("lfs")
local shell = require("spec.support.shell")

local OURS, LUAS = "native.so", "liblua"
local SHIPPED = { "table", "vm", "table_again", "vm_again", "weights", "program", "sequence",
  "sized", "kernel", "npy" }

local host

lazy_setup(function() host = Host.new():export():write_models() end)
lazy_teardown(function() host:remove() end)

local function count(script, how) return tonumber(host:run(script, how)) end

describe("when each allocation is refused in turn", function()
  for _, use in ipairs(SHIPPED) do
    it(("the runtime's, '%s' fails cleanly"):format(use), function()
      assert.is_true(count("starve", { use, OURS }) > 0)
    end)
    it(("Lua's, '%s' fails cleanly #heavy"):format(use), function()
      assert.is_true(count("starve", { use, LUAS }) > 0)
    end)
  end

  for _, use in ipairs({ "npz", "safetensors", "png", "jpg" }) do
    it(("saving and loading a .%s fails cleanly #heavy"):format(use), function()
      for _, library in ipairs({ OURS, LUAS, "libc.so" }) do
        assert.is_true(count("starve", { use, library }) > 0)
      end
    end)
  end
end)

describe("when a sample of a compile's allocations is refused", function()
  for suite, samples in pairs({ heavy = "5", stress = "100" }) do
    for _, use in ipairs({ "compile_kernel", "compile_model", "export" }) do
      for _, library in ipairs({ OURS, "compiler.so", LUAS, "libc.so" }) do
        it(("%s's, '%s' fails cleanly #%s"):format(library, use, suite), function()
          local takes_all = suite == "stress" and library == "libc.so" -- they are few
          assert.is_true(count("starve", { use, library, not takes_all and samples or nil }) > 0)
        end)
      end
    end
    it("in a process's first compile, the next one works #" .. suite, function()
      host:run("starve_first", { "compile_model", LUAS, tostring(4 * samples) })
      host:run("starve_first", { "compile_kernel", OURS, samples })
    end)
  end

  -- LLVM's texts are copied by strdup, and it does not check them.
  it("each of libc's in describing a target fails cleanly #heavy", function()
    assert.is_true(count("starve", { "target", "libc.so" }) > 0)
  end)

  for use in pairs(require("spec.reliability.hosted.models")) do
    it(("the import '%s' fails cleanly #stress"):format(use), function()
      for _, library in ipairs({ OURS, "compiler.so", LUAS, "libc.so" }) do
        assert.is_true(count("starve", { use, library, "20" }) > 0)
      end
    end)
  end

  it("one of LLVM's ends the process, as the manual says #heavy", function()
    local output, status = host:try("starve_once", { "compile_kernel", "libLLVM" })
    assert.are_not.equal(0, status)
    assert.matches("LLVM ERROR: out of memory", output)
  end)

  it("one of a reader's is not blamed on the file alone", function()
    local message = host:run("starve_once", { "compile_file", "libprotobuf-c" })
    assert.matches("ran out of memory", message)
  end)

  it("a library that was cut short as it loaded can be loaded again", function()
    assert.are.equal("false\t2.0\n", shell.run("lua5.4 -e %s", [[
      local operator = require("tvm.topi.operator")
      local define = operator.define
      function operator.define(name, ...)
        return name == "subtract" and error("interrupted!") or define(name, ...)
      end
      local has_loaded = pcall(require, "tvm.relay")
      operator.define = define
      print(has_loaded, (require("tvm").nd.array(3) - 1):item())]]))
  end)
end)

describe("under a limit on address space", function()
  it("a compile is an error, though LLVM would abort", function()
    assert.is_true(count("squeeze", { "compile_kernel", "8192" }) > 0)
  end)

  it("saving a PNG is an error, though stb would abort", function()
    assert.is_true(count("squeeze", { "png", "512" }) > 0)
  end)
end)

describe("a file stays one whole version", function()
  local function check(fault, prefix, files)
    for _, names in ipairs(files) do
      assert.is_true(count("writes", { prefix = prefix, fault, table.unpack(names) }) > 0)
    end
  end

  local FILES = { { "model.so", "model.weights" }, { "model.o", "model.h" }, { "tensor.npy" },
    { "tensor.npz" }, { "tensor.png" } }

  it("under a limit on its size", function() check("limited", "trap '' XFSZ;", FILES) end)

  it("if the process dies while writing it #heavy", function() check("killed", nil, FILES) end)

  it("if the process dies before a rename #heavy", function() check("renames", nil, FILES) end)

  it("if it is the user's own header", function()
    shell.write(host.sandbox:path("mine.h"), "/* mine */")
    local model = require("spec.reliability.hosted.uses").compile_model()
    fails("mine.h' exists and is not part of an export", model.export, model,
      host.sandbox:path("mine.o"))
    assert.are.equal("mine.h\n/* mine */",
      shell.run("cd %s && ls mine.* && cat mine.h", host.sandbox.folder))
  end)

  it("if its header cannot be replaced", function()
    local path = host.sandbox:path("kept.c")
    shell.write(path, "older")
    lfs.mkdir(host.sandbox:path("kept.h"))
    local model = require("spec.reliability.hosted.uses").compile_model()
    fails("kept.h': Is a directory", model.export, model, path)
    assert.are.equal("kept.c\nkept.h\nolder",
      shell.run("cd %s && ls -d kept.* && cat kept.c", host.sandbox.folder))
  end)

  it("on a full disk, which the error names #heavy", function()
    local IN_SMALL_DISK = "mkdir -p disk; unshare --map-root-user --mount sh -c "
      .. "'mount -t tmpfs -o size=3m none disk && cd disk && mkdir temporary && "
      .. [[TMPDIR=$PWD/temporary exec "$@"' sh]]
    if select(2, shell.try("cd %s; " .. IN_SMALL_DISK .. " true", host.sandbox.folder)) ~= 0 then
      return pending("no file system can be mounted here")
    end
    check("full", IN_SMALL_DISK, FILES)
  end)
end)

describe("something that is not installed", function()
  it("is named if it is the linker, and the export works once it is back", function()
    local folder, lua = host.sandbox:path("bin/"), shell.run("command -v lua5.4"):gsub("\n", "")
    local linker = shell.run("ls /usr/bin/lld-[0-9]* | sort -V | tail -1"):gsub("\n", "")
    local output = shell.run("cd %s && PATH=%s %s -e %s", host.sandbox.folder, folder, lua, ([[
      local tvm = require("tvm")
      local model = tvm.compile(tvm.relay.negative, { inputs = { { shape = {} } } })
      print(select(2, pcall(model.export, model, "late.so")), io.open("late.so") ~= nil)
      require("lfs").link(%q, "bin/lld", true)
      model:export("late.so")
      print(tvm.runtime.load("late.so")(tvm.nd.array(2)):item())]]):format(linker))
    assert.matches("install the package lld%-%d+\tfalse\n%-2.0\n$", output)
  end)

  it("is named if it is a library of the compiler's, and exports still run", function()
    local stub = host.sandbox:path("libraries/libzip.so.4")
    local needed = shell.run("ldd %s", package.searchpath("tvm.compiler", package.cpath))
    stub = stub:gsub("libzip.*", needed:match("libzip%S*"))
    shell.write(stub, "")
    local output = shell.run("cd %s && LD_LIBRARY_PATH=libraries lua5.4 -e %s",
      host.sandbox.folder, [[
      local tvm = require("tvm")
      print(select(2, pcall(tvm.compile, "sequence.onnx")))
      print(tvm.runtime.load("where.so")(tvm.nd.array({ 0, 1 })):item())
      os.remove(]] .. ("%q"):format(stub) .. [[)
      print(tvm.compile("sequence.onnx")(tvm.nd.zeros({ 1, 2 })).size)]])
    assert.matches("libzip.*\n1\n4\n$", output)
    assert.is_nil(lfs.attributes(stub))
  end)
end)

describe("the cache", function()
  local COMPILE = [[
    local tvm = require("tvm")
    print(tvm.compile("sequence.onnx")(tvm.nd.full({ 1, 2 }, 7)):get(1, 1))]]

  local function compile(prefix)
    assert.are.equal("7.0\n", shell.run("cd %s && export TVM_CACHE_MB=9 TVM_CACHE_DIR=cache && "
      .. (prefix or "") .. " lua5.4 -e %s", host.sandbox.folder, COMPILE))
  end

  local function entries() return shell.run("cd %s && find cache -type f", host.sandbox.folder) end

  before_each(function() shell.remove(host.sandbox:path("cache")) end)

  it("keeps nothing that it could not finish #heavy", function()
    -- A build for coverage could not write its counts either.
    compile("trap '' XFSZ; ulimit -f 2; GCOV_PREFIX=counts GCOV_ERROR_FILE=/dev/null")
    assert.are.equal("", entries())
  end)

  it("is not harmed by an entry that is cut short, or is no file #heavy", function()
    compile()
    local entry = host.sandbox:path(entries():match("^([^\n]*%.tvm)\n$"))
    for _, damage in ipairs({ "truncate -s 0", "truncate -s 300", "truncate -s -1",
      "rm %s; mkfifo", "rm %s; mkdir" }) do
      shell.run(damage .. " %s", entry, entry)
      compile()
    end
  end)

  it("works on a disk that is read-only #heavy", function()
    local READ_ONLY = "unshare --map-root-user --mount sh -c "
      .. [['mount -o bind,ro cache cache && exec "$@"' sh]]
    compile()
    if select(2, shell.try("cd %s; " .. READ_ONLY .. " true", host.sandbox.folder)) ~= 0 then
      return pending("no file system can be mounted here")
    end
    compile(READ_ONLY)
    shell.run("cd %s && find cache -type f -delete", host.sandbox.folder)
    compile(READ_ONLY)
    assert.are.equal("", entries())
  end)
end)
