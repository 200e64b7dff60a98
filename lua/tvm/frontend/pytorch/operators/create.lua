-- PyTorch's operators that make tensors, copy them and change their dtypes.

local computed = require("tvm.frontend.common.computed")
local define = require("tvm.frontend.pytorch.program.signatures").define
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local values = require("tvm.frontend.pytorch.program.values")

local CONTIGUOUS = { layout = true }

---Each way to give a shape and a dtype, for an operator that fills a tensor.
---@param name string
---@param params string Those after the shape.
---@param make fun(node: tvm.TorchCall, shape: tvm.Dim[], dtype: string?, ...): tvm.Value
local function define_filling(name, params, make, has_new)
  local function translate(node, shape, default, ...)
    local count = select("#", ...)
    return make(node, shape, select(count, ...) or default, ...)
  end
  params = params .. ", *, dtype=None"
  define(name, "size[] size" .. params, function(node, shape, ...)
    return translate(node, shape, nil, ...)
  end, CONTIGUOUS)
  define(name .. "_like", "self" .. params, function(node, x, ...)
    return translate(node, x.shape, x.dtype, ...)
  end)
  if not has_new then return end
  define("new_" .. name, "self, size[] size" .. params, function(node, x, shape, ...)
    return translate(node, shape, x.dtype, ...)
  end, CONTIGUOUS)
end

for name, fill in pairs({ zeros = 0, ones = 1, empty = 0 }) do
  define_filling(name, "", function(node, shape, dtype)
    return node:full(shape, fill, dtype or "float32")
  end, true)
end

local FIRST_VERSION_WITH_INTEGER_FILLS = 5

define_filling("full", ", Scalar fill_value", function(node, shape, dtype, fill)
  local is_old = (node.run.version or math.huge) < FIRST_VERSION_WITH_INTEGER_FILLS
  return node:full(shape, fill, dtype or is_old and "float32" or node.common_dtype({ fill }))
end, true)

for name, op in pairs({ rand = "random.uniform", randn = "random.normal" }) do
  define_filling(name, "", function(node, shape, dtype)
    return node:apply(op, computed.random_key(node), { shape = shape, dtype = dtype })
  end)
end

define("randint", "int low, int high, size[] size, *, dtype=None",
  function(node, low, high, shape, dtype)
    local attrs = { shape = shape, dtype = "float64", low = low, high = high }
    return node:cast(node:apply("floor",
      node:apply("random.uniform", computed.random_key(node), attrs)), dtype or "int64")
  end)

define("multinomial", "self, int num_samples, replacement=False",
  function(node, weights, count, replaces)
    if count > 1 and not replaces then
      errors.raise("several samples without replacement are not supported")
    end
    local logits = node:apply("log", node:reshape(weights, { -1, weights:dim(-1) }))
    local samples = node:apply("random.multinomial", computed.random_key(node), logits,
      { sample_size = count, dtype = "int64" })
    return #weights.shape == 1 and node:reshape(samples, { count }) or samples
  end)

define("empty_strided empty_permuted", "size[] size, size[] order, *, dtype=None",
  function(node, shape, _, dtype)
    return node:full(shape, 0, dtype or "float32")
  end)

define("scalar_tensor", "Scalar s, *, dtype=None", function(node, number, dtype)
  return node:value(number, dtype or "float32")
end)

define("prim::NumToTensor", "Scalar a", function(node, number)
  return scalars.value(node, number)
end)

local function add_elements(data, elements, shape, depth)
  if not values.has_items(data) then
    if not scalars.dtype(data) then
      errors.raise("a tensor cannot be made of a %s", values.kind(data))
    end
    return table.insert(elements, data)
  end
  local items = values.items(data)
  if #items ~= (shape[depth] or #items) or depth > 32 then
    errors.raise("the rows differ in length")
  end
  shape[depth] = #items
  for _, item in ipairs(items) do add_elements(item, elements, shape, depth + 1) end
end

define("as_tensor", "data, *, dtype=None", function(node, x, dtype)
  return node:cast(x, dtype or x.dtype)
end, { view = "same" })

define("tensor as_tensor", "any data, *, dtype=None", function(node, data, dtype)
  local elements, shape, is_known = {}, {}, true
  add_elements(data, elements, shape, 1)
  if #elements == 0 then return node:full(shape, 0, dtype or "float32") end
  for _, element in ipairs(elements) do is_known = is_known and scalars.is_known(element) end
  local own = assert(scalars.dtype(elements[1]))
  local vector = is_known and relay.const(nd.array(elements, { dtype = own }))
    or node:call("stack", lists.map(elements, function(element)
      return node:value(element, own)
    end))
  return node:cast(node:reshape(vector, shape), dtype or node.common_dtype(elements))
end, CONTIGUOUS)

local function arange(node, first, stop, step, dtype)
  local own = node.common_dtype({ first, stop, step })
  local function bound(number)
    return node:value(number, dtypes.is_float(own) and "float64" or "int64")
  end
  return node:cast(computed.range(node, bound(first), bound(stop), bound(step)), dtype or own)
end

define("arange", "Scalar end, *, dtype=None", function(node, stop, dtype)
  return arange(node, 0, stop, 1, dtype)
end)
define("arange", "Scalar start, Scalar end, Scalar step=1, *, dtype=None", arange)

define("linspace", "Scalar start, Scalar end, size steps=100, *, dtype=None",
  function(node, first, last, count, dtype)
    first, last = node:value(first, "float64"), node:value(last, "float64")
    local intervals = node:apply("maximum", node:value(count - 1, "float64"), 1)
    local span = node:apply("multiply", node:cast(node:range(count), "float64"),
      node:apply("subtract", last, first))
    return node:cast(node:apply("add", first, node:apply("divide", span, intervals)),
      dtype or "float32")
  end)

define("eye", "size n, size m=None, *, dtype=None", function(node, rows, columns, dtype)
  return node:call("eye", {}, { shape = { rows, columns or rows }, dtype = dtype })
end)

define("fill", "self, Operand value", function(node, x, fill)
  return node:full(x.shape, fill, x.dtype)
end)
define("zero", "self", function(node, x) return node:full(x.shape, 0, x.dtype) end)
define("clone", "self", function(_, x) return x end, { quantized = "moves" })

define("copy", "self, src, non_blocking=False", function(node, x, source)
  local extra = #source.shape - #x.shape
  if extra > 0 then source = node:reshape(source, { table.unpack(source.shape, extra + 1) }) end
  return node:broadcast(node:cast(source, x.dtype), x.shape)
end)

local function convert(node, x, dtype, _, copies)
  local converted = node:cast(x, dtype or x.dtype)
  return copies and node:apply("identity", converted) or converted
end

local SAME, HOW = { view = "same" }, ", non_blocking=False, copy=False, any memory_format=None"

define("to", "self, dtype=None" .. HOW, convert, SAME)
define("to", "self, device? device, dtype=None" .. HOW, function(node, x, _, ...)
  return convert(node, x, ...)
end, SAME)
define("to type_as", "self, other" .. HOW, function(node, x, other, ...)
  return convert(node, x, other.dtype, ...)
end, SAME)
define("to", "self, non_blocking=False, copy=False", function(node, x, ...)
  return convert(node, x, nil, ...)
end, SAME)
define("_to_copy", "self, *, dtype=None", convert)
define("cpu requires_grad", "self, requires_grad=True", function(_, x) return x end, SAME)
