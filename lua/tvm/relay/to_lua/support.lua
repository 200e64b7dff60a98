-- What a program from relay.to_lua needs as it runs. Values are those that a model takes and gives:
-- tensors, lists for tuples, and `{ tag = "Cons", x, rest }` for data.

local constants = require("tvm.relay.text.constants")
local eager = require("tvm.relay.language.eager")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")

local support = { tensor = constants.tensor }

---@param op string
---@param tensors tvm.NDArray[]
---@param attrs table
---@return tvm.NDArray|tvm.NDArray[]
function support.op(op, tensors, attrs)
  local results = eager.compute(op, tensors, attrs) --[[@as tvm.NDArray[] ]]
  return #results == 1 and results[1] or results
end

---@param tag string
---@return function
function support.constructor(tag)
  return function(...) return { tag = tag, ... } end
end

---@param ref { value: any }
---@param value any
---@return table unit
function support.write(ref, value)
  ref.value = value
  return {}
end

---The keys that a model draws after `model:seed(0)`.
---@return table source Call it for a key. Its `seed` is the generator's state.
function support.key_source()
  local model
  return setmetatable({ seed = 0 }, { __call = function(source)
    model = model or relay.build(relay.parse("def @main() { random.key() }"))
    return support.run(model, source)
  end })
end

---@param model tvm.Model
---@param source table Of keys.
---@return any ...
function support.run(model, source, ...)
  model:set_state({ seed = source.seed })
  local results = table.pack(model(...))
  source.seed = model:get_state().seed
  return table.unpack(results, 1, results.n)
end

---A plain graph with sizes, branches or loops of its own. Its first call compiles it.
---@param text string
---@param source table Of keys.
---@return function
function support.graph(text, source)
  local model, is_tuple
  return function(...)
    if not model then
      local module = relay.parse(text)
      model, is_tuple = relay.build(module), make.is_tuple(module.functions.main.body)
    end
    if is_tuple then return { support.run(model, source, ...) } end
    return support.run(model, source, ...)
  end
end

return support
