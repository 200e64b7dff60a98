-- A stage that needs reductions of each of its rows, as softmax and the norms do, in one kernel.
--
--   for rows in blocks, threadIdx.y:
--     peak = max over the row, total = sum over the row      every thread gets each
--     for columns in threadIdx.x: out = ...
--
-- What lies between is computed again where it is needed, from a row that is still in the cache.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local reduction = require("tvm.schedule.gpu.reduction")
local threads = require("tvm.schedule.gpu.threads")

local MOST_MEMBERS, FEW_ROWS, MOST_COLUMNS_OF_FEW_ROWS = 8, 32, 1 << 15

local normalization = {}

---A stage of the kernel, and its axis for each of the root's row axes.
---@alias tvm.RowMember { formula: tvm.Formula, rows: tvm.Axis[] }

---The producer's axes that the readers' rows become, if all its reads agree on that.
local function rows_of(state, readers)
  local rows = {}
  for _, reader in ipairs(readers) do
    for _, read in ipairs(ir.collect(reader.formula.body, "Read")) do
      for number, row in ipairs(read.tensor == state.tensor and reader.rows or {}) do
        local own
        for position, index in ipairs(read.indices) do
          if rawequal(index, row) then own = state.axis[position] end
        end
        if not own or rows[number] and not rawequal(rows[number], own) then return nil end
        rows[number] = own
      end
    end
  end
  return rows
end

local function may_join(formula, rows, columns)
  local others = Formula.without(formula.axes, rows)
  if not formula.reduce then return #others == 0 or Formula.count(others) == columns end
  return #others == 0 and #formula.reduce_axes > 0 and formula:may_reorder()
    and Formula.count(formula.reduce_axes) == columns
end

---@return tvm.RowMember[] members The producers that can run in the root's rows, readers first.
local function find_members(root, flow, rows, columns)
  local schedule, members = root.stage.schedule, {}
  local group, states = { [root.stage.tensor] = { formula = root, rows = rows } }, schedule.stages
  for position = #states, 1, -1 do
    local state = states[position]
    local readers = not state.is_inlined and flow:readers_among(state.tensor, group)
    local own = readers and #readers > 0 and #members < MOST_MEMBERS and rows_of(state, readers)
    local formula = own and Formula.new(schedule[state.tensor], root.target)
    if formula and may_join(formula, own, columns) then
      group[state.tensor] = { formula = formula, rows = own }
      members[#members + 1] = group[state.tensor]
    end
  end
  return members
end

local function apply(root, rows, members, most)
  local stage, target, kept = root.stage, root.target, {}
  for _, member in ipairs(members) do
    local is_whole = #Formula.without(member.formula.axes, member.rows) > 0
    if is_whole then member.formula.stage:compute_inline() else kept[#kept + 1] = member end
  end
  local columns = Formula.without(root.axes, rows)
  local last = columns[#columns]
  local width = threads.width(target, stage:state().body, last, Formula.constant_extent(last) or 1)
  local sharers, together =
    reduction.row_shape(Formula.count(rows), Formula.count(columns) / width, most)
  local outer = {}
  if #rows > 0 then
    outer = { threads.spread(stage, threads.fuse(stage, rows, 1), together, threads.Y) }
  end
  local column, lanes = threads.fuse(stage, columns, width)
  local inner = threads.take_turns(stage, column, sharers, threads.X)
  threads.order(stage, lists.join(outer, inner, lanes))
  for _, member in ipairs(kept) do
    local formula = Formula.new(member.formula.stage:compute_at(stage, inner[1]), target)
    if formula.reduce then
      reduction.share_terms(formula, sharers, threads.X, reduction.width(formula))
    end
  end
end

---@param root tvm.Formula
---@param flow tvm.StageFlow
---@return boolean is_scheduled
function normalization.schedule(root, flow)
  for count = #root.axes - 1, 0, -1 do
    local rows = table.move(root.axes, 1, count, 1, {})
    local columns = Formula.count(Formula.without(root.axes, rows))
    if Formula.count(rows) < FEW_ROWS and columns > MOST_COLUMNS_OF_FEW_ROWS then return false end
    local members, most, reductions = find_members(root, flow, rows, columns), math.huge, 0
    for _, member in ipairs(members) do
      if member.formula.reduce then
        most, reductions = math.min(most, reduction.most_threads(member.formula)), reductions + 1
      end
    end
    if reductions > 0 then
      local room = root.target.gpu.shared_bytes / (reductions * 16)
      apply(root, rows, members, threads.power_for(most, room))
      return true
    end
  end
  return false
end

return normalization
