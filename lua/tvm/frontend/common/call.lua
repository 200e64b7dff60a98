-- One node of a file while it is translated: what a translation may ask of it.

local arith = require("tvm.arith")
local composite = require("tvm.topi.composite")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

local LONGEST_LIST = 1 << 16

---@class tvm.ImportCall
---@field name string
---@field source tvm.FileNode
---@field opset integer In a format that has such versions.
---@field attributes table<string, any> Those that the node gives.
---@field inputs table<integer, tvm.Value> By position; an optional one may be nil.
---@field input_names string[]
---@field output_names string[]
---@field demands tvm.Demands
---@field translate_graph fun(graph: tvm.FileGraph, args: tvm.Value[]): tvm.Value[]
local Call = {}
Call.__index = Call

---A class for a format to add methods to.
---@return any
function Call.subclass()
  local class = setmetatable({}, Call)
  class.__index = class
  return class
end

---@param node tvm.FileNode
---@param inputs table<integer, tvm.Value>
---@param context tvm.ImportContext
---@param translate_graph function Translates a subgraph in the node's scope.
---@return tvm.ImportCall
function Call.new(node, inputs, context, translate_graph)
  return setmetatable({
    name = node.name,
    source = node,
    opset = node.opset or context.model.opset,
    demands = context.demands,
    translate_graph = translate_graph,
    attributes = support.attribute_values(node),
    inputs = inputs,
    input_names = node.inputs,
    output_names = node.outputs,
  }, context.model.importer.Call)
end

---Add a call of one of our operators, under this node's name.
---@param op string
---@param args tvm.Value[]
---@param attrs? table
---@return tvm.Value ... One for each result.
function Call:call(op, args, attrs) return relay.call(op, args, attrs, self.name) end

---Whether the node's checks might not be made, with no second import to mend that.
---@param _on_data boolean Whether they are of sizes that data gives.
---@return boolean
function Call.may_lose_checks(_, _on_data) return false end

---@param value tvm.Value
---@param dtype string
---@return tvm.Value
function Call:cast(value, dtype)
  return value.dtype == dtype and value or self:call("cast", { value }, { dtype = dtype })
end

---@param value tvm.Value
---@param shape tvm.Dim[] In which 0 means 0.
---@return tvm.Value
function Call:reshape(value, shape)
  return self:call("reshape", { value }, { newshape = shape, allowzero = true })
end

---The int64 vector of the numbers from 0 up to `stop`.
---@param stop tvm.Dim
---@return tvm.Value
function Call:range(stop) return self:call("arange", {}, { stop = stop, dtype = "int64" }) end

---@param value tvm.Value
---@param bias? tvm.Value
---@param axis? integer
---@return tvm.Value
function Call:add_bias(value, bias, axis)
  return bias and self:call("nn.bias_add", { value, bias }, { axis = axis }) or value
end

---The consecutive parts of an axis. Each call is told only what lies before and after its part, so
---that many parts take linear time.
---@param value tvm.Value
---@param axis integer
---@param lengths tvm.Dim[]
---@return tvm.Value[]
function Call:split(value, axis, lengths)
  local before, after, parts = 0, 0, {} ---@type tvm.Dim, tvm.Dim, tvm.Value[]
  for _, length in ipairs(lengths) do after = arith.simplify(after + length) end
  for position, length in ipairs(lengths) do
    after = arith.simplify(after - length)
    parts[position] =
      self:call("split", { value }, { axis = axis, sizes = { before, length, after }, part = 1 })
    before = arith.simplify(before + length)
  end
  return parts
end

---The same calls, with the shorthands that composite operators use.
---@return tvm.Composer
function Call:composer()
  return composite.composer(function(op, args, attrs) return self:call(op, args, attrs) end)
end

---An input that is required, though one before it is not.
---@param position integer
---@return tvm.Value
function Call:input(position)
  return self.inputs[position] or errors.raise("input %d is missing", position)
end

---An attribute that has no default.
---@param name string
---@return any
function Call:required(name)
  return self.attributes[name] or errors.raise("attribute '%s' is missing", name)
end

---The tensor that an attribute holds, if it is given.
---@param name string
---@return tvm.NDArray?
function Call:tensor(name)
  local stored = self.attributes[name]
  if stored and stored.problem then errors.raise("attribute '%s': %s", name, stored.problem) end
  return stored and stored.data
end

---The elements of an input that must be known at compile time, such as axes; nil if it is left
---out. If they come from inputs of the model, it is compiled for each of their values.
---@param position integer
---@return (number|tvm.Expr)[]?
function Call:known(position)
  local input = self.inputs[position]
  if not input then return nil end
  local elements = relay.known_values(input)
  if elements then return elements end
  self.demands:on_elements(input, true)
  errors.raise("the elements of '%s' are needed at compile time, but depend on data",
    self.input_names[position])
end

---An input whose own shape must be fixed, such as a list of sizes.
---@param position integer
---@return tvm.Value
function Call:fixed(position)
  local shape = self.inputs[position].shape
  self.demands:on_extents(shape)
  if extents.count(shape) > LONGEST_LIST then
    errors.raise("'%s' must be a short list of a fixed length, not %s", self.input_names[position],
      shapes.text(shape))
  end
  return self.inputs[position]
end

---`relay.sizes`, under this node's name.
---@param value tvm.Value
---@param given? tvm.SizeOptions
---@return tvm.Dim[]
function Call:read_sizes(value, given)
  given = given or {}
  return relay.sizes(value, { max = given.max, signed = given.signed, name = self.name })
end

---The elements of an input that gives sizes; nil if it is left out. Those that are not known now
---are symbols, which each run reads, so that one compile serves them all.
---@param position integer
---@param given? tvm.SizeOptions
---@return tvm.Dim[]?
function Call:sizes(position, given)
  local input = self.inputs[position]
  return input and (relay.known_values(input) or self:read_sizes(self:fixed(position), given))
end

---The elements of an input that must be integers, known at compile time.
---@param position integer
---@return integer[]
function Call:integers(position)
  self:input(position)
  local elements = self:known(position) --[[@as integer[] ]]
  for _, element in ipairs(elements) do
    if math.type(element) ~= "integer" then
      self.demands:on_elements(self.inputs[position], false)
      errors.raise("'%s' must hold constant integers", self.input_names[position])
    end
  end
  return shapes.slice(elements, 1)
end

---@param position integer
---@return integer
function Call:integer(position)
  local elements = self:integers(position)
  if #elements ~= 1 then errors.raise("'%s' must have one element", self.input_names[position]) end
  return elements[1]
end

---An input that gives one size, which a run may read.
---@param position integer
---@param given? tvm.SizeOptions
---@return tvm.Dim
function Call:size(position, given)
  local sizes = self:sizes(position, given) or {}
  if #sizes ~= 1 then errors.raise("'%s' must have one element", self.input_names[position]) end
  return sizes[1]
end

---The inputs from one position on, none of which may be left out.
---@param first integer
---@return tvm.Value[]
function Call:inputs_from(first)
  local inputs = {}
  for position = first, #self.input_names do
    inputs[#inputs + 1] = self.inputs[position] or errors.raise("input %d is missing", position)
  end
  return inputs
end

---Translate the graph that an attribute holds.
---@param attribute string
---@param args tvm.Value[] For its inputs.
---@return tvm.Value[] outputs
function Call:subgraph(attribute, args)
  local graph = self:required(attribute)
  if #graph.inputs ~= #args then
    errors.raise("'%s' must have %d inputs, not %d", attribute, #args, #graph.inputs)
  end
  return self.translate_graph(graph, args)
end

---`relay.loop` with a counter: `state, rows, goes_on = body(trip, table.unpack(state))`.
---@param trips? tvm.Value An int64 scalar: the most.
---@param condition? tvm.Value A bool scalar, for the first trip.
---@param initial tvm.Value[]
---@param body fun(trip: tvm.Value, ...: tvm.Value): tvm.Value[], tvm.Value[]?, tvm.Value?
---@return tvm.Value[] results The last state, and then the stacked rows.
function Call:loop(trips, condition, initial, body)
  local function may_run(trip, allowed)
    local is_early = trips and self:call("less", { trip, trips })
    return is_early and allowed and self:call("logical_and", { is_early, allowed })
      or is_early or allowed
  end
  local zero, one = relay.const(0, "int64"), relay.const(1, "int64")
  local function trip_once(trip, ...)
    local state, rows, goes_on = body(trip, ...)
    local next_trip = self:call("add", { trip, one })
    return may_run(next_trip, goes_on), shapes.join({ next_trip }, state), rows
  end
  local state = shapes.join({ zero }, initial)
  return { select(2, relay.loop(may_run(zero, condition), state, trip_once, self.name)) }
end

---@param position integer
---@return boolean
function Call:wants_output(position) return (self.output_names[position] or "") ~= "" end

return Call
