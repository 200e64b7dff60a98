-- One step of each recurrent layer, as ONNX defines it, on tensors { ..., batch, hidden }.
--
-- A step takes the product of the input with its weights, the recurrent weights, a vector of the
-- cell's own (which may be absent), and the states. It gives the new states.

local errors = require("tvm.runtime.errors")

local function plain(op) return function(ops, x) return ops:call(op, { x }) end end

local function with_alpha(op)
  return function(ops, x, alpha) return ops:call(op, { x }, { alpha = alpha }) end
end

-- `alpha` and `beta` are the defaults, of the functions that have them.
local ACTIVATIONS = {
  sigmoid = { apply = plain("sigmoid") },
  tanh = { apply = plain("tanh") },
  relu = { apply = plain("nn.relu") },
  softplus = { apply = plain("nn.softplus") },
  leaky_relu = { apply = with_alpha("nn.leaky_relu"), alpha = 0.01 },
  elu = { apply = with_alpha("nn.elu"), alpha = 1.0 },
  softsign = { apply = plain("nn.softsign") },
  thresholded_relu = { apply = with_alpha("nn.thresholded_relu"), alpha = 1.0 },
  affine = {
    apply = function(ops, x, alpha, beta) return ops:add(ops:multiply(x, alpha), beta) end,
    alpha = 1.0,
    beta = 0.0,
  },
  scaled_tanh = {
    apply = function(ops, x, alpha, beta)
      return ops:multiply(ops:call("tanh", { ops:multiply(x, beta) }), alpha)
    end,
    alpha = 1.0,
    beta = 1.0,
  },
  hard_sigmoid = {
    apply = function(ops, x, alpha, beta)
      return ops:call("nn.hard_sigmoid", { x }, { alpha = alpha, beta = beta })
    end,
    alpha = 0.2,
    beta = 0.5,
  },
}

---The activations of every direction. Each takes the next alpha and beta, if it has any.
local function activations_of(ops, attrs)
  local functions, used = {}, { alpha = 0, beta = 0 }
  local function parameter(activation, name)
    if not activation[name] then return nil end
    used[name] = used[name] + 1
    return (attrs["activation_" .. name] or {})[used[name]] or activation[name]
  end
  for position, name in ipairs(attrs.activations) do
    local activation = ACTIVATIONS[name]
    if not activation then errors.raise("there is no activation '%s'", name) end
    local alpha, beta = parameter(activation, "alpha"), parameter(activation, "beta")
    functions[position] = function(x) return activation.apply(ops, x, alpha, beta) end
  end
  return functions
end

---@class tvm.Step
---@field ops tvm.Composer
---@field attrs table
---@field hidden tvm.Dim
---@field functions function[]
local Step = {}
Step.__index = Step

---Some neighbouring gates' share of an axis: the last by default.
function Step:gates(x, first, count, axis)
  return self.ops:slice(x, axis or -1, first * self.hidden, (first + (count or 1)) * self.hidden)
end

function Step:activate(number, x)
  local limit = self.attrs.clip
  if limit then x = self.ops:call("clip", { x }, { a_min = -limit, a_max = limit }) end
  return self.functions[number](x)
end

function Step:recur(state, weight, plus)
  return self.ops:add(self.ops:call("nn.dense", { state, weight }), plus)
end

local function rnn(step, input, weight, _, state)
  return step:activate(1, step:recur(state, weight, input))
end

-- The gates are update, reset and candidate. `bias` is the candidate's recurrent one.
local function gru(step, input, weight, bias, state)
  local ops, is_linear_first = step.ops, step.attrs.linear_before_reset
  local rows = is_linear_first and weight or step:gates(weight, 0, 2, 0)
  local recurred = ops:call("nn.dense", { state, rows })
  local function gate(number)
    return step:activate(1, ops:add(step:gates(input, number), step:gates(recurred, number)))
  end
  local update, reset = gate(0), gate(1)
  local memory = is_linear_first and ops:multiply(reset, ops:add(step:gates(recurred, 2), bias))
    or step:recur(ops:multiply(reset, state), step:gates(weight, 2, 1, 0), bias)
  local candidate = step:activate(2, ops:add(step:gates(input, 2), memory))
  return ops:add(ops:multiply(ops:subtract(1, update), candidate), ops:multiply(update, state))
end

-- The gates are input, output, forget and candidate.
local function lstm(step, input, weight, peepholes, state, cell)
  local ops, sums = step.ops, step:recur(state, weight, input)
  local function gate(number, seen)
    local sum = step:gates(sums, number)
    if peepholes then sum = ops:add(sum, ops:multiply(step:gates(peepholes, number), seen)) end
    return step:activate(1, sum)
  end
  local admit = gate(0, cell)
  local keep = step.attrs.input_forget and ops:subtract(1, admit) or gate(2, cell)
  local candidate = step:activate(2, step:gates(sums, 3))
  local new_cell = ops:add(ops:multiply(keep, cell), ops:multiply(admit, candidate))
  local limit = step.attrs.cell_clip
  if limit then new_cell = ops:call("clip", { new_cell }, { a_min = -limit, a_max = limit }) end
  return ops:multiply(gate(1, new_cell), step.functions[3](new_cell)), new_cell
end

local cells = {}

---@type table<string, { step: function, gates: integer, states: integer, activations: string[] }>
cells.kinds = {
  rnn = { step = rnn, gates = 1, states = 1, activations = { "tanh" } },
  gru = { step = gru, gates = 3, states = 1, activations = { "sigmoid", "tanh" } },
  lstm = { step = lstm, gates = 4, states = 2, activations = { "sigmoid", "tanh", "tanh" } },
}

---@param ops tvm.Composer
---@param attrs table Those of `nn.recurrence`.
---@param input any
---@param weight any
---@param own any
---@param states any[]
---@return any[] states
function cells.step(ops, attrs, input, weight, own, states)
  local kind, all = cells.kinds[attrs.cell], activations_of(ops, attrs)
  local first = attrs.first_activation + 1
  local step = setmetatable({
    ops = ops,
    attrs = attrs,
    hidden = weight.shape[2],
    functions = table.move(all, first, first + #kind.activations - 1, 1, {}),
  }, Step)
  return { kind.step(step, input, weight, own, table.unpack(states)) }
end

return cells
