-- The schedule of two contractions with stages between them that keep to their rows: attention.
--
--   for each head and run of queries:     pack the head's keys and values
--     for each band of queries:           scores, softmax, product
--
-- A band's scores stay in the cache, and the whole matrix of them never exists.

local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local contraction = require("tvm.schedule.contraction")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")
local pipeline = require("tvm.schedule.pipeline")

---Whole register tiles of 4, 6, 8 or 12 rows.
local BAND_QUERIES = 24
---Each task packs the keys again, so it has enough queries for that to cost little.
local BANDS_PER_TASK = 12

---@class tvm.AttentionStage
---@field stage tvm.Stage
---@field state tvm.Node
---@field leaders table<tvm.Axis, tvm.Axis> The axis of the last stage that each of its own follows.

local attention = {}

---The leader that one index of a tensor is in every read of it.
local function leader_at(tensor, position, readers)
  local found
  for _, reader in ipairs(readers) do
    for _, read in ipairs(Formula.reads_of(reader.state, tensor)) do
      local leader = reader.leaders[read.indices[position]]
      if not leader or found and leader ~= found then return nil end
      found = leader
    end
  end
  return found and arith.equal(found.extent, tensor.shape[position]) and found or nil
end

---@param readers tvm.AttentionStage[]
---@return tvm.AttentionStage
---@return integer count Of the leaders that it follows.
local function following(stage, readers)
  local state, leaders, count = stage:state(), {}, 0
  for position, axis in ipairs(state.axis) do
    leaders[axis] = leader_at(state.tensor, position, readers)
    count = count + (leaders[axis] and 1 or 0)
  end
  return { stage = stage, state = state, leaders = leaders }, count
end

---The stage, and its private producers that have all its axes but the last.
---@return tvm.AttentionStage[]
local function gather(formula, flow, leading)
  local last = { stage = formula.stage, state = formula.stage:state(), leaders = {} }
  for _, axis in ipairs(leading) do last.leaders[axis] = axis end
  local members, by_tensor = { last }, { [formula.stage.tensor] = last }
  for _, member in ipairs(members) do
    for _, input in ipairs(ir.collect(member.state.body, "TeTensor")) do
      local readers = not by_tensor[input] and flow:readers_among(input, by_tensor)
      if readers and #members < flow.MOST_STAGES_MERGED then
        local candidate, count = following(formula.stage.schedule[input], readers)
        if count == #leading then members[#members + 1], by_tensor[input] = candidate, candidate end
      end
    end
  end
  return members
end

---The leader along which a product of two matrices reads the same columns, if the stage is one.
local function query_of(member)
  local axes, body = member.state.axis, member.state.body
  local reduce = ir.collect(body, "Reduce")[1]
  local reads = reduce and ir.collect(reduce, "Read") or {}
  if #reads ~= 2 or #member.state.reduce_axis ~= 1 or #axes < 2 then return nil end
  local row, column = axes[#axes - 1], axes[#axes]
  local columns, rows = Formula.separate(reads, function(read) return ir.mentions(read, column) end)
  local is_product = #columns == 1 and not ir.mentions(columns[1], row)
    and ir.mentions(rows[1], row) and Formula.is_long(column)
  local can_pack = is_product and Formula.stride(columns[1], column)
    and #Formula.reads_of(member.state, columns[1].tensor) == 1
    and #ir.collect(columns[1], "Read") == 1
  return can_pack and member.leaders[row] or nil
end

---Split the axes that follow a leader, so that the stage's own schedule sees their true extents.
local function narrow(member, query, queries)
  local inner = {}
  for _, axis in ipairs(member.state.axis) do
    local leader = member.leaders[axis]
    if leader then
      inner[axis] = select(2, member.stage:split(axis, leader == query and queries or 1))
    end
  end
  return inner
end

---@return tvm.Axis? query Nil unless there are two products, and another reduction.
local function find_query(members)
  local reductions = Formula.separate(members, function(member)
    return #member.state.reduce_axis > 0
  end)
  local products = #reductions > 2 and Formula.separate(reductions, query_of) or {}
  local query = #products == 2 and query_of(products[1])
  return query and query == query_of(products[2]) and query or nil
end

---@return tvm.Axis task
---@return tvm.Axis band
---@return table<tvm.Axis, tvm.Axis> inner
local function make_bands(formula, query, queries)
  local stage, inner, tasks = formula.stage, {}, {}
  for _, axis in ipairs(Formula.without(formula.axes, { query, formula.axes[#formula.axes] })) do
    tasks[#tasks + 1], inner[axis] = stage:split(axis, 1)
  end
  local bands, band
  bands, inner[query] = stage:split(query, queries, { tail = "peel" })
  local count = Formula.count({ bands })
  local together = knobs.size("bands", math.floor(math.min(BANDS_PER_TASK, count)), count)
  tasks[#tasks + 1], band = stage:split(bands, together)
  local outer = lists.join(tasks, { band })
  formula:order(lists.join(outer, Formula.without({ stage:loops() }, outer)))
  return formula:parallelize(tasks) --[[@as tvm.Axis]], band, inner
end

---Schedule a product within a band, with its columns packed once for each task.
---@param product tvm.Formula
---@return tvm.Formula packed
local function schedule_product(member, product, flow, host, task)
  local choice = lanes.along(product, product.axes[#product.axes])
  local packed = contraction.schedule_band(product, choice, flow)
  packed:compute_at(host, task)
  member.state = member.stage:state()
  return Formula.new(packed, product.target, narrow((following(packed, { member }))))
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Formula[]? formulas The stages whose own loops are still to be scheduled. Nil unless
---the stage ends an attention.
---@return tvm.Stage[]? products Those that are done.
function attention.schedule(formula, flow)
  local members = gather(formula, flow, table.move(formula.axes, 1, #formula.axes - 1, 1, {}))
  local query = find_query(members)
  if not query then return nil end
  local host, formulas, products = formula.stage, {}, {}
  local queries = knobs.size("queries", BAND_QUERIES)
  local task, band, inner = make_bands(formula, query, queries)
  for position, member in ipairs(members) do
    if position > 1 then
      member.stage:compute_at(host, band)
      inner = narrow(member, query, queries)
    end
    local part = Formula.new(member.stage, formula.target, inner)
    if position > 1 then pipeline.align_rows(part) end
    if query_of(member) then
      products[#products + 1] = member.stage
      part = schedule_product(member, part, flow, host, task)
      pipeline.align_rows(part)
    end
    formulas[position] = part
  end
  return formulas, products
end

return attention
