-- What a host of the user's own needs to run code for Metal or WebGPU, with none of our runtime.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local plugin = require("tvm.plugin")
local tables = require("tvm.tables")

---@class tvm.PlannedBuffer
---@field role "input"|"output"|"weight"|"temporary" An output may be read too, unless a model's.
---@field bytes integer To allocate.
---@field argument? integer Of an input or an output: its position among the `params`.
---@field name? string These three are of all but a weight.
---@field dtype? string
---@field shape? integer[]
---@field contents? string Of a weight.

---@class tvm.Launch
---@field source integer A position in `sources`.
---@field entry string
---@field threads integer[] Of a block, along x, y and z.
---@field blocks integer[] At most 65,535 along each; a larger grid takes several launches.
---@field scalars string The bytes of binding 0.
---@field buffers integer[] Positions in the plan's `buffers`, for the bindings from 1 on.
---@field copies { from: integer, to: integer }[] Of whole buffers, to be made before it.
---@field checks string[] What each is about. With any, the next binding is 24 bytes of zeros.

---@class tvm.LaunchPlan
---@field sources string[]
---@field buffers tvm.PlannedBuffer[]
---@field launches tvm.Launch[] In order.

---Neither API binds an empty buffer, and WGSL reads whole words.
local LEAST_BYTES, WORD_BYTES = 16, 4
---Along one axis of a launch, as WebGPU has it by default.
local MOST_BLOCKS = 65535
local MAX_INT32, MOST_LAUNCHES = (1 << 31) - 1, 1 << 20

---@param buffer table
---@return integer
local function allocated_bytes(buffer)
  local bytes = buffer.contents and #buffer.contents or buffer.element_bytes
  for _, extent in ipairs(buffer.shape or {}) do bytes = bytes * extent end
  return math.max(LEAST_BYTES, (bytes + WORD_BYTES - 1) // WORD_BYTES * WORD_BYTES)
end

---The compiler lists a scalar as a buffer too, and counts from 0.
---@param plan table
---@return tvm.LaunchPlan
local function without_scalars(plan)
  local kept, positions = native.list({}), {}
  for position, buffer in ipairs(plan.buffers) do
    if buffer.role ~= "scalar" then
      kept[#kept + 1] = buffer
      positions[position - 1] = #kept
      buffer.argument = (buffer.role == "input" or buffer.role == "output") and position or nil
      buffer.bytes, buffer.element_bytes = allocated_bytes(buffer), nil
      if buffer.bytes > plan.most_bytes then
        errors.raise("launches: '%s' needs a buffer of %d bytes, and WGSL reaches only 2 GB",
          buffer.name or "a weight", buffer.bytes)
      end
    end
  end
  for _, launch in ipairs(plan.launches) do
    for binding, number in ipairs(launch.buffers) do launch.buffers[binding] = positions[number] end
  end
  plan.buffers, plan.most_bytes = kept, nil
  return plan
end

---@param buffers tvm.PlannedBuffer[]
---@param spares integer[] The positions of the copies that one of those has so far.
---@param from integer Its own position.
---@param number integer Which copy.
---@return integer position
local function spare_of(buffers, spares, from, number)
  if not spares[number] then
    local bytes = buffers[from].bytes
    buffers[#buffers + 1] = { role = "temporary", name = "copy", dtype = "uint8",
      shape = native.list({ bytes }), bytes = bytes }
    spares[number] = #buffers
  end
  return spares[number]
end

---Neither API lets a kernel have one buffer twice, as it would for two views of a tensor, or for
---two parts of a concatenation. So the binding that writes keeps it, and the others read copies.
---@param launch table
---@param buffers tvm.PlannedBuffer[]
---@param spares table<integer, integer[]> By the position of what they are copies of.
local function bind_each_once(launch, buffers, spares)
  local is_bound, copy_counts, readers = {}, {}, {}
  for binding, position in ipairs(launch.buffers) do
    if launch.access:sub(binding, binding) == "r" then
      readers[#readers + 1] = binding
    elseif is_bound[position] then
      errors.raise("launches: '%s' writes to one buffer in two ways, and needs the runtime",
        launch.entry)
    else
      is_bound[position] = true
    end
  end
  launch.copies, launch.access = native.list({}), nil
  for _, binding in ipairs(readers) do
    local from = launch.buffers[binding]
    if is_bound[from] then
      copy_counts[from], spares[from] = (copy_counts[from] or 0) + 1, spares[from] or {}
      launch.buffers[binding] = spare_of(buffers, spares[from], from, copy_counts[from])
      table.insert(launch.copies, { from = from, to = launch.buffers[binding] })
    end
    is_bound[from] = true
  end
end

---The scalars start with the first block along each axis, as int32s.
---@param launch tvm.Launch
---@param axis integer
---@param first integer
---@return tvm.Launch
local function piece_of(launch, axis, first)
  local blocks, offset = { table.unpack(launch.blocks) }, (axis - 1) * WORD_BYTES
  blocks[axis] = math.min(MOST_BLOCKS, blocks[axis] - first)
  local scalars = launch.scalars:sub(1, offset) .. ("<i4"):pack(first)
    .. launch.scalars:sub(offset + WORD_BYTES + 1)
  return tables.with(launch, { blocks = native.list(blocks), scalars = scalars,
    copies = first == 0 and launch.copies or native.list({}) })
end

---@param launches tvm.Launch[]
---@param axis integer
---@return tvm.Launch[]
local function cut_along(launches, axis)
  local pieces = native.list({})
  for _, launch in ipairs(launches) do
    if launch.blocks[axis] > MAX_INT32 or #pieces > MOST_LAUNCHES then
      errors.raise("launches: the grid of '%s' is too large", launch.entry)
    end
    for first = 0, launch.blocks[axis] - 1, MOST_BLOCKS do
      pieces[#pieces + 1] = piece_of(launch, axis, first)
    end
  end
  return pieces
end

---The code, buffers and launches of one call.
---@param compiled tvm.Kernel|tvm.Model For the target "metal" or "webgpu".
---@param ... tvm.NDArray|number|boolean As for the call, on the host. No element is read.
---@return tvm.LaunchPlan
return function(compiled, ...)
  local given = compiled --[[@as any]]
  local executable = type(given) == "table" and given.executable ---@type any
  if type(executable) == "table" then
    errors.raise("launches: the model's control flow needs the runtime's VM")
  elseif native.type_of(executable) ~= "Executable" then
    errors.raise("launches: expected a kernel or a model, got %s; of a script, pass what "
      .. "`specialize` gives", errors.describe(compiled))
  end
  local made = given.results and given.results.count or executable.summary.output_count
  local wanted, count = #executable.params - made, select("#", ...)
  if count ~= wanted then errors.raise("launches: expected %d arguments, got %d", wanted, count) end
  local plan, spares = without_scalars(plugin["codegen.launches"](executable, ...)), {}
  for _, launch in ipairs(plan.launches) do bind_each_once(launch, plan.buffers, spares) end
  for axis = 1, 3 do plan.launches = cut_along(plan.launches, axis) end
  return plan
end
