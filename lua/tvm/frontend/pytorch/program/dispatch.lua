-- Calling one of PyTorch's operators: on the graph values of its tensors, and then giving the
-- results their memory. `add_`, `add(out=)` and `view_copy` come from the plain operator.

local builtins = require("tvm.frontend.pytorch.program.builtins")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signatures = require("tvm.frontend.pytorch.program.signatures")
local slices = require("tvm.frontend.pytorch.slices")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local translations = require("tvm.frontend.pytorch.translations")
local values = require("tvm.frontend.pytorch.program.values")

local dispatch = {}

local CHANNELS_LAST = { [2] = true, [3] = true }

---The translation that serves an operator, and how.
---@param op string
---@return string? base
---@return "in place"|"copy"|nil variant
function dispatch.resolve(op)
  if translations[op] then return op end
  local base = op:match("^(.*[^_])_$") or op:gsub("::__i(%l+__)$", "::__%1")
  if translations[base] then return base, "in place" end
  base = op:match("^(.*)_copy$")
  if translations[base] then return base, "copy" end
end

---@param op string
---@return boolean
function dispatch.is_known(op) return builtins[op] ~= nil or dispatch.resolve(op) ~= nil end

local function is_tensor(value) return values.kind(value) == "tensor" end

---An elementwise result has the strides of its operands.
local function are_contiguous(given)
  for _, value in ipairs(given) do
    for _, item in ipairs(values.kind(value) == "list" and lists.of(value.items) or { value }) do
      if is_tensor(item) and not item.is_contiguous then return nil end
    end
  end
  return true
end

local function wrap(result, wrap_tensor)
  if result == nil then return values.NONE end
  if make.is_tensor(result) then return wrap_tensor(result) end
  if values.kind(result) == "quantized" then
    return tensors.new(result.value, nil, result.quantization)
  elseif values.kind(result) == "table" then
    return values.list(lists.map(result, function(item) return wrap(item, wrap_tensor) end))
  end
  return result
end

---@param place? integer Which of the parts it is, if there are several.
local function view_of(call, result, place)
  local node, form, base, args = call.node, call.form, call.first, call.args
  local function read_all(whole)
    return form.apply(node, whole, table.unpack(args, 2, #form.params))
  end
  local step = { whole = args[1], part = result, keeps_order = form.view ~= "part" }
  function step.read(whole) return place and read_all(whole)[place] or read_all(whole) end
  function step.write(whole, part)
    if step.keeps_order then return node:reshape(part, whole.shape) end
    if not form.restore then return slices.restore(node, whole, part, step.read) end
    local parts = place and shapes.with(read_all(whole), place, part) or part
    return form.restore(node, whole, parts, table.unpack(args, 2, #form.params))
  end
  local is_contiguous = base.is_contiguous
  if not step.keeps_order and not (is_contiguous and form.is_contiguous) then
    is_contiguous = nil
  elseif not step.keeps_order then
    is_contiguous = form.is_contiguous(args[1], result, table.unpack(args, 2, #form.params))
  end
  return tensors.view(base, step, is_contiguous)
end

local function fresh(call, result)
  local form, first = call.form, call.first
  local is_contiguous = form.layout or are_contiguous(call.given)
  if CHANNELS_LAST[call.memory_format] then is_contiguous = nil end
  local own = first and (form.quantized or form.view) and first.quantization
  if own and form.quantized and form.quantized ~= "moves" then
    own = form.quantized == "same" and own or form.quantized
    result = call.node:quantize(result, own, tensors.read(first).dtype).value
  elseif own and result.dtype ~= tensors.read(first).dtype then
    own = nil
  end
  return tensors.new(result, is_contiguous, own)
end

local function entangled(tensor, sources)
  for _, source in ipairs(values.items(sources)) do tensors.entangle(tensor, source) end
  return tensor
end

local function with_memory(call, result, place)
  local view, first = call.variant ~= "copy" and call.form.view, call.first
  local is_same = rawequal(result, call.args[1])
  if view == "unknown" then return entangled(fresh(call, result), call.given[1]) end
  if not view or view == "same" and not is_same then return fresh(call, result) end
  if view == "same" and not CHANNELS_LAST[call.memory_format] then return first end
  if view == "reshape" or view == "part" then return view_of(call, result, place) end
  if first.is_contiguous and not CHANNELS_LAST[call.memory_format] then
    return view_of(call, result)
  end
  local copy = fresh(call, result)
  if not (call.form.layout and first.is_contiguous == false) then tensors.entangle(copy, first) end
  return copy
end

local function change(node, target, result)
  local old = tensors.read(values.expect(target, "tensor"))
  local new = tensors.read(values.expect(result, "tensor"))
  if #new.shape > #old.shape then
    errors.raise("a result of %s does not fit into %s", shapes.text(new.shape),
      shapes.text(old.shape))
  end
  if not extents.same_shape(new.shape, old.shape) then new = node:broadcast(new, old.shape) end
  tensors.write(node.run.heap, target, node:cast(new, old.dtype), node.name)
  if result.quantization ~= target.quantization then
    node.run.heap:set(target, "quantization", result.quantization)
  end
  return target
end

local function in_place(call, result)
  local node, target = call.node, call.given[1]
  if rawequal(result, target) then return target end
  if not call.form.view or call.form.view == "same" then return change(node, target, result) end
  node.run.heap:set(target, "step", result.step)
  target.is_contiguous = result.is_contiguous
  return target
end

local function first_tensor(given)
  local first = given[1]
  if values.kind(first) == "list" and type(first.items) == "table" then first = first.items[1] end
  return is_tensor(first) and first or nil
end

local function translate(node, op, variant, args, keywords)
  local out = keywords.out
  keywords.out = nil
  local call = { node = node, variant = variant, memory_format = keywords.memory_format }
  call.form, call.given, call.args = signatures.bind(node, op, args, keywords)
  call.first = first_tensor(call.given)
  node.self = call.first
  if call.first and (call.first.quantization or {}).axis
    and (call.form.view or "same") ~= "same" then
    errors.raise("it is not implemented for a tensor that is quantised by channel")
  end
  local results = table.pack(
    translations[op].translate(node, call.form, table.unpack(call.args, 1, #call.form.params)))
  for position = 1, math.max(results.n, 1) do
    local place = values.kind(results[position]) == "table" and 0
    results[position] = wrap(results[position], function(value)
      place = place and place + 1
      node.run:note_result(value)
      return with_memory(call, value, place or nil)
    end)
  end
  local result = results[1]
  if results.n > 1 then result = values.tuple(shapes.slice(results, 1, results.n)) end
  if out then return change(node, out, result) end
  if variant == "in place" then return in_place(call, result) end
  return result
end

local function as_graph_values(value)
  if value == values.NONE then return nil end
  if is_tensor(value) then return tensors.read(value) end
  if values.kind(value) == "scalar" then return value.value end
  if values.has_items(value) then return lists.map(values.items(value), as_graph_values) end
  return value
end

---The user's function takes the arguments, and then a table of those that have names.
local function call_supplied(supplied, op, args, keywords)
  local given, named = lists.map(args, as_graph_values), {}
  for name, value in pairs(keywords) do named[name] = as_graph_values(value) end
  given[#args + 1] = named
  local results = lists.map(make.checked("the results of " .. op,
    { supplied(table.unpack(given, 1, #args + 1)) }), tensors.new)
  return #results == 1 and results[1] or values.tuple(results)
end

---@param node tvm.TorchCall
---@param op string Such as "aten::add_".
---@param args any[]
---@param keywords table<string, any>
---@return any
function dispatch.call(node, op, args, keywords)
  local supplied = node.run.supplied[op]
  if supplied then return call_supplied(supplied, op, args, keywords) end
  local base, variant = dispatch.resolve(op)
  local has_tensor = is_tensor(args[1]) or is_tensor(args[2]) and not values.has_items(args[1])
  has_tensor = has_tensor or values.kind(args[1]) == "complex tensor"
  if builtins[op] and not (base and has_tensor) and not (base and next(keywords)) then
    return builtins[op](node, table.unpack(args))
  end
  if not base then errors.raise("the operator %s is not supported", op) end
  node.run:count_operator()
  return translate(node, base, variant, args, keywords)
end

return dispatch
