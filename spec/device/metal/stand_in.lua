-- A host for Metal source, made from `tvm.launches` as docs/metal.md says. Clang compiles the
-- source as C++14 against the stand-in for Metal's library, and the CPU runs it.

local files = require("tvm.runtime.files")
local plan_results = require("spec.support.plan_results")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local SOURCES = require("lfs").currentdir() .. "/spec/device"
local COMPILE = "CCACHE_DISABLE=1 clang++ -std=c++14 -Werror -Wdouble-promotion "
  .. "-Wno-unknown-attributes -ffp-contract=off -fsanitize=signed-integer-overflow,shift-exponent,"
  .. "array-bounds -fsanitize-trap=all -nostdlib++ "
local FENCE, FAILURE_BYTES = ("\165"):rep(64), 24
local POSITIONS = { threadgroup_position_in_grid = "ctaid", thread_position_in_threadgroup = "tid" }

local stand_in = {}

local folder, program_count

local function work_folder()
  if not folder then
    local function remove(self) shell.remove(self.path) end
    folder, program_count = setmetatable({ path = shell.new_folder() }, { __gc = remove }), 0
    shell.run("cd %s && cc -O1 -c %s/metal/host.c %s/ptx/blocks.c", folder.path, SOURCES, SOURCES)
  end
  return folder.path
end

-- What Metal passes for a parameter, by its attribute.
local function argument(parameter)
  local type, mark, number = parameter:match("^%s*(.-)([*&])[%w_]+ %[%[buffer%((%d+)%)%]%]$")
  if type then
    return ("%s(%s *)own->parameters[%d]"):format(mark == "&" and "*" or "", type, number)
  end
  local field = assert(POSITIONS[parameter:match("^%s*uint3 [%w_]+ %[%[([%w_]+)%]%]$")], parameter)
  return (("uint3{own->$[0], own->$[1], own->$[2]}"):gsub("%$", field))
end

-- Gives the program, and for each entry its number, its bindings and its most threads.
local function compile(source)
  local entries, callers = {}, {}
  local pattern = "%[%[max_total_threads_per_threadgroup(%b())%]%]\nkernel void ([%w_]+)(%b())"
  for threads, name, parameters in source:gmatch(pattern) do
    local arguments = {}
    for parameter in parameters:sub(2, -2):gmatch("[^,]+") do
      arguments[#arguments + 1] = argument(parameter)
    end
    entries[name] =
      { number = #callers, bindings = #arguments - 2, threads = load("return " .. threads)() }
    callers[#callers + 1] = ("[](const Thread *own) { stand_in::running = own; %s(%s); },\n")
      :format(name, table.concat(arguments, ", "))
  end
  local place = work_folder()
  program_count = program_count + 1
  local program = ("%s/%d"):format(place, program_count)
  -- Blocks run one at a time, so they can all use one copy of a threadgroup array.
  shell.write(program .. ".cpp", source:gsub("\n    threadgroup ", "\n    static threadgroup ")
    .. 'extern "C" void (*const metal_kernels[])(const Thread *) = {\n'
    .. table.concat(callers) .. "};\n")
  shell.run("cd %s && " .. COMPILE .. "-I%s/metal %s.cpp host.o blocks.o -lm -o %s", place, SOURCES,
    program, program)
  return { path = program, entries = entries }
end

local Memory = {}
Memory.__index = Memory

-- Gives the offset of a new buffer. What it does not start with is NaNs.
function Memory:add(contents, bytes)
  local offset, padding = self.size, ("\255"):rep(-(-bytes // 16) * 16 - #contents)
  self[#self + 1] = contents .. padding .. FENCE
  self.size = offset + #self[#self]
  self.ends[#self] = self.size
  return offset
end

local function job_of(plan, launch, entry, memory, offsets, failures)
  local bindings = { memory:add(launch.scalars, #launch.scalars) }
  local is_bound, copies = {}, {}
  for _, position in ipairs(launch.buffers) do
    assert(not is_bound[position], "Metal's buffers may not overlap")
    bindings[#bindings + 1], is_bound[position] = offsets[position], true
  end
  for position, copy in ipairs(launch.copies) do
    copies[position] =
      ("i8i8i8"):pack(offsets[copy.to], offsets[copy.from], plan.buffers[copy.from].bytes)
  end
  if #launch.checks > 0 then
    bindings[#bindings + 1] = memory:add(("\0"):rep(FAILURE_BYTES), FAILURE_BYTES)
    failures[#failures + 1] = { offset = bindings[#bindings], checks = launch.checks }
  end
  local x, y, z = table.unpack(launch.threads)
  assert(entry.bindings == #bindings and entry.threads == x * y * z, launch.entry)
  return ("i8"):pack(#copies) .. table.concat(copies)
    .. ("i8"):rep(4):pack(entry.number, x, y, z) .. ("i8i8i8"):pack(table.unpack(launch.blocks))
    .. ("i8"):rep(1 + #bindings):pack(#bindings, table.unpack(bindings))
end

local function check_memory(bytes, memory, failures)
  for _, last in ipairs(memory.ends) do
    assert(bytes:sub(last - #FENCE + 1, last) == FENCE, "a kernel wrote past a buffer")
  end
  for _, failure in ipairs(failures) do
    local check, _, index, extent = ("i4i4i8i8"):unpack(bytes, failure.offset + 1)
    if check > 0 then
      error(("%s: %d is not below %d"):format(failure.checks[check], index, extent))
    end
  end
end

---A function that is called as the kernel or model would be.
function stand_in.runnable(compiled)
  local program
  return function(...)
    local args, plan = table.pack(...), tvm.launches(compiled, ...)
    program = program or compile(plan.sources[1])
    local memory, offsets = setmetatable({ size = 0, ends = {} }, Memory), {}
    for position, buffer in ipairs(plan.buffers) do
      local given = args[buffer.argument]
      local contents = given and given:tobytes() or buffer.contents or ""
      offsets[position] = memory:add(contents, buffer.bytes)
    end
    local job, failures = {}, {}
    for position, launch in ipairs(plan.launches) do
      job[position] = job_of(plan, launch, program.entries[launch.entry], memory, offsets, failures)
    end
    shell.write(program.path .. ".memory", table.concat(memory))
    shell.write(program.path .. ".job", table.concat(job))
    shell.run("%s %s.memory %s.job", program.path, program.path, program.path)
    local bytes = files.read(program.path .. ".memory")
    check_memory(bytes, memory, failures)
    return plan_results(plan, args, function(position) return bytes:sub(offsets[position] + 1) end)
  end
end

return stand_in
