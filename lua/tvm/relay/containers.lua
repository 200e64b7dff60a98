-- relay.sequence and relay.optional: lists of tensors, and values that may be absent.
--
-- Both are values: an operation gives a new one. Each takes the source's name for it last.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local forms = require("tvm.relay.forms")
local ir = require("tvm.ir")
local known_values = require("tvm.relay.known_values")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")

local sequence, optional = {}, {}

local function form_of(caller, value)
  return forms.of(make.checked(caller, { value or false })[1])
end

local function sequence_form(caller, value)
  local form = form_of(caller, value)
  if form.is_sequence and not form.is_optional then return form end
  errors.raise("%s: expected a sequence, got %s", caller, forms.text(form))
end

local function checked_position(caller, position)
  if math.type(position) == "integer" then return make.const(position, "int64") end
  position = make.lifted(position)
  local fits = make.is_tensor(position) and extents.count(position.shape) == 1
  if position == nil or (fits and not dtypes.is_float(position.dtype)) then return position end
  errors.raise("%s: the position must be one integer", caller)
end

---The form of the tensors in a container, which must have one rank to be taken out.
local function item_form(caller, form)
  if form.extents then return { dtype = form.dtype, extents = form.extents } end
  errors.raise("%s: %s", caller, form.is_empty and "there is never a tensor to take"
    or "the rank of the tensor is not known when compiling")
end

---The tensors of a sequence that was made by appending each of them; otherwise nil.
---@return tvm.Value[]?
local function listed(list)
  local backwards, tensors = {}, {}
  while ir.kind(list) == "Builtin" and list.op == "insert" and #list.args == 2 do
    list, backwards[#backwards + 1] = table.unpack(list.args)
  end
  for position, tensor in ipairs(backwards) do
    tensors[#backwards + 1 - position] = tensor
  end
  return ir.kind(list) == "Builtin" and list.op == "clear" and tensors or nil
end

local function variable(name, form) return make.var_of_type(name, forms.type(form)) end

local function open_extents(rank)
  local open = rank and {}
  for position = 1, rank or 0 do
    open[position] = false
  end
  return open
end

---An input that is a list of tensors, of any shapes.
---@param name string
---@param given? { dtype: string?, rank: integer? } Without a rank, no tensor can be taken out.
---@return tvm.Value
function sequence.var(name, given)
  given = options.argument("sequence.var", "the options", given or {}, "table")
  return variable(name,
    { dtype = given.dtype or "float32", extents = open_extents(given.rank), is_sequence = true })
end

---A sequence with no tensors.
---@param dtype string
---@param name? string
---@return tvm.Value
function sequence.empty(dtype, name)
  return forms.builtin("clear", {}, { dtype = dtype, is_sequence = true, is_empty = true }, name)
end

---A sequence with one more tensor.
---@param list tvm.Value
---@param tensor tvm.Value
---@param position? tvm.Value|integer From 0, or from the end if negative; at the end by default.
---@param name? string
---@return tvm.Value
function sequence.insert(list, tensor, position, name)
  tensor = make.lifted(tensor)
  if not make.is_tensor(tensor) then errors.raise("sequence.insert: expected a graph tensor") end
  local form = forms.join(sequence_form("sequence.insert", list),
    forms.of(tensor, { is_sequence = true }), "the sequence")
  local args = { list, tensor, checked_position("sequence.insert", position) }
  return forms.builtin("insert", args, form, name)
end

---A sequence of these tensors.
---@param tensors tvm.Value[] At least one.
---@param name? string
---@return tvm.Value
function sequence.construct(tensors, name)
  options.argument("sequence.construct", "the tensors", tensors, "table")
  local list = sequence.empty(form_of("sequence.construct", tensors[1]).dtype, name)
  for _, tensor in ipairs(tensors) do
    list = sequence.insert(list, tensor, nil, name)
  end
  return list
end

---A sequence without one of its tensors.
---@param list tvm.Value
---@param position? tvm.Value|integer The last by default.
---@param name? string
---@return tvm.Value
function sequence.erase(list, position, name)
  local args = { list, checked_position("sequence.erase", position) }
  return forms.builtin("erase", args, sequence_form("sequence.erase", list), name)
end

---One tensor of a sequence.
---@param list tvm.Value
---@param position tvm.Value|integer
---@param name? string
---@return tvm.Value
function sequence.at(list, position, name)
  local form = sequence_form("sequence.at", list)
  local index = checked_position("sequence.at", position or false) --[[@as tvm.Value]]
  local known = (known_values.all(index) or {})[1]
  local tensors = type(known) == "number" and listed(list)
  local tensor = tensors and tensors[known < 0 and #tensors + known + 1 or known + 1]
  return tensor or forms.builtin("at", { list, index }, item_form("sequence.at", form), name)
end

---How many tensors a sequence has.
---@param list tvm.Value
---@param name? string
---@return tvm.Value length An int64.
function sequence.length(list, name)
  sequence_form("sequence.length", list)
  local tensors = listed(list)
  if tensors then return make.const(#tensors, "int64") end
  return forms.builtin("length", { list }, { dtype = "int64", extents = {} }, name)
end

local function joiner(caller, is_new)
  ---@param list tvm.Value
  ---@param axis integer
  ---@param name? string
  ---@return tvm.Value
  return function(list, axis, name)
    local form = item_form(caller, sequence_form(caller, list))
    local tensors = listed(list)
    for position, tensor in ipairs(is_new and tensors or {}) do
      tensors[position] = make.call("expand_dims", { tensor }, { axis = axis }, name)
    end
    if tensors then return make.call("concatenate", tensors, { axis = axis }, name) end
    local shape = form.extents --[[@as any[] ]]
    local position = shapes.position(axis, #shape + (is_new and 1 or 0))
    form.extents = shapes.join(shapes.slice(shape, 1, position - 1), { false },
      shapes.slice(shape, is_new and position or position + 1))
    return forms.builtin("join", { list }, form, name, { position - 1, is_new and 1 or 0 })
  end
end

---A sequence's tensors, joined along an axis.
sequence.concatenate = joiner("sequence.concatenate", false)
---A sequence's tensors, joined along a new axis.
sequence.stack = joiner("sequence.stack", true)

---An input that may be nil.
---@param name string
---@param given? { dtype: string?, rank: integer?, is_sequence: boolean? }
---@return tvm.Value
function optional.var(name, given)
  given = options.argument("optional.var", "the options", given or {}, "table")
  return variable(name, {
    dtype = given.dtype or "float32",
    extents = open_extents(given.rank),
    is_sequence = given.is_sequence,
    is_optional = true,
  })
end

---An optional with no value.
---@param given { dtype: string, is_sequence: boolean? } What it would hold.
---@param name? string
---@return tvm.Value
function optional.none(given, name)
  options.argument("optional.none", "the options", given, "table")
  local form =
    { dtype = given.dtype, is_sequence = given.is_sequence, is_optional = true, is_empty = true }
  return forms.builtin("none", {}, form, name)
end

---An optional that has a value.
---@param value tvm.Value A tensor or a sequence.
---@param name? string
---@return tvm.Value
function optional.some(value, name)
  local form = form_of("optional.some", value)
  form.is_optional = true
  return forms.builtin("some", { make.lifted(value) }, form, name)
end

---Whether an optional has a value.
---@param value tvm.Value One that is not optional always has a value.
---@param name? string
---@return tvm.Value has A bool.
function optional.has(value, name)
  if not form_of("optional.has", value).is_optional then return make.const(true) end
  if ir.kind(value) == "Builtin" then return make.const(value.op == "some") end
  return forms.builtin("has", { value }, { dtype = "bool", extents = {} }, name)
end

---The value of an optional.
---@param value tvm.Value The run fails if it has no value.
---@param name? string
---@return tvm.Value
function optional.get(value, name)
  local form = form_of("optional.get", value)
  if not form.is_optional then return value end
  form.is_optional = false
  return forms.builtin("expect", { value },
    form.is_sequence and form or item_form("optional.get", form), name)
end

return { sequence = sequence, optional = optional }
