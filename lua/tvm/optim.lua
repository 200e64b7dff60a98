-- tvm.optim: optimizers that change a table of weights in place, each tensor in one pass.

local collector = require("tvm.jit.collector")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local grad = require("tvm.jit.grad")
local jit = require("tvm.jit")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local options = require("tvm.runtime.options")
local script = require("tvm.script")
local tree = require("tvm.runtime.tree")

local optim = {}

local DESCENT = script.new([[
  function(gradient, weights, rate, decay)
    for i in parallel(#weights) do
      weights[i] = weights[i] - rate * (gradient[i] + decay * weights[i])
    end
  end
]])

-- Nesterov's step is `gradient + momentum * velocity`, and the plain one is the velocity.
local MOMENTUM = script.new([[
  function(gradient, weights, velocity, rate, decay, momentum, of_gradient, of_velocity)
    for i in parallel(#weights) do
      local push = gradient[i] + decay * weights[i]
      local moved = momentum * velocity[i] + push
      velocity[i] = moved
      weights[i] = weights[i] - rate * (of_gradient * push + of_velocity * moved)
    end
  end
]])

local ADAM = script.new([[
  function(gradient, weights, mean, square, rate, kept, beta1, gain1, beta2, gain2, epsilon)
    for i in parallel(#weights) do
      local first = beta1 * mean[i] + gain1 * gradient[i]
      local second = beta2 * square[i] + gain2 * gradient[i] * gradient[i]
      mean[i], square[i] = first, second
      weights[i] = kept * weights[i] - rate * first / (math.sqrt(second) + epsilon)
    end
  end
]])

---@class tvm.OptimizerSlot
---@field path string
---@field keys any[] From the root of the weights.
---@field weight tvm.NDArray
---@field shape integer[]
---@field dtype string
---@field args any[] Flat views of the weight and of its moments, and then the method's scalars.
---@field kernel? tvm.Kernel

---@class tvm.OptimizerMethod
---@field script tvm.Script
---@field moments string[]
---@field scalars fun(rate: number, steps: integer): number[]

---@class tvm.Optimizer
---@field rate number It may be changed between steps.
---@field state table All that it remembers, as tensors: `steps`, and moments nested as the weights.
---@field package weights table
---@field package name string
---@field package kilobytes integer Of all the weights.
---@field package links { holder: table, key: any, value: any, path: string }[] To its tensors.
---@field package slots tvm.OptimizerSlot[]
---@field package method tvm.OptimizerMethod
local Optimizer = {}
Optimizer.__index = Optimizer

function Optimizer:__newindex(key)
  errors.raise("%s: there is no field '%s' to set; only `rate` may change between steps", self.name,
    tostring(key))
end

local FLAT = { -1 }

local function flat_view(tensor)
  local is_compact, view = pcall(tensor.reshape, tensor, FLAT)
  return is_compact and view or nil
end

---@param slot tvm.OptimizerSlot
local function fits(gradient, slot)
  local shape = slot.shape
  if not nd.is_tensor(gradient) or gradient.dtype ~= slot.dtype or gradient.ndim ~= #shape then
    return false
  end
  for position = 1, #shape do
    if gradient:dim(position - 1) ~= shape[position] then return false end
  end
  return true
end

local function look_up(root, keys)
  for depth = 1, #keys do root = type(root) == "table" and root[keys[depth]] or nil end
  return root
end

local function layout_text(value)
  return nd.is_tensor(value) and ("%s %s"):format(value.dtype, value.shape)
    or errors.describe(value)
end

---A step would change the old tensor, which nothing reads any more.
---@param self tvm.Optimizer
local function check_not_replaced(self)
  local links = self.links
  for number = 1, #links do
    local link = links[number]
    if link.holder[link.key] ~= link.value then
      errors.raise("%s: '%s' has been replaced; change tensors in place, with :copyfrom or "
        .. "nd.load(path, { into = ... })", self.name, link.path)
    end
  end
end

---@param self tvm.Optimizer
---@param gradients tvm.NDArray[] Flat, one for each slot. They are freed.
local function update(self, gradients)
  check_not_replaced(self)
  local rate, counter = self.rate, self.state.steps
  if type(rate) ~= "number" or not (rate >= 0 and rate < math.huge) then
    errors.raise("%s: the rate must be a number of at least 0, not %s", self.name,
      errors.describe(rate))
  end
  local steps = counter:get() + 1
  local scalars = self.method.scalars(rate + 0.0, steps)
  for position, slot in ipairs(self.slots) do
    local gradient, args = gradients[position], slot.args
    table.move(scalars, 1, #scalars, #self.method.moments + 2, args)
    slot.kernel = slot.kernel or self.method.script:specialize(gradient, table.unpack(args))
    slot.kernel(gradient, table.unpack(args))
    gradient:free()
  end
  counter:set(steps)
end

local function check_method(self, name)
  if getmetatable(self) == Optimizer then return end
  errors.raise("%s is a method; write optimizer:%s(...)", name, name)
end

---Move the weights. If a gradient does not fit, none of them changes.
---@param gradients table|tvm.NDArray With the keys and shapes of the weights.
function Optimizer:step(gradients)
  check_method(self, "step")
  local views = {}
  for position, slot in ipairs(self.slots) do
    local gradient = look_up(gradients, slot.keys)
    if not fits(gradient, slot) then
      errors.raise("%s: '%s' is %s, but its gradient is %s", self.name, slot.path,
        layout_text(slot.weight), layout_text(gradient))
    end
    views[position] = flat_view(gradient) or flat_view(gradient:copy())
  end
  update(self, views)
  collector.report(self.kilobytes)
end

---A function of the loss's other arguments that takes one step, and returns what the loss did.
---The gradients' memory is used again at once, whatever the collector does.
---@param loss function Takes the weights first.
---@return fun(...: any): tvm.NDArray, ...: any
function Optimizer:minimizer(loss)
  check_method(self, "minimizer")
  local differentiated = grad.value_and_grad(loss)
  local function flattened(value, gradients, ...)
    return lists.map(self.slots, function(slot)
      return look_up(gradients, slot.keys):reshape(FLAT)
    end), value, ...
  end
  local compute = jit.wrap(function(...) return flattened(differentiated(...)) end, {}, loss)
  local function descend(gradients, ...)
    if not nd.is_tensor((...)) then
      errors.raise("%s: a step changes tensors, so it cannot be traced; call it directly",
        self.name)
    end
    update(self, gradients)
    return ...
  end
  return function(...) return descend(compute(self.weights, ...)) end
end

local function slots_of(name, weights)
  local slots, paths = {}, {}
  tree.map(name, weights, "weights", function(weight, path, keys)
    if not (nd.is_tensor(weight) and (weight.dtype == "float32" or weight.dtype == "float64")) then
      errors.raise("%s: '%s' must be a tensor of float32 or float64, not %s", name, path,
        layout_text(weight))
    elseif paths[weight] then
      errors.raise("%s: '%s' and '%s' are one tensor; list it once", name, paths[weight], path)
    end
    local flat = flat_view(weight) or errors.raise("%s: '%s' is a strided view", name, path)
    slots[#slots + 1] = { path = path, keys = lists.join(keys), weight = weight, args = { flat },
      shape = weight.shape, dtype = weight.dtype }
    paths[weight] = path
  end)
  if #slots == 0 then errors.raise("%s: there are no weights", name) end
  return slots
end

local function kilobytes_of(slots)
  local bits = 0
  for _, slot in ipairs(slots) do bits = bits + slot.weight.size * dtypes.bits(slot.dtype) end
  return bits // (8 * 1024) + 1
end

local function add_links(links, holder, key, path)
  local value = holder[key]
  links[#links + 1] = { holder = holder, key = key, value = value, path = path }
  for inner in next, type(value) == "table" and value or {} do
    add_links(links, value, inner, path .. "." .. inner)
  end
end

---@param method tvm.OptimizerMethod
local function new(name, weights, rate, method)
  local self = { name = name, rate = rate, method = method, slots = slots_of(name, weights) }
  self.weights, self.state = weights, { steps = nd.zeros({}, { dtype = "int64" }) }
  for _, moment in ipairs(method.moments) do
    self.state[moment] = tree.map(name, weights, "", function(weight)
      return nd.zeros(weight.shape, { dtype = weight.dtype })
    end)
    for _, slot in ipairs(self.slots) do
      table.insert(slot.args, flat_view(look_up(self.state[moment], slot.keys)))
    end
  end
  self.kilobytes, self.links = kilobytes_of(self.slots), {}
  add_links(self.links, self, "weights", "weights")
  add_links(self.links, self, "state", "state")
  return setmetatable(self, Optimizer)
end

local IS_FRACTION = { momentum = true, beta1 = true, beta2 = true }

local function settings_of(name, given, defaults)
  local types = {}
  for key, default in pairs(defaults) do types[key] = type(default) end
  local settings = options.check(name, given, types)
  for key, default in pairs(defaults) do
    local value, limit = settings[key], IS_FRACTION[key] and 1 or math.huge
    if type(value) == "number" and not (value >= 0 and value < limit) then
      errors.raise("%s: %s must be at least 0%s, not %s", name, key,
        IS_FRACTION[key] and " and less than 1" or "", value)
    end
    if value == nil then value = default end
    settings[key] = type(value) == "number" and value + 0.0 or value
  end
  return settings
end

---Gradient descent, as PyTorch's SGD. The decay is added to the gradient.
---@param weights table|tvm.NDArray
---@param given? { rate: number?, momentum: number?, nesterov: boolean?, weight_decay: number? }
---@return tvm.Optimizer
function optim.sgd(weights, given)
  local name = "optim.sgd"
  local settings =
    settings_of(name, given, { rate = 0.01, momentum = 0, nesterov = false, weight_decay = 0 })
  local decay, momentum = settings.weight_decay, settings.momentum
  if momentum == 0 then
    return new(name, weights, settings.rate,
      { script = DESCENT, moments = {}, scalars = function(rate) return { rate, decay } end })
  end
  local of_gradient, of_velocity = 0.0, 1.0
  if settings.nesterov then of_gradient, of_velocity = 1.0, momentum end
  local function scalars(rate) return { rate, decay, momentum, of_gradient, of_velocity } end
  return new(name, weights, settings.rate,
    { script = MOMENTUM, moments = { "velocity" }, scalars = scalars })
end

---Adam. The decay shrinks the weights directly, as in PyTorch's AdamW.
---@param weights table|tvm.NDArray
---@param given? table<"rate"|"beta1"|"beta2"|"epsilon"|"weight_decay", number>
---@return tvm.Optimizer
function optim.adam(weights, given)
  local name = "optim.adam"
  local settings = settings_of(name, given,
    { rate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8, weight_decay = 0 })
  local beta1, beta2 = settings.beta1, settings.beta2
  -- The moments start at zero. Their corrections go into the rate and epsilon, outside the loop.
  local function scalars(rate, steps)
    local root = math.sqrt(1 - beta2 ^ steps)
    return { rate * root / (1 - beta1 ^ steps), 1 - rate * settings.weight_decay,
      beta1, 1 - beta1, beta2, 1 - beta2, settings.epsilon * root }
  end
  return new(name, weights, settings.rate,
    { script = ADAM, moments = { "mean", "square" }, scalars = scalars })
end

return optim
