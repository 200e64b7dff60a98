-- The gradient of a scan, by a scan that runs the other way.
--
--   before:  S(t) = f(S(t - 1), X(t))
--   after:   G(t) = head(t) + M(t + 1),  M(t) = G(t) * df/dS,  dX(t) = G(t) * df/dX
--
-- The cell is first written again on rows in reverse order of time, with each delayed state as a
-- tensor of its own. The first rows, as many as the longest delay, are zeros: M starts from them.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local formulas = require("tvm.te.gradient.formulas")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local tensor = require("tvm.te.tensor")
local tir = require("tvm.tir")

local tabulate = formulas.tabulate

local function rest_of(list) return { table.unpack(list, 2) } end

local function read(source, first, rest) return source(first, table.unpack(rest)) end

---A tensor like another but for its number of rows, from `element(row, other indices)`.
local function with_rows(name, rows, like, element)
  local axes = formulas.axes_over(lists.join({ rows }, rest_of(like.shape)))
  return tabulate(name, axes, tir.convert(element(axes[1], rest_of(axes)), like.dtype))
end

---What each step computes, sources first.
local function cells_of(op)
  local cells, is_in_step = {}, {}
  for _, state in ipairs(op.states) do is_in_step[state] = true end
  local is_update = {}
  for _, update in ipairs(op.updates) do is_update[update] = true end
  local function visit(source)
    if is_in_step[source] ~= nil then return is_in_step[source] end
    local is_cell = is_update[source] or false
    local is_formula = ir.kind(source.op) == "ComputeOp"
    for _, input in ipairs(is_formula and formulas.sources_of(source) or {}) do
      is_cell = visit(input) or is_cell
    end
    is_in_step[source], cells[#cells + 1] = is_cell, is_cell and source or nil
    return is_cell
  end
  for _, update in ipairs(op.updates) do visit(update) end
  return cells, is_in_step
end

---Every result of the scan, from a copy that shares no stage with it.
local function run_again(op, cells)
  local copies = {}
  for _, state in ipairs(op.states) do
    copies[state] = tensor.placeholder(state.shape, { name = state.name, dtype = state.dtype })
  end
  for _, cell in ipairs(cells) do
    copies[cell] = tabulate(cell.name, cell.op.axis, ir.substitute(formulas.body_of(cell), copies))
  end
  local function copy_of(original) return copies[original] end
  local inits = lists.map(op.inits, function(init)
    return tabulate(init.name, init.op.axis, formulas.body_of(init))
  end)
  return { tensor.scan(inits, lists.map(op.updates, copy_of), lists.map(op.states, copy_of)) }
end

local function delay_of(node, cell)
  local delay = arith.simplify(cell.op.axis[1] - node.indices[1])
  if type(delay) == "number" then return delay end
  errors.raise("the derivative of a scan is known only if it reads its state a fixed number of "
    .. "steps back, but '%s' reads step %s", cell.name, node.indices[1])
end

---A scan's cell, in reverse order of time.
---@class tvm.ReversedScan
---@field op tvm.Node
---@field lead integer The rows of zeros.
---@field rows tvm.Extent
---@field taps { state: integer, delay: integer, tensor: tvm.TeTensor }[] The delayed states.
---@field outside tvm.TeTensor[] What else the cell reads.
---@field updates tvm.TeTensor[]
local Reversed = {}
Reversed.__index = Reversed

---The time of a row, and the row of a time.
function Reversed:mirror(place) return self.op.states[1]:dim(0) - 1 + self.lead - place end

function Reversed:tap(state, delay, result)
  for _, tap in ipairs(self.taps) do
    if tap.state == state and tap.delay == delay then return tap.tensor end
  end
  local delayed = with_rows("earlier", self.rows, result, function(row, rest)
    local time = self:mirror(row) - delay
    return tir.if_then_else(tir.all(row:ge(self.lead), time:ge(0)), read(result, time, rest), 0)
  end)
  table.insert(self.taps, { state = state, delay = delay, tensor = delayed })
  return delayed
end

local function reverse(op)
  local cells, is_in_step = cells_of(op)
  local self = setmetatable({ op = op, lead = 1, taps = {}, outside = {} }, Reversed)
  local numbers, results, copies, seen = {}, run_again(op, cells), {}, {}
  for number, state in ipairs(op.states) do numbers[state] = number end
  for _, cell in ipairs(cells) do
    for _, node in ipairs(ir.collect(cell.op.body, "Read")) do
      if numbers[node.tensor] then self.lead = math.max(self.lead, delay_of(node, cell)) end
    end
  end
  self.rows = arith.simplify(self:mirror(op.scan_axis.min) + 1)
  for _, cell in ipairs(cells) do
    local row, now = formulas.axes_over({ self.rows })[1], cell.op.axis[1]
    local body = tir.rewrite(formulas.body_of(cell), { Read = function(node)
      local source, number = node.tensor, numbers[node.tensor]
      if is_in_step[source] then
        local copy = number and self:tap(number, delay_of(node, cell), results[number])
        return read(copy or copies[source], row, rest_of(node.indices))
      end
      if not seen[source] then self.outside[#self.outside + 1], seen[source] = source, true end
      return tir.if_then_else(row:ge(self.lead), node, tir.const(0, node.dtype))
    end })
    copies[cell] = tabulate(cell.name, lists.join({ row }, rest_of(cell.op.axis)),
      ir.substitute(body, { [now] = self:mirror(row) }))
  end
  self.updates = lists.map(op.updates, function(update) return copies[update] end)
  return self
end

---The gradient of a state at one row: its head, and what later steps pass back through the taps.
function Reversed:total(state, head, passed, row, rest)
  local sum =
    head and read(head, self:mirror(row), rest) or tir.const(0, self.op.states[state].dtype)
  for number, tap in ipairs(self.taps) do
    if tap.state == state and passed[number] then
      local later = row - tap.delay
      sum = sum + tir.if_then_else(later:lt(self.rows), read(passed[number], later, rest), 0)
    end
  end
  return sum
end

---The gradients of the cell by some of what it reads.
function Reversed:through_cell(heads, passed, inputs, backward)
  local totals, leaves = {}, {}
  for state, update in ipairs(self.updates) do
    totals[state] = with_rows("state_grad", self.rows, update, function(row, rest)
      return tir.if_then_else(row:ge(self.lead), self:total(state, heads[state], passed, row, rest),
        0)
    end)
  end
  for _, source in ipairs(self.outside) do leaves[source] = true end
  for _, tap in ipairs(self.taps) do leaves[tap.tensor] = true end
  return backward(self.updates, totals, inputs, leaves)
end

---For each tap, the gradient of each step by it.
function Reversed:pass_back(heads, backward)
  local inputs, states, inits, updates = {}, {}, {}, {}
  for number, tap in ipairs(self.taps) do
    inputs[number] = tap.tensor
    states[number] = tensor.placeholder(tap.tensor.shape,
      { name = "passed", dtype = tap.tensor.dtype })
    inits[number] = with_rows("zeros", self.lead, tap.tensor, function() return 0 end)
  end
  local found = self:through_cell(heads, states, inputs, backward)
  for number, input in ipairs(inputs) do
    updates[number] = with_rows("passed", self.rows, input, function(row, rest)
      return found[number] and read(found[number], row, rest) or 0
    end)
  end
  return #inputs > 0 and { tensor.scan(inits, updates, states) } or {}
end

---@param op tvm.Node A ScanOp.
---@param heads table<integer, tvm.TeTensor> The gradients of its results, by position.
---@param is_active table<tvm.TeTensor, boolean>
---@param backward function `gradient.backward`
---@return { source: tvm.TeTensor, gradient: tvm.TeTensor }[]
return function(op, heads, is_active, backward)
  local self, inputs, parts = reverse(op), {}, {}
  local passed = self:pass_back(heads, backward)
  for _, source in ipairs(self.outside) do
    inputs[#inputs + 1] = is_active[source] and source or nil
  end
  local found = self:through_cell(heads, passed, inputs, backward)
  for number, input in ipairs(inputs) do
    parts[#parts + 1] = found[number] and { source = input, gradient = found[number] }
  end
  for state, init in ipairs(op.inits) do
    local gradient = with_rows(init.name .. "_grad", init:dim(0), init, function(time, rest)
      return self:total(state, heads[state], passed, self:mirror(time), rest)
    end)
    parts[#parts + 1] = { source = init, gradient = gradient }
  end
  return parts
end
