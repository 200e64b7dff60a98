-- The node cases of a release of the `onnx` package: making them, and running `tvm check` on them.

local files = require("tvm.runtime.files")
local json = require("dkjson")
local python_cache = require("spec.support.python_cache")
local onnx = require("tvm.frontend.onnx")
local shell = require("spec.support.shell")

local nodes = { VERSION = "1.24.0" }

local CASES_PER_PROCESS = 60
local CPU_SECONDS_PER_PROCESS = "120"

---The folder of the cases. The first call on a machine installs the package to write them.
---@return string? folder
---@return string? failure
function nodes.fetch()
  return python_cache(("onnx-%s-cases"):format(nodes.VERSION), "spec/support/onnx_nodes.py",
    "onnx==" .. nodes.VERSION)
end

---The suite's runner allows bfloat16 results two units in the last place.
local function least_rtol(path)
  for _, output in ipairs(onnx.describe(path).outputs) do
    if output.dtype ~= "bfloat16" then return 0 end
  end
  return 2 ^ -6
end

---A line of arguments for each process: the suite's tolerance, and cases that have it.
local function batches(root, names, target)
  local lines, open = {}, {}
  for _, name in ipairs(names) do
    local tolerance = json.decode(files.read(("%s/%s/data.json"):format(root, name)))
    local rtol = math.max(tolerance.rtol, least_rtol(("%s/%s/model.onnx"):format(root, name)))
    local flags = ("--rtol %g --atol %g --target %s"):format(rtol, tolerance.atol, target)
    if not open[flags] or #open[flags] > CASES_PER_PROCESS then
      open[flags] = { flags }
      lines[#lines + 1] = open[flags]
    end
    table.insert(open[flags], name)
  end
  for position, words in ipairs(lines) do lines[position] = table.concat(words, " ") .. "\n" end
  return table.concat(lines)
end

---Check the named cases, on all cores.
---@param target? string One word.
---@param environment? string Assignments, each followed by a space.
---@return table<string, true|string> verdicts True, or why not. A crash or a hang leaves some out.
---@return string output
function nodes.check(root, names, target, environment)
  local list, verdicts = os.tmpname(), {}
  shell.write(list, batches(root, names, target or "llvm"))
  local output = shell.try('cd %s && ulimit -t %s && TVM_NUM_THREADS=1 ' .. (environment or "")
    .. 'xargs -r -L 1 -P "${JOBS:-$(nproc)}" sh -c \'tvm check "$@" || true\' check <%s',
    root, CPU_SECONDS_PER_PROCESS, list)
  os.remove(list)
  for line in output:gmatch("[^\n]+") do
    local verdict, name, rest = line:match("^(%u+) ([^ :]+):? (.*)")
    if name then verdicts[name] = verdict == "PASS" or rest end
  end
  return verdicts, output
end

return nodes
