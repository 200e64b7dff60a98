-- Random schedules for any te graph. They draw on math.random, so a seed repeats one.

local choices = require("spec.support.choices")
local ir = require("tvm.ir")
local random_intrinsic = require("spec.support.random_intrinsic")
local te = require("tvm.te")

local chance, pick, shuffled = choices.chance, choices.pick, choices.shuffled
local random = math.random

local TAILS = { "guard", "mask", "peel", "shift" }
local FACTORS = { 1, 2, 2, 3, 3, 4, 4, 4, 5, 8, 8, 16 }
local MOST_LOOPS, MOST_COPIES, MOST_LANES = 7, 8, 32

local function text_of(value)
  if type(value) ~= "table" or getmetatable(value) then
    local kind = ir.kind(value)
    if kind == "TensorIntrin" then return tostring(value.update or value.body) end
    return (kind == "Var" or kind == "TeTensor") and value.name or tostring(value)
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
    if stage.body and #stage.loops > 0 and not stage.is_inlined then
      table.insert(tensors, stage.tensor)
    end
  end
  return tensors
end

local function readers_of(schedule, tensor)
  local readers, results = {}, schedule[tensor]:state().outputs
  for _, reader in ipairs(computed_tensors(schedule)) do
    local body = schedule[reader]:state().body
    if ir.mentions(body, results[1]) or ir.mentions(body, results[#results]) then
      table.insert(readers, reader)
    end
  end
  return readers
end

local function factor_reduction(run, stage)
  local loops = {}
  for _, loop in ipairs({ stage:loops() }) do
    if loop.role == "reduce" then table.insert(loops, loop) end
  end
  if #loops > 1 and chance(0.3) then
    loops = { try(run, stage, "fuse", loops[1], loops[2]) or nil }
  end
  if #loops > 0 and chance(0.8) then
    try(run, stage, "split", pick(loops), chance(0.8) and pick(FACTORS) or { nparts = random(4) })
  end
  local loop = select(-random(math.min(2, #stage:state().loops)), stage:loops())
  try(run, run.schedule, "rfactor", stage.tensor, loop, { factor_axis = random(-1, 0) })
end

local function change_stages(run)
  local schedule, kind = run.schedule, random(5)
  local state = pick(schedule.stages)
  local tensor = pick(state.outputs)
  local readers = {}
  for _, reader in ipairs(readers_of(schedule, tensor)) do
    if ir.mentions(schedule[reader]:state().body, tensor) then table.insert(readers, reader) end
  end
  if kind == 1 and #readers > 0 then
    try(run, schedule, "cache_read", tensor, "local", chance(0.5) and readers or { pick(readers) })
  elseif kind == 2 then
    try(run, schedule, "cache_write", tensor, "local")
  elseif kind >= 4 and #state.reduce_axis > 0 and not state.is_inlined then
    factor_reduction(run, schedule[tensor])
  else
    try(run, schedule[tensor], "compute_inline")
  end
end

-- Splits a tile off some axes, and tensorizes it with an intrinsic made of the stage's formula.
local function tensorize(run, stage)
  local state, tile, inner = stage:state(), {}, {}
  if #state.relations > 0 then return end
  for _, loop in ipairs(state.loops) do
    if chance(#tile < 2 and 0.7 or 0.3) then
      table.insert(tile, { axis = loop.axis, extent = random(4) })
    end
  end
  local intrinsic = #tile > 0 and random_intrinsic(state, tile)
  if not intrinsic then return end
  for i, part in ipairs(tile) do
    local tail = part.axis.role == "reduce" and TAILS[random(3)] or pick(TAILS)
    try(run, stage, "split", part.axis, part.extent, { tail = tail })
    local relations = stage:state().relations
    if #relations < i then return end
    inner[i] = relations[i].inner
  end
  local order, is_inner = {}, {}
  for _, loop in ipairs(inner) do is_inner[loop] = true end
  for _, loop in ipairs(shuffled({ stage:loops() })) do
    if not is_inner[loop] then table.insert(order, loop) end
  end
  try(run, stage, "reorder", table.unpack(table.move(inner, 1, #inner, #order + 1, order)))
  try(run, stage, "tensorize", inner[1], intrinsic)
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

local THREAD_TAGS = { "threadIdx.x", "threadIdx.x", "threadIdx.y", "threadIdx.z", "vthread" }
local BLOCK_TAGS = { "blockIdx.x", "blockIdx.y", "blockIdx.z" }
-- One extent for an axis lets the stages of a kernel share it.
local THREAD_EXTENTS = { ["threadIdx.x"] = { 2, 3, 4, 8, 16, 32 }, ["threadIdx.y"] = { 1, 2, 4 } }

local function bind_loops(run, stage)
  for _ = 1, random(0, 3) do
    local tag, loop = pick(THREAD_TAGS), pick({ stage:loops() })
    run.extents[tag] = run.extents[tag] or pick(THREAD_EXTENTS[tag] or { 2 })
    local extent, is_outer = chance(0.9) and run.extents[tag] or random(2), chance(0.3)
    local before = #stage:state().relations
    try(run, stage, "split", loop,
      { [is_outer and "nparts" or "factor"] = extent, tail = pick(TAILS) })
    local split = stage:state().relations[before + 1]
    local part = split and (is_outer and split.outer or split.inner)
    if part then try(run, stage, "bind", part, te.thread_axis(tag)) end
  end
end

local function settle_on_gpu(run, stage)
  if not stage:state().host then
    for _ = 1, random(0, 2) do
      try(run, stage, "bind", pick({ stage:loops() }), te.thread_axis(pick(BLOCK_TAGS)))
    end
    return
  end
  if chance(0.6) then try(run, stage, "set_scope", pick({ "shared", "shared", "warp" })) end
  if chance(0.15) then try(run, stage, "double_buffer") end
end

local function mark_loops(run, stage)
  local loops = { stage:loops() }
  for position = #loops, 1, -1 do
    local loop = loops[position]
    local trips = te.constant_value(loop.extent) or math.huge
    if run.extents and stage:state().loops[position].kind ~= "serial" then trips = math.huge end
    if trips <= MOST_LANES and chance(position == #loops and 0.6 or 0.12) then
      try(run, stage, "vectorize", loop)
    elseif trips * run.copies <= MOST_COPIES and chance(0.3) then
      run.copies = run.copies * math.max(trips, 1)
      try(run, stage, "unroll", loop)
    elseif not run.extents and chance(position == 1 and 0.3 or 0.04) then
      try(run, stage, "parallel", loop)
    end
    if chance(0.1) then try(run, stage, "partition", loop) end
  end
  if stage:reduce_axes() and chance(0.4) then try(run, stage, "accumulate_at", pick(loops)) end
end

-- The loops outside any vectorized or tensorized one.
local function scalar_loops(stage)
  local axes = {}
  for _, loop in ipairs(stage:state().loops) do
    if loop.kind == "vectorized" or ir.kind(loop.hints[1]) == "TensorIntrin" then break end
    table.insert(axes, loop.axis)
  end
  return axes
end

local function add_hints(run, stage)
  local loops, reads = scalar_loops(stage), ir.collect(stage:state().body, "Read")
  if #loops == 0 then return end
  if #reads > 0 and chance(0.1) then
    local read = pick(reads)
    try(run, stage, "prefetch", chance(0.5) and read or read.tensor, pick(loops), random(0, 3))
  end
  if chance(0.1) then
    try(run, stage, "pragma", pick(loops), pick({ "note", "auto_unroll_max_step" }), random(8))
  end
end

local function store_apart(run, stage)
  local host = run.schedule[stage:state().host]
  if chance(0.4) then return try(run, stage, "store_root") end
  for _, loop in ipairs({ host:loops() }) do
    if chance(0.5) or rawequal(loop, stage:state().host_axis) then
      return try(run, stage, "store_at", host, loop)
    end
  end
end

local function place(run, stage)
  local schedule = run.schedule
  local readers = readers_of(schedule, stage.tensor)
  if #readers == 0 then return end
  if chance(0.3) then
    try(run, stage, "reorder_storage", table.unpack(shuffled({ stage:axes() })))
  end
  if stage:axes() and chance(0.15) then
    local factor = pick(FACTORS)
    try(run, stage, "storage_align", pick({ stage:axes() }), factor, random(factor) - 1)
  end
  local host = schedule[readers[#readers]]
  local outer_host = host:state().host
  if outer_host and chance(0.3) then
    try(run, stage, "compute_at", schedule[outer_host], host:state().host_axis)
  elseif #scalar_loops(host) > 0 and chance(#readers == 1 and 0.75 or 0.15) then
    try(run, stage, "compute_at", host, pick(scalar_loops(host)))
  end
  if stage:state().host and chance(0.35) then store_apart(run, stage) end
  if chance(0.03) then try(run, stage, "compute_root") end
end

-- Returns the schedule, and the list of { text, refusal } of the primitives that were tried.
return function(outputs, is_for_gpu)
  local run = { schedule = te.create_schedule(outputs), steps = {}, copies = 1 }
  run.extents = is_for_gpu and {}
  for _ = 1, random(0, 4) do change_stages(run) end
  local tensors = computed_tensors(run.schedule)
  for i = #tensors, 1, -1 do
    local stage = run.schedule[tensors[i]]
    if chance(0.3) then tensorize(run, stage) end
    for _ = 1, random(0, 4) do reshape_loops(run, stage) end
    if is_for_gpu then bind_loops(run, stage) end
    mark_loops(run, stage)
    add_hints(run, stage)
    place(run, stage)
    if is_for_gpu then settle_on_gpu(run, stage) end
  end
  return run.schedule, run.steps
end
