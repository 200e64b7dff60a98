-- The operators of Python's own values. Where a name also has a translation, that serves the calls
-- with tensors.

local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shared = require("tvm.frontend.pytorch.program.builtins.shared")
local values = require("tvm.frontend.pytorch.program.values")

local NONE = values.NONE
local items_of = values.items
local kind_of = values.kind
local define = shared.define
local check_length = shared.check_length
local known_integer = shared.known_integer
local are_equal = shared.are_equal
local text_of = shared.text_of

require("tvm.frontend.pytorch.program.builtins.containers")
require("tvm.frontend.pytorch.program.builtins.numbers")

-- Values of any kind.

define("eq python::eq", are_equal)
define("ne python::ne", function(node, a, b)
  return scalars.apply(node, "logical_not", are_equal(node, a, b))
end)
define("__is__", function(_, a, b) return rawequal(a, b) end)
define("__isnot__", function(_, a, b) return not rawequal(a, b) end)
define("_unwrap_optional prim::unchecked_unwrap_optional", function(_, a) return a end)

define("add python::add", function(node, a, b)
  if scalars.dtype(a) then return scalars.combine(node, "add", a, b) end
  local is_text = kind_of(a) == "str"
  local joined = is_text and a .. values.expect(b, "str") or lists.join(items_of(a), items_of(b))
  check_length(#joined)
  return is_text and joined or values.list(joined)
end)

define("mul python::mul", function(node, a, b)
  if values.has_items(b) then a, b = b, a end
  if not values.has_items(a) then return scalars.combine(node, "multiply", a, b) end
  local items, count, repeated = items_of(a), known_integer(node, b), {}
  check_length(math.max(#items, 1) * (count + 0.0))
  for _ = 1, count do table.move(items, 1, #items, #repeated + 1, repeated) end
  return values.list(repeated)
end)

define("str", function(_, value) return text_of(value) end)

define("format", function(_, text, ...)
  local given, count = { ... }, 0
  text = values.expect(text, "str"):gsub("{}", function()
    count = count + 1
    return text_of(given[count])
  end)
  check_length(#text)
  return text
end)

define("startswith", function(_, text, start)
  return values.expect(text, "str"):sub(1, #values.expect(start, "str")) == start
end)

-- The process that runs the model: it infers, on a processor.

local function giving(value) return function() return value end end

define("warn prim::Print set_grad_enabled _assert_tensor_metadata", giving(NONE))
define([[is_grad_enabled is_autocast_enabled is_autocast_cpu_enabled _get_tracing_state
  prim::is_nested prim::is_cuda prim::is_xpu prim::is_mps prim::is_meta prim::is_sparse
  prim::is_mkldnn prim::requires_grad is_complex _nested_tensor_from_mask_left_aligned]],
    giving(false))
define("is_scripting prim::is_cpu", giving(true))
define("device prim::device", giving(values.DEVICE))
define("prim::type", giving("cpu"))
define("prim::layout", giving(0))

define("prim::RaiseException", function(node, message) node.run:raise(text_of(message)) end)

define("_assert_scalar _assert", function(node, condition, message)
  node.run:require(node, condition, text_of(message))
  return NONE
end)

define("sym_constrain_range_for_size", giving(NONE))

return shared.by_name
