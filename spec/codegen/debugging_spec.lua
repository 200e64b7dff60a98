-- gdb and perf, on processes that these specs start.

local shell = require("spec.support.shell")

-- Arguments: the target, and what to do with a kernel called "spin".
local PROGRAM = [[
local tvm = require("tvm")
local nd, te, tir = tvm.nd, tvm.te, tvm.tir
local target, action = ...
local A = te.placeholder({ 64 }, { name = "A" })
local k = te.reduce_axis({ 0, 1 << 20 }, { name = "k" })
local B = te.compute({ 64 }, function(i)
  if action == "call" then return A(i) + tir.call_extern("int32", "getppid") end
  return te.sum(A(k % 64) * A(i), { axis = k })
end, { name = "B" })
local function run()
  local options = { target = target, name = "spin", threads = 1 }
  local kernel = tvm.build(te.create_schedule(B), { A, B }, options)
  local start = os.clock()
  repeat kernel(nd.zeros({ 64 }), nd.empty({ 64 })) until action ~= "work" or os.clock() > start + 1
end
run()
collectgarbage()
collectgarbage()
print("process " .. io.open("/proc/self/stat"):read("n"))
os.date()
]]

local BODY = "tvm_kernel_spin_B_0_body"

local function is_installed(program) return select(2, shell.try("command -v %s", program)) == 0 end

local function map_of(output) return "/tmp/perf-" .. output:match("process (%d+)") .. ".map" end

describe("a kernel", function()
  local folder, program
  before_each(function()
    folder = shell.new_folder()
    program = folder .. "/program.lua"
    shell.write(program, PROGRAM)
  end)
  after_each(function() shell.remove(folder) end)

  it("leaves no file unless that is asked for", function()
    local output = shell.run("TMPDIR=%s lua5.4 %s llvm call", folder, program)
    assert.is_nil((io.open(map_of(output))))
    assert.are.equal("program.lua\n", shell.run("ls -A %s", folder))
  end)

  it("is listed for perf, and printed for line tables, when that is asked for", function()
    local output =
      shell.run("TMPDIR=%s TVM_PERF=1 TVM_LINE_TABLES=1 lua5.4 %s llvm call", folder, program)
    finally(function() os.remove(map_of(output)) end)
    assert.matches("%x+ %x+ " .. BODY .. "\n", shell.run("cat %s", map_of(output)))
    assert.matches("^function spin_B%(", shell.run("cat %s/tvm-*/tvm_kernel_spin_B_0.tir", folder))
  end)

  -- Stops inside the kernel's call of getppid, and again once the kernel is freed.
  local function under_gdb(target, line_tables)
    shell.write(folder .. "/commands", [[
      set breakpoint pending on
      tbreak getppid
      run
      backtrace
      up
      tbreak strftime
      continue
      echo afterwards\n
      info functions ^tvm_kernel_spin
    ]])
    return shell.run("TMPDIR=%s TVM_LINE_TABLES=%s gdb -nx -batch -iex 'set debuginfod enabled off'"
      .. " -x %s --args lua5.4 %s %s call", folder, line_tables, folder .. "/commands",
      program, target)
  end

  for _, target in ipairs({ "llvm", "c" }) do
    it(("of %s is in gdb's backtrace until it is freed #heavy"):format(target), function()
      if not is_installed("gdb") then return pending("gdb is not installed") end
      local during, afterwards = under_gdb(target, "0"):match("^(.*)afterwards(.*)$")
      assert.matches("#1 [^\n]* in tvm_kernel_spin_B_0.* in lua_pcallk ", during)
      assert.not_matches("tvm_kernel_spin_B", afterwards)
    end)

    it(("of %s shows gdb the line that runs #heavy"):format(target), function()
      if not is_installed("gdb") then return pending("gdb is not installed") end
      assert.matches("#1 [^\n]* at [^\n]*:%d+\n%d+\t[^\n]*getppid", under_gdb(target, "1"))
    end)

    it(("of %s is named in perf's report #heavy"):format(target), function()
      local record = "perf record --no-buildid-cache -e cpu-clock:u -o %s "
      local data = folder .. "/perf.data"
      if select(2, shell.try(record .. "true", data)) ~= 0 then
        return pending("perf is not installed, or may not sample here")
      end
      local output = shell.run("TMPDIR=%s TVM_PERF=1 " .. record .. "lua5.4 %s %s work",
        folder, data, program, target)
      finally(function() os.remove(map_of(output)) end)
      local report = shell.run("perf report --stdio --sort symbol -i %s", data)
      assert.matches("tvm_kernel_spin_B_0", report:match("\n *[%d.]+%%[^\n]*"))
    end)
  end
end)
