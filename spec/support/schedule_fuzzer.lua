-- One case of the schedule fuzzer: a random pipeline must give the same under any schedule.

local gpu_loops = require("spec.support.gpu_loops")
local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local random_compute = require("spec.support.random_compute")
local random_schedule = require("spec.support.random_schedule")
local te = require("tvm.te")
local tvm = require("tvm")

local fuzzer = {}

local INTENDED_REFUSALS = {
  "it is not a te.compute",
  "it was inlined",
  "it is an output, which must be stored whole",
  "would then hold two reductions",
  "may read this reduction out of range",
  "a shifted tail would",
  "is a reduce axis; fuse two of a kind",
  "is already vectorized",
  "update one value, so they cannot run at once",
  "is also read outside the loop",
  "accumulate_at cannot keep",
  "cannot be computed inside the",
  "needs it stored whole",
  "outside the loop of the scan",
  "is a spatial loop; choose a reduce loop",
  "is already scheduled; cache it first",
  "is already marked",
  "is not directly inside",
  "inwards do not match",
  "the element's indices cannot read a tensor",
  "prefetches it, so it must be stored whole",
  "is not stored whole; prefetch",
  "whose iterations cannot share storage",
  "only serial and unrolled loops can be inside a vectorized one",
  -- On a GPU:
  "is already bound to",
  "split it, and mark each part",
  "only the threads of one block can do together",
  "but each keeps its own part",
  "needs another part of it",
  "split it with { nparts",
  "so it cannot use accumulate_at",
  "double_buffer: stage",
  "share the storage of",
  "bind a scan's cells to threads only",
  "but not all of them get there",
  "which is not a constant",
  "and the limit is",
  "it needs a way to call",
}

-- Outputs lie between margins of this value, which a stray store would change.
local MARGIN, UNWRITTEN = 32, 111

local function check_refusal(message)
  for _, intended in ipairs(INTENDED_REFUSALS) do
    if message:find(intended, 1, true) then return end
  end
  error(message, 0)
end

local function unless_refused(build, ...)
  local is_accepted, result = pcall(build, ...)
  if is_accepted then return result end
  check_refusal(result)
end

local function results_of(case, kernel)
  local arguments, memories = { table.unpack(case.inputs) }, {}
  for i, shape in ipairs(case.output_shapes) do
    local count, dtype = 1, case.outputs[i].dtype
    for _, size in ipairs(shape) do count = count * size end
    memories[i] = nd.full({ count + 2 * MARGIN }, dtype == "bool" or UNWRITTEN, { dtype = dtype })
    local start = memories[i]:slice(0, MARGIN, 2 * MARGIN):data()
    table.insert(arguments, nd.wrap(start, shape, { dtype = dtype, owner = memories[i] }))
  end
  kernel(table.unpack(arguments))
  for i, memory in ipairs(memories) do memories[i] = memory:totable() end
  return memories
end

local function compare(case, expected, how, kernel)
  for i, values in ipairs(results_of(case, kernel)) do
    for position, value in ipairs(values) do
      if value ~= expected[i][position] then
        error(("%s: element %d of %s is %s, not %s"):format(how, position - 1 - MARGIN,
          case.outputs[i].name, value, expected[i][position]), 0)
      end
    end
  end
end

local function describe(case, steps)
  local lines = {}
  for i, value in ipairs(case.inputs) do
    if type(value) == "number" then table.insert(lines, ("%s = %s"):format(case.args[i], value)) end
  end
  for _, stage in ipairs(te.create_schedule(case.outputs).stages) do
    local tensor = stage.tensor
    table.insert(lines, ("%s: %s %s = %s"):format(tensor.name, tensor.dtype, tensor.shape,
      stage.body or ir.kind(tensor.op)))
  end
  for _, step in ipairs(steps) do
    if not step.refusal then table.insert(lines, step.text) end
  end
  return table.concat(lines, "\n")
end

local function check_case(case, schedule, steps, target)
  local expected = results_of(case, tvm.interpret(case.args))
  local automatic = require("tvm.schedule").automatic(case.outputs, tvm.target.create(target))
  compare(case, expected, "automatic, interpreted", tvm.interpret(automatic, case.args))
  if target then
    compare(case, expected, "automatic, compiled",
      tvm.build(automatic, case.args, { target = target }))
  end
  for _, step in ipairs(steps) do
    if step.refusal then check_refusal(step.refusal) end
  end
  local interpreted = unless_refused(tvm.interpret, schedule, case.args)
  if not interpreted then return false end
  compare(case, expected, "interpreted", interpreted)
  if not target then return true end
  local compiled = unless_refused(tvm.build, schedule, case.args, { target = target })
  if compiled then compare(case, expected, "compiled", compiled) end
  return compiled ~= nil
end

local function check_gpu_case(case, schedule, steps, target, make_kernel)
  local expected = results_of(case, tvm.interpret(case.args))
  local automatic = require("tvm.schedule.gpu").automatic(case.outputs, tvm.target.create(target))
  if automatic then
    compare(case, expected, "automatic", make_kernel(automatic, case.args, target))
  end
  for _, step in ipairs(steps) do
    if step.refusal then check_refusal(step.refusal) end
  end
  local func = unless_refused(tvm.lower, schedule, case.args)
  if not func then return false end
  compare(case, expected, "interpreted", gpu_loops.interpreted(func))
  local finished = unless_refused(make_kernel, schedule, case.args, target)
  if finished then compare(case, expected, "finished", finished) end
  return finished ~= nil
end

-- Raises a description of the case if it fails. Returns whether its schedule was accepted.
-- Without a target, it is only interpreted. For a GPU, `make_kernel(schedule, args, target)`
-- is given.
function fuzzer.check(seed, target, make_kernel)
  math.randomseed(seed)
  local case = random_compute()
  local schedule, steps = random_schedule(case.outputs, make_kernel ~= nil)
  local succeeded, result =
    pcall(make_kernel and check_gpu_case or check_case, case, schedule, steps, target, make_kernel)
  if succeeded then return result end
  error(("seed %d on %s: %s\n%s"):format(seed, target, result, describe(case, steps)), 0)
end

return fuzzer
