-- Builds the bundle that checks and times a GPU: for each case, a module for each candidate
-- schedule, the layout of its weights, and what the CPU's target computes.

local argparse = require("argparse")
local cases = require("bench.gpu.cases")
local dkjson = require("dkjson")
local files = require("tvm.runtime.files")
local knobs = require("tvm.schedule.knobs")
local lfs = require("lfs")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local MOST_BYTES = 60e6
local USUAL_TOLERANCE = 1e-4
local COPIED_BYTES = { large = 1 << 30, small = 4 << 20 }

local parser = argparse("bench/gpu/bundle", "Build the bundle that checks and times a GPU.")
parser:option("--target", "A GPU target.", "cuda -arch=sm_80 -max_shared_memory_per_block=101376")
parser:flag("--small", "Small sizes, for a driver that computes on the CPU.")
parser:option("--only", "Only the cases whose names hold this.", "")
parser:option("--candidates", "The most schedules of one case.", nil, math.tointeger)
parser:option("--build", "The folder to write in.", "build")
local settings = parser:parse()

local root = settings.build .. "/gpu-bundle"
local measure = root .. "/measure"

local function build_program()
  local runtime = "build/runtime-none"
  shell.run("rm -rf %s && mkdir -p %s && make -s runtime LUA=none", root, root)
  shell.run("${CC:-cc} -O2 -s -Icsrc/include bench/gpu/measure.c bench/gpu/seeded.c -L%s "
    .. "-ltvm_device -ltvm_runtime -pthread -ldl -lm -o %s", runtime, measure)
  shell.run("cp bench/gpu/run bench/gpu/report.awk bench/gpu/peers.py %s", root)
end

---Each trace of the case gets the same tensors, which `listed` describes.
local function seeded_weights(listed)
  local tensors, start = {}, 0
  return function()
    local position = 0
    return function(shape, terms)
      position = position + 1
      if not tensors[position] then
        local count, exponent = 1, math.floor(0.25 - math.log(terms, 2) / 2)
        for _, extent in ipairs(shape) do count = count * extent end
        local bytes = shell.run(("%%s numbers %d %d %d"):format(start, count, exponent), measure)
        tensors[position] = tvm.nd.frombytes(bytes, shape)
        listed[position] = { shape = shape, start = start, exponent = exponent }
        start = start + count
      end
      return tvm.relay.const(tensors[position])
    end
  end
end

---Each knob's likeliest alternative alone, then each one's next; and then seeded mixtures.
local function choose_candidates(alternatives, most)
  local names, candidates, is_known = {}, {}, { default = true }
  for name in pairs(alternatives) do names[#names + 1] = name end
  table.sort(names)
  local function add(choices)
    local words = {}
    for _, name in ipairs(names) do
      if choices[name] ~= nil then words[#words + 1] = ("%s=%s"):format(name, choices[name]) end
    end
    local label = #words > 0 and table.concat(words, ","):gsub("[^%w=,._]", "_") or "default"
    if is_known[label] or #candidates + 1 >= most then return end
    candidates[#candidates + 1], is_known[label] = { label = label, choices = choices }, true
  end
  for rank = 2, most do
    for _, name in ipairs(names) do add({ [name] = alternatives[name][rank] }) end
  end
  math.randomseed(1)
  for _ = 1, 4 * most do
    local choices = {}
    for _, name in ipairs(names) do
      choices[name] = alternatives[name][math.random(#alternatives[name])]
    end
    add(choices)
  end
  return candidates
end

---Call `action` with the same choices for every kernel, and give the knobs that it met.
local function with_choices(choices, action)
  local alternatives = {}
  local function observe(site)
    for _, knob in ipairs(site.knobs) do
      local known = alternatives[knob.name]
      if not known or #knob.alternatives > #known then
        alternatives[knob.name] = knob.alternatives
      end
    end
  end
  local everywhere = setmetatable({}, { __index = function() return choices end })
  knobs.under({ choices = everywhere, observe = observe }, action)
  return alternatives
end

---@param case bench.GpuCase
local function add_case(case)
  local folder, listed = root .. "/cases/" .. case.name, {}
  local new_weights, scratch = seeded_weights(listed), root .. "/scratch"
  local function compile(target)
    return tvm.compile(function(...) return case.build(new_weights(), case.sizes, ...) end,
      { inputs = case.inputs, target = target })
  end
  shell.run("mkdir -p %s %s", folder, scratch)
  compile("llvm"):export(scratch .. "/cpu.so")
  shell.run("%s expect %s > %s", measure, scratch .. "/cpu.so", folder .. "/expected")

  -- Candidates whose weights are packed alike share a layout, which is named by its checksum.
  local lines = {}
  local function add_candidate(label, choices)
    local module, weights = ("%d.so"):format(#lines + 1), scratch .. "/weights"
    local alternatives = with_choices(choices, function()
      compile(settings.target):export(folder .. "/" .. module, { weights = weights })
    end)
    local layout = shell.run("cksum < %s", weights):match("%d+") .. ".layout"
    if not lfs.attributes(folder .. "/" .. layout) then
      shell.run("%s layout < %s > %s", measure, weights, folder .. "/" .. layout)
    end
    lines[#lines + 1] = ("%s %s %s\n"):format(module, layout, label)
    return alternatives
  end
  local most = math.min(case.candidates, settings.candidates or math.huge)
  for _, candidate in ipairs(choose_candidates(add_candidate("default", {}), most)) do
    add_candidate(candidate.label, candidate.choices)
  end
  files.write(folder .. "/candidates", table.concat(lines))
  files.write(folder .. "/case.json",
    dkjson.encode({ inputs = case.inputs, sizes = case.sizes, weights = listed }) --[[@as string]])
  shell.remove(scratch)
  print(("%s: %d schedules"):format(case.name, #lines))
  return ("case %s %g %d\n"):format(case.name, case.tolerance or USUAL_TOLERANCE, case.bytes or 0)
end

local kind = settings.target:match("^%a+")
if not require("tvm.gpu_target").is_kind(kind) then parser:error("the target must be a GPU's") end
build_program()
local copied = COPIED_BYTES[settings.small and "small" or "large"]
local contents = { ("device %s %d\n"):format(kind, copied) }
for _, case in ipairs(cases(settings.small)) do
  if case.name:find(settings.only, 1, true) then contents[#contents + 1] = add_case(case) end
end
if #contents == 1 then parser:error("no case has that name") end
files.write(root .. "/contents", table.concat(contents))
shell.run("tar czf %s -C %s gpu-bundle", root .. ".tar.gz", settings.build)
local unpacked = tonumber(shell.run("du -sb %s", root):match("%d+"))
print(("%s.tar.gz: %.1f MB, and %.1f MB unpacked"):format(root,
  lfs.attributes(root .. ".tar.gz", "size") / 1e6, unpacked / 1e6))
if unpacked > MOST_BYTES then error("the bundle is too large; ask for fewer --candidates", 0) end
