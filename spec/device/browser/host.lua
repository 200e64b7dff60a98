-- Runs code for WebGPU in Chromium, through examples/webgpu. A browser is slow to start, so each
-- case is a coroutine that waits in its call, and one browser makes the calls of them all.

local Sandbox = require("spec.support.sandbox")
local dkjson = require("dkjson")
local pack = require("examples.webgpu.pack")
local plan_results = require("spec.support.plan_results")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local host = {}

local function to_hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function from_hex(text)
  return (text:gsub("..", function(hex) return string.char(tonumber(hex, 16)) end))
end

---Gives the `outputs`, or a `failure`. Tensors come and go in hexadecimal.
function host.call(plan, tensors) return coroutine.yield({ plan = plan, tensors = tensors }) end

---A function that a case calls as it would the kernel or model.
function host.runnable(compiled)
  return function(...)
    local args, plan, tensors = table.pack(...), tvm.launches(compiled, ...), {}
    for position, buffer in ipairs(plan.buffers) do
      tensors[position] = args[buffer.argument] and to_hex(args[buffer.argument]:tobytes())
    end
    local result = host.call(plan, tensors)
    if result.failure then error(result.failure) end
    return plan_results(plan, args, function() return from_hex(table.remove(result.outputs, 1)) end)
  end
end

local function make_calls(waiting)
  local sandbox, calls = Sandbox.new(), {}
  local _ <close> = setmetatable({}, { __close = function() sandbox:remove() end })
  for position, case in ipairs(waiting) do
    calls[position] = { name = tostring(position), tensors = case.call.tensors }
    pack(case.call.plan, sandbox:path(calls[position].name))
  end
  sandbox:write("calls.json", dkjson.encode(calls))
  shell.run("cp spec/device/browser/index.html examples/webgpu/launch.mjs %s", sandbox.folder)
  return dkjson.decode(
    shell.run("timeout 600 node spec/support/read_in_chromium.mjs %s", sandbox.folder))
end

---Runs each function of `cases`, and gives by the same names true or its error.
function host.verdicts(cases)
  local verdicts, waiting = {}, {}
  local function resume(name, thread, result)
    local succeeds, call = coroutine.resume(thread, result)
    if coroutine.status(thread) == "dead" then
      verdicts[name] = succeeds or call
    else
      waiting[#waiting + 1] = { name = name, thread = thread, call = call }
    end
  end
  for name, case in pairs(cases) do resume(name, coroutine.create(case)) end
  while #waiting > 0 do
    local round = waiting
    waiting = {}
    for position, result in ipairs(make_calls(round)) do
      resume(round[position].name, round[position].thread, result)
    end
  end
  return verdicts
end

return host
