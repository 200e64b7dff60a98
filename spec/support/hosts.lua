-- Running the scripts of spec/reliability/hosted/ in a program that embeds Lua and stages faults.

local Sandbox = require("spec.support.sandbox")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local shipping = require("spec.support.shipping")
local tvm = require("tvm")

local relay, te = tvm.relay, tvm.te

local ROOT = lfs.currentdir()

local Host = {}
Host.__index = Host

-- `flags` are the C compiler's, in place of the allocator that can starve a library.
function Host.new(flags)
  local sandbox = Sandbox.new()
  shell.run("cc -std=c11 -D_GNU_SOURCE -O1 -g -pthread spec/reliability/lua_host.c "
    .. (flags or "spec/reliability/starving.c") .. " $(pkg-config --cflags --libs lua5.4) -o %s",
    sandbox:path("host"))
  return setmetatable({ sandbox = sandbox }, Host)
end

function Host:remove() self.sandbox:remove() end

-- Runs a script in the folder, and gives its output and status. The script's own arguments are the
-- list in `how`, which may also have `states`, `stack` in kilobytes, and a `prefix` for the shell.
function Host:try(script, how)
  local command = 'cd %s && export LUA_PATH_5_4=%s";$LUA_PATH_5_4" TVM_CACHE_MB=0 TMPDIR=%s; '
    .. "ulimit -c 0; " .. (how.prefix or "") .. " %s %s %s %s" .. (" %s"):rep(#how)
  return shell.try(command, self.sandbox.folder, ROOT .. "/?.lua", self.sandbox:path("temporary/"),
    self.sandbox:path("host"),
    tostring(how.states or 1), tostring(how.stack or 8192),
    ("%s/spec/reliability/hosted/%s.lua"):format(ROOT, script), table.unpack(how))
end

function Host:run(script, how)
  local output, status = self:try(script, how)
  if status ~= 0 then error(("status %d from %s:\n%s"):format(status, script, output), 2) end
  return output
end

-- Counts down through a closure, a reference, data and recursion, and gives n * (n + 1) / 2.
local PROGRAM = [[
  type Chain { Link(int32, Chain), End }
  def @chain(%n: int32) -> Chain { if (%n == 0) { End } else { Link(%n, @chain(%n - 1)) } }
  def @visit(%f: fn(int32) -> int32, %chain: Chain) -> int32 {
    match (%chain) { Link(%n, %rest) => { let %seen = %f(%n); @visit(%f, %rest) }, End => 0 }
  }
  def @main(%n: int32) {
    let %total = ref(0);
    let %none = @visit(fn(%k: int32) { %total := !%total + %k; %k }, @chain(%n));
    !%total + %none
  }]]

local SEQUENCE = {
  inputs = { { "x", { "n", 2 } } },
  nodes = {
    { "SplitToSequence", { "x" }, "rows" },
    { "SequenceInsert", { "rows", "x" }, "more" },
    { "ConcatFromSequence", { "more" }, "y", { axis = 0 } },
  },
  outputs = { "y" },
}

-- Writes the modules and files that hosted/uses.lua loads.
function Host:export()
  local sandbox = self.sandbox
  local total = shipping.total({}, false)
  total:export(sandbox:path("table.so"))
  total:export(sandbox:path("apart.so"), { weights = sandbox:path("apart.weights") })
  shipping.total({}, true):export(sandbox:path("vm.so"))
  relay.build(relay.parse(PROGRAM)):export(sandbox:path("program.so"))
  sandbox:write_model("sequence.onnx", SEQUENCE)
  tvm.compile(sandbox:path("sequence.onnx")):export(sandbox:path("sequence.so"))
  tvm.compile(function(x) return relay.argwhere(x), relay.argwhere(1 - x) end,
    { inputs = { { name = "x", shape = { "n" } } } }):export(sandbox:path("where.so"))
  local A = te.placeholder({ te.var("n"), 4 })
  tvm.build({ A, te.compute(A.shape, function(i, j)
    return te.call_packed_as("float32", "spec.triple", A(i, j))
  end) }):export(sandbox:path("kernel.so"))
  return self
end

-- Writes the files that hosted/models.lua lists.
function Host:write_models()
  require("spec.support.tensorflow").unpack_fixtures(self.sandbox)
  for path, content in pairs(require("spec.support.other_formats")()) do
    self.sandbox:write(path, content)
  end
  shell.run("cp -r spec/frontend/pytorch/fixtures/layers.* %s", self.sandbox.folder)
  return self
end

return Host
