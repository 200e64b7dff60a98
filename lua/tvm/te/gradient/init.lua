-- te.gradient: reverse-mode derivatives of formulas, as more formulas.
--
--   before:  C(i, j) = sum(A(i, k) * B(k, j)), and the gradient dC of some loss by C
--   after:   dA(i, k) = sum(dC(i, j) * B(k, j)),  dB(k, j) = sum(dC(i, j) * A(i, k))

local arith = require("tvm.arith")
local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local formulas = require("tvm.te.gradient.formulas")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local partials = require("tvm.te.gradient.partials")
local reducer = require("tvm.te.reducer")
local through_scan = require("tvm.te.gradient.scan")
local tir = require("tvm.tir")
local transpose = require("tvm.te.gradient.transpose")

local gradient = {}

local body_of, sources_of, tabulate = formulas.body_of, formulas.sources_of, formulas.tabulate

local function is_float(tensor) return dtypes.is_float(tensor.dtype) end

local function read(tensor, ...) return tensor(table.unpack(lists.join(...))) end

local function follows(tensor, is_active)
  if ir.kind(tensor.op) == "ComputeOp" then
    return partials.dependence(is_active)(body_of(tensor))
  end
  for _, source in ipairs(sources_of(tensor)) do
    if is_active[source] then return is_float(tensor) end
  end
  return false
end

---The tensors that change smoothly with the inputs, each after its sources.
local function find_active(outputs, inputs, is_leaf)
  local order, is_active, is_input, seen = {}, {}, {}, {}
  for _, input in ipairs(inputs) do is_input[input] = is_float(input) end
  local function visit(tensor)
    if seen[tensor] then return end
    seen[tensor] = true
    for _, source in ipairs(is_leaf[tensor] and {} or sources_of(tensor)) do visit(source) end
    is_active[tensor] = is_input[tensor] or not is_leaf[tensor] and follows(tensor, is_active)
    if is_active[tensor] then order[#order + 1] = tensor end
  end
  for _, output in ipairs(outputs) do visit(output) end
  return order, is_active
end

---One walk from the outputs back to the inputs.
---@class tvm.TeBackward
---@field prefix tvm.Expr[] Axes that every gradient has before those of its tensor.
---@field is_active table<tvm.TeTensor, boolean>
---@field parts table<tvm.TeTensor, tvm.TeTensor[]> What each tensor's gradient is the sum of.
local Backward = {}
Backward.__index = Backward

function Backward:add(tensor, part)
  self.parts[tensor] = lists.join(self.parts[tensor] or {}, { part })
end

---@return tvm.TeTensor? gradient Nil if it is zero.
function Backward:gradient_of(tensor)
  local parts = self.parts[tensor] or {}
  if #parts < 2 then return parts[1] end
  local axes = formulas.axes_over(parts[1].shape)
  local total = read(parts[1], axes)
  for position = 2, #parts do total = total + read(parts[position], axes) end
  self.parts[tensor] = { tabulate(tensor.name .. "_grad", axes, total) }
  return self.parts[tensor][1]
end

function Backward:through_expression(expression, seed, axes)
  for _, partial in ipairs(partials.of(expression, seed, self.is_active)) do
    self:add(partial.read.tensor, transpose.read(partial, self.prefix, axes))
  end
end

---How a reduction combines, as the kind of node, and its term.
local function combination_of(node)
  local reduce = ir.kind(node) == "Component" and node.value or node
  local combiner = reduce.reducer
  local kind, name = ir.kind(combiner.result), combiner.name
  if name == "argmax" or name == "argmin" then
    return name == "argmax" and "Max" or "Min", reduce.source.values[2], reduce.axis
  end
  local is_plain = (kind == "Add" or kind == "Mul" or kind == "Max" or kind == "Min")
    and ir.kind(combiner.result.a) == "Var" and ir.kind(combiner.result.b) == "Var"
  if is_plain then return kind, reduce.source, reduce.axis end
  errors.raise("the derivative of the reducer '%s' is not known", name)
end

---The seed of one term, from that of the total. Terms that tie for an extreme share it.
local function seed_of_term(kind, seed, term, total, reduce)
  local function count(name, condition) return reduce(name, "sum", condition:astype(term.dtype)) end
  if kind == "Add" then return seed end
  if kind ~= "Mul" then
    local attains = tir.any(term:eq(total), tir.isnan(term))
    return tir.if_then_else(attains, seed / count("ties", attains), 0)
  end
  -- The product of the other terms, with no division by zero.
  local is_zero = term:eq(0)
  local factor = tir.if_then_else(is_zero, 1, term)
  local zeros = count("zeros", is_zero)
  local others = reduce("nonzero_product", "prod", factor) / factor
  local lone_zero = reduce("lone_zero", "sum", tir.if_then_else(is_zero, term, 0))
  local other_zeros = zeros - is_zero:astype(term.dtype)
  -- `lone_zero` is 0, but has the derivative of the one other zero, which a second order needs.
  return seed * others * tir.if_then_else(other_zeros:eq(0), 1,
    tir.if_then_else(other_zeros:eq(1), lone_zero - tir.if_then_else(is_zero, term, 0), 0))
end

function Backward:through_reduction(node, total, axes)
  local head = self:gradient_of(total)
  if not head then return end
  local kind, term, reduce_axes = combination_of(node)
  local function reduce(name, how, value)
    return read(tabulate(name, axes, reducer[how](value, { axis = reduce_axes })), axes)
  end
  local seed = seed_of_term(kind, read(head, self.prefix, axes), term, read(total, axes), reduce)
  self:through_expression(term, seed, lists.join(axes, reduce_axes))
end

---A reduction within a formula is taken as a tensor of its own, which the rest then reads.
function Backward:through_compute(tensor, head)
  local axes, reductions = tensor.op.axis, {}
  local function store(node)
    if ir.kind(node) == "Reduce" and ir.kind(node.source) == "Group" then return nil end
    local total = tabulate(tensor.name .. "_total", axes, node)
    self.is_active[total] = partials.dependence(self.is_active)(node)
    reductions[#reductions + 1] = { node = node, total = total }
    return read(total, axes)
  end
  local rest = tir.rewrite(body_of(tensor), { Reduce = store, Component = store })
  self:through_expression(rest, read(head, self.prefix, axes), axes)
  for _, reduction in ipairs(reductions) do
    self:through_reduction(reduction.node, reduction.total, axes)
  end
end

function Backward:through_scatter(tensor, head)
  local terms, places = table.unpack(tensor.op.inputs)
  local item, column = table.unpack(formulas.axes_over(terms.shape))
  local place = places(item)
  local value = tir.if_then_else(place:ge(0), read(head, self.prefix, { place, column }), 0)
  self:add(terms,
    tabulate("terms_grad", lists.join(self.prefix, { item, column }), value:astype(terms.dtype)))
end

---Its results go back together, once the gradients of all are known.
function Backward:through_scan(op, results)
  local heads = {}
  for _, result in ipairs(results) do heads[result.index + 1] = self:gradient_of(result) end
  if not next(heads) then return end
  if #self.prefix > 0 then
    errors.raise("the derivative of the scan '%s' needs a head of the output's own shape", op.name)
  end
  for _, part in ipairs(through_scan(op, heads, self.is_active, gradient.backward)) do
    self:add(part.source, part.gradient)
  end
end

function Backward:through(tensor)
  local own = self:gradient_of(tensor)
  if not own or not follows(tensor, self.is_active) then return end
  if ir.kind(tensor.op) == "ComputeOp" then return self:through_compute(tensor, own) end
  if tensor.op.name == transpose.SCATTER then return self:through_scatter(tensor, own) end
  errors.raise("the derivative of '%s' is not known, since it is plain loops or outside code; "
    .. "give its operator a `gradient`", tensor.op.name)
end

function Backward:through_all(order, is_leaf)
  local by_scan = {}
  for _, tensor in ipairs(order) do
    if ir.kind(tensor.op) == "ScanOp" and not is_leaf[tensor] then
      by_scan[tensor.op] = lists.join(by_scan[tensor.op] or {}, { tensor })
    end
  end
  for position = #order, 1, -1 do
    local tensor = order[position]
    local results = by_scan[tensor.op]
    if results and rawequal(results[1], tensor) then
      self:through_scan(tensor.op, results)
    elseif not (results or is_leaf[tensor]) then
      self:through(tensor)
    end
  end
end

---@param outputs tvm.TeTensor[]
---@param heads tvm.TeTensor[] For each output its gradient, with the same extra axes in front.
---@param inputs tvm.TeTensor[]
---@param is_leaf? table<tvm.TeTensor, boolean> Those whose own sources do not count.
---@return table<integer, tvm.TeTensor> gradients By position. One that is zero is absent.
function gradient.backward(outputs, heads, inputs, is_leaf)
  local order, is_active = find_active(outputs, inputs, is_leaf or {})
  local extra = { table.unpack(heads[1].shape, 1, #heads[1].shape - #outputs[1].shape) }
  local backward = setmetatable(
    { prefix = formulas.axes_over(extra), is_active = is_active, parts = {} }, Backward)
  for position, output in ipairs(outputs) do backward:add(output, heads[position]) end
  backward:through_all(order, is_leaf or {})
  local gradients = {}
  for position, input in ipairs(inputs) do gradients[position] = backward:gradient_of(input) end
  return gradients
end

local function identity_for(output)
  local rows, columns = formulas.axes_over(output.shape), formulas.axes_over(output.shape)
  local is_same = tir.const(true)
  for position, row in ipairs(rows) do is_same = tir.all(is_same, row:eq(columns[position])) end
  return tabulate("identity", lists.join(rows, columns), is_same:astype(output.dtype))
end

local function check_tensor(what, value)
  if ir.kind(value) ~= "TeTensor" then
    errors.raise("te.gradient: %s must be a te tensor, not %s", what, errors.describe(value))
  elseif not is_float(value) then
    errors.raise("te.gradient: %s must hold floats, but '%s' is %s", what, value.name, value.dtype)
  end
end

local function check_head(head, output)
  check_tensor("the head", head)
  local extra = #head.shape - #output.shape
  local fits = extra >= 0 and head.dtype == output.dtype
  for position, extent in ipairs(output.shape) do
    fits = fits and arith.equal(head.shape[extra + position], extent)
  end
  if fits then return extra end
  errors.raise("te.gradient: the head is %s %s, but must be %s and end in the output's shape %s",
    head.dtype, head.shape, output.dtype, output.shape)
end

---For each input, the head times the Jacobian of the output by that input.
---@param output tvm.TeTensor
---@param inputs tvm.TeTensor|tvm.TeTensor[] Any tensors that the output is computed from.
---@param head? tvm.TeTensor Of the output's shape, after any axes that the results then start with.
---By default the identity, so that the results are the Jacobians.
---@return tvm.TeTensor ...
function gradient.of(output, inputs, head)
  check_tensor("the output", output)
  inputs = lists.of(inputs or false)
  for _, input in ipairs(inputs) do check_tensor("an input", input) end
  head = head or identity_for(output)
  local extra_count = check_head(head, output)
  local extra = { table.unpack(head.shape, 1, extra_count) }
  local found, results = gradient.backward({ output }, { head }, inputs), {}
  for position, input in ipairs(inputs) do
    local axes = formulas.axes_over(lists.join(extra, input.shape))
    local part = found[position]
    results[position] = part and not rawequal(part, head) and part
      or tabulate(input.name .. "_grad", axes, part and read(part, axes)
        or tir.const(0, input.dtype))
  end
  return table.unpack(results)
end

return gradient
