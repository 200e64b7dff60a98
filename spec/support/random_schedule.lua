-- Random schedules for any te graph. They draw on math.random, so a seed repeats one.

local choices = require("spec.support.choices")
local ir = require("tvm.ir")
local te = require("tvm.te")

local chance, pick, shuffled = choices.chance, choices.pick, choices.shuffled
local random = math.random

local TAILS = { "guard", "mask", "peel", "shift" }
local FACTORS = { 1, 2, 2, 3, 3, 4, 4, 4, 5, 8, 8, 16 }
local MOST_LOOPS, MOST_COPIES, MOST_LANES = 7, 8, 32

local function text_of(value)
  if type(value) ~= "table" or getmetatable(value) then
    return ir.kind(value) and value.name or tostring(value)
  end
  local parts = {}
  for key, item in pairs(value) do
    parts[#parts + 1] = (type(key) == "string" and key .. " = " or "") .. text_of(item)
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

-- Applies a primitive, and records it with its refusal, if any.
local function try(run, receiver, primitive, ...)
  local accepted, result = pcall(receiver[primitive], receiver, ...)
  local owner = receiver == run.schedule and "schedule" or tostring(receiver)
  table.insert(run.steps, {
    text = ("%s: %s %s"):format(owner, primitive, text_of({ ... })),
    refusal = not accepted and result or nil,
  })
  return accepted and result
end

local function computed_tensors(schedule)
  local tensors = {}
  for _, stage in ipairs(schedule.stages) do
    if #stage.loops > 0 and not stage.is_inlined then table.insert(tensors, stage.tensor) end
  end
  return tensors
end

local function readers_of(schedule, tensor)
  local readers = {}
  for _, reader in ipairs(computed_tensors(schedule)) do
    if ir.mentions(schedule[reader]:state().body, tensor) then table.insert(readers, reader) end
  end
  return readers
end

local function change_stages(run)
  local schedule, kind = run.schedule, random(4)
  local tensor = pick(schedule.stages).tensor
  local readers = readers_of(schedule, tensor)
  if kind == 1 and #readers > 0 then
    try(run, schedule, "cache_read", tensor, "local", chance(0.5) and readers or { pick(readers) })
  elseif kind == 2 then
    try(run, schedule, "cache_write", tensor, "local")
  else
    try(run, schedule[tensor], "compute_inline")
  end
end

local function reshape_loops(run, stage)
  local loops, kind = { stage:loops() }, random(10)
  local position, tail = random(#loops), pick(TAILS)
  local loop, inner = loops[position], loops[position + 1]
  if kind <= 2 or #loops >= MOST_LOOPS then
    try(run, stage, "reorder", table.unpack(shuffled(loops), 1, random(#loops)))
  elseif kind <= 4 and inner then
    try(run, stage, "fuse", loop, inner)
  elseif kind == 5 and inner then
    try(run, stage, "tile", loop, inner, pick(FACTORS), pick(FACTORS), { tail = tail })
  elseif kind == 6 then
    try(run, stage, "split", loop, { nparts = random(4), tail = tail })
  else
    try(run, stage, "split", loop, pick(FACTORS), { tail = tail })
  end
end

local function mark_loops(run, stage)
  local loops = { stage:loops() }
  for position = #loops, 1, -1 do
    local loop = loops[position]
    local trips = te.constant_value(loop.extent) or math.huge
    if trips <= MOST_LANES and chance(position == #loops and 0.6 or 0.12) then
      try(run, stage, "vectorize", loop)
    elseif trips * run.copies <= MOST_COPIES and chance(0.3) then
      run.copies = run.copies * math.max(trips, 1)
      try(run, stage, "unroll", loop)
    elseif chance(position == 1 and 0.3 or 0.04) then
      try(run, stage, "parallel", loop)
    end
    if chance(0.1) then try(run, stage, "partition", loop) end
  end
  if stage:reduce_axes() and chance(0.4) then try(run, stage, "accumulate_at", pick(loops)) end
end

-- The loops outside any vectorized one.
local function scalar_loops(stage)
  local axes = {}
  for _, loop in ipairs(stage:state().loops) do
    if loop.kind == "vectorized" then break end
    table.insert(axes, loop.axis)
  end
  return axes
end

local function place(run, stage)
  local schedule = run.schedule
  local readers = readers_of(schedule, stage.tensor)
  if #readers == 0 then return end
  if chance(0.3) then
    try(run, stage, "reorder_storage", table.unpack(shuffled({ stage:axes() })))
  end
  local host = schedule[readers[#readers]]
  local outer_host = host:state().host
  if outer_host and chance(0.3) then
    try(run, stage, "compute_at", schedule[outer_host], host:state().host_axis)
  elseif #scalar_loops(host) > 0 and chance(#readers == 1 and 0.75 or 0.15) then
    try(run, stage, "compute_at", host, pick(scalar_loops(host)))
  end
end

-- Returns the schedule, and the list of { text, refusal } of the primitives that were tried.
return function(outputs)
  local run = { schedule = te.create_schedule(outputs), steps = {}, copies = 1 }
  for _ = 1, random(0, 4) do change_stages(run) end
  local tensors = computed_tensors(run.schedule)
  for i = #tensors, 1, -1 do
    local stage = run.schedule[tensors[i]]
    for _ = 1, random(0, 4) do reshape_loops(run, stage) end
    mark_loops(run, stage)
    place(run, stage)
  end
  return run.schedule, run.steps
end
