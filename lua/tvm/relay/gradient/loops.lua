-- Gradient rules of the operators whose computes are recurrences.

local cells = require("tvm.topi.nn.cells")
local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")
local rules = require("tvm.relay.gradient.rules")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")
local tir = require("tvm.tir")

local full, reshape = rules.full, rules.reshape

rules.define("cumsum", function(dy, _, attrs)
  return relay.cumsum(dy, tables.with(attrs, { reverse = not attrs.reverse }))
end)

---Running totals by doubling: after each round an element holds twice as many of those before it.
local function define_running(name, identity, combine)
  rules.define_as(name, function(attrs, x)
    local length = x:dim(attrs.axis)
    if type(length) ~= "number" then errors.raise("its axis must have a fixed extent") end
    local function shifted(value, distance)
      local before, after = {}, {}
      for position = 1, #x.shape do before[position], after[position] = 0, 0 end
      local position = shapes.position(attrs.axis, #x.shape)
      before[position] = attrs.reverse and -distance or distance
      after[position] = -before[position]
      return relay.nn.pad(value, { pad_before = before, pad_after = after, pad_value = identity })
    end
    local distance = 1
    while distance < length do x, distance = combine(x, shifted(x, distance)), 2 * distance end
    return attrs.exclusive and length > 0 and shifted(x, 1) or x
  end)
end

define_running("cumprod", 1, function(a, b) return a * b end)
define_running("logcumsumexp", -math.huge, function(a, b)
  return relay.logsumexp(relay.stack({ a, b }), { axis = 0 })
end)

rules.define("signal.chirp_transform", function(dy, _, attrs, x)
  local back = relay.signal.chirp_transform(dy, { sign = -attrs.sign })
  return relay.narrow(back, { axis = 2, length = x:dim(2) })
end)

-- By cofactors, which a singular matrix has too.
rules.define("det", function(dy, _, _, x)
  local size, rank = x:dim(-1), #x.shape
  local places = relay.arange({ stop = size, dtype = "int64" })
  local kept, gone =
    relay.arange({ stop = size - 1, dtype = "int64" }), reshape(places, { size, 1 })
  local others = kept + kept:ge(gone):astype("int64")
  local minors = relay.take(relay.take(x, others, { axis = -1 }), others, { axis = -3 })
  local axes = lists.join(shapes.slice(shapes.axes_from(0, rank), 1, rank - 1),
    { rank, rank - 1, rank + 1 })
  local signs = (1 - (gone + places) % 2 * 2):astype(x.dtype)
  return relay.det(relay.transpose(minors, { axes = axes })) * signs
    * reshape(dy, lists.join(dy.shape, { 1, 1 }))
end)

---`state, rows = body(step, state...)` for each step from 0.
---@return tvm.Value[] state The last.
---@return tvm.Value[] stacks
local function for_each_step(count, initial, body)
  local first, stop = make.const(0, "int64"), full({}, count, "int64")
  local results = { relay.loop(first:lt(stop), lists.join({ first }, initial), function(step, ...)
    local state, rows = body(step, ...)
    return (step + 1):lt(stop), lists.join({ step + 1 }, state), rows
  end) }
  return shapes.slice(results, 2, #initial + 1), shapes.slice(results, #initial + 2)
end

local graph_ops = composite.composer(relay.call)

rules.define_as("nn.recurrence", function(attrs, input, weight, ...)
  local rest, state_count, count = { ... }, cells.kinds[attrs.cell].states, input:dim(0)
  local own, lengths = rest[state_count + 1], rest[state_count + 2]
  lengths = lengths and relay.minimum(relay.maximum(lengths:astype("int64"), 0), count)
  local function in_order(x)
    if not attrs.reverse then return x end
    if not lengths then return relay.flip(x, { axis = 0 }) end
    return relay.reverse_sequence(x, lengths, { seq_axis = 0, batch_axis = 1 })
  end
  input = in_order(input)
  local last, stacks = for_each_step(count, shapes.slice(rest, 1, state_count), function(step, ...)
    local old = { ... }
    local new = cells.step(graph_ops, attrs, relay.take(input, step), weight, own, old)
    if not lengths then return new, { new[1] } end
    local is_running = relay.expand_dims(step:lt(lengths), { axis = 1 })
    for number, state in ipairs(new) do
      new[number] = relay.where(is_running, state, old[number])
    end
    return new, { relay.where(is_running, new[1], 0) }
  end)
  return in_order(reshape(stacks[1], lists.join({ count }, last[1].shape))), table.unpack(last)
end)

rules.define_as("nn.linear_attention", function(attrs, query, key, value, initial, decay, beta)
  local batch, time, heads, width = table.unpack(value.shape)
  local size, outputs = key:dim(3), shapes.product({ tir.max(heads, query:dim(2)) })
  local function with_heads(x, count)
    return relay["repeat"](x, { axis = 2, repeats = count // x:dim(2) })
  end
  query, key = with_heads(query, outputs), with_heads(key, heads)
  decay = relay.broadcast_to(decay:astype(value.dtype), { shape = key.shape })
  beta = relay.broadcast_to(beta:astype(value.dtype), { shape = { batch, time, heads } })
  local last, stacks = for_each_step(time, { initial:astype(value.dtype) }, function(step, state)
    local function now(x, rows, columns)
      return reshape(relay.take(x, step, { axis = 1 }), { batch, heads, rows, columns })
    end
    state = state * relay.exp(now(decay, size, 1))
    local change = now(value, 1, width)
    if attrs.delta then change = change - relay.matmul(now(key, 1, size), state) end
    state = state + now(key, size, 1) * now(beta, 1, 1) * change
    local result = relay.matmul(now(query, outputs // heads, size), state)
    return { state }, { result, attrs.history and state or nil }
  end)
  local function by_batch(stack) return relay.transpose(stack, { axes = { 1, 0, 2, 3, 4 } }) end
  local result = reshape(by_batch(stacks[1]), { batch, time, outputs, width })
  return result * (attrs.scale or relay.rsqrt(full({}, size, value.dtype))),
    last[1]:astype(initial.dtype), stacks[2] and by_batch(stacks[2]):astype(initial.dtype)
end)
