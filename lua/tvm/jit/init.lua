-- tvm.jit: a Lua function of tensors, compiled once for each signature of its arguments.
--
-- csrc/lua/dispatch.c makes the calls. It reads tables in the order of `next`, so one compiled
-- signature may have several entries there, one for each order that has been met.

local Memo = require("tvm.memo")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local key = require("tvm.relay.key")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local options = require("tvm.runtime.options")
local relay = require("tvm.relay")
local signature = require("tvm.relay.signature")
local trace = require("tvm.jit.trace")
local tree = require("tvm.runtime.tree")

local OPTIONS =
  { name = "string", target = "string|table|Target", threads = "integer", exact = "boolean" }

---Beyond these, all are forgotten, and compiled again when they are needed.
local MOST_SIGNATURES, MOST_ENTRIES = 256, 1024

local jit = {}

---@class tvm.Jitted
---@field compile_count integer How many times it has been compiled.
---@field func function
---@field package named function Whose parameters give the inputs their names.
---@field package settings table
---@field package compiled tvm.Memo
---@overload fun(...: any): ...: any
local Jitted = {}

local is_jitted = setmetatable({}, { __mode = "k" })

---@param self tvm.Jitted
---@return fun(position: integer): string
local function argument_names(self)
  return function(position)
    local name = debug.getlocal(self.named, position)
    return name ~= "_" and name or ("input%d"):format(position - 1)
  end
end

---Calls `visit(leaf, path, place)`, where `place` is a text that no other leaf has.
local function each_leaf(self, args, visit)
  local name_of = argument_names(self)
  for position = 1, args.n do
    tree.map("tvm.jit", args[position], name_of(position), function(leaf, path, keys)
      visit(leaf, path, position .. key.of(keys))
    end)
  end
end

---What the dispatcher's walk meets, in its order.
---@return string[] places Of the tensors and numbers.
---@return string[] tables A text for each.
---@return any[] anchors What the dispatcher knows by address.
local function walk(args)
  local places, tables, anchors, keys = {}, {}, {}, {}
  local function visit(value, position)
    if type(value) == "string" then anchors[#anchors + 1] = value end
    if type(value) == "number" or nd.is_tensor(value) then
      places[#places + 1] = position .. key.of(keys)
    elseif type(value) == "table" then
      anchors[#anchors + 1] = debug.getmetatable(value)
      tables[#tables + 1] = ("%d%s %p"):format(position, key.of(keys), debug.getmetatable(value))
      for name, element in next, value do
        anchors[#anchors + 1], keys[#keys + 1] = name, name
        visit(element, position)
        keys[#keys] = nil
      end
    end
  end
  for position = 1, args.n do visit(args[position], position) end
  return places, tables, anchors
end

local function is_random(func)
  for _, value in ipairs((graph.order(graph.outputs(func)))) do
    local known = signature.of(value)
    if known and known.is_impure then return true end
    for _, body in ipairs(graph.bodies(value)) do
      if is_random(body) then return true end
    end
  end
  return false
end

---@param self tvm.Jitted
local function compile(self, args, anchors)
  local traced = trace.run(self.func, args, argument_names(self))
  local model = relay.build(traced.module, self.settings)
  -- Every new model has one seed, so all functions and signatures would draw the same numbers.
  if is_random(traced.module.functions.main) then model:seed(math.random(0)) end
  self.compile_count = self.compile_count + 1
  local results = not traced.is_flat and traced.results
  return { model = model, results = results, constants = traced.constants, anchors = anchors }
end

---The fields of an entry of csrc/lua/dispatch.c, but for its signature.
---@param self tvm.Jitted
local function entry_for(self, args)
  local words, inputs, holders = { args.n }, {}, {}
  each_leaf(self, args, function(leaf, path, place)
    local leaf_type = trace.type_of(leaf, path)
    words[#words + 1] = place .. key.of(leaf_type or leaf) .. type(leaf)
    if not leaf_type then return end
    inputs[#inputs + 1] = place
    holders[#inputs] = type(leaf) == "number" and nd.empty({}, { dtype = leaf_type.dtype })
  end)
  local places, tables, anchors = walk(args)
  local numbers, order = {}, {}
  for number, place in ipairs(places) do numbers[place] = number end
  for position, place in ipairs(inputs) do order[position] = numbers[place] end
  table.sort(tables)
  local spelling = table.concat(words, " ") .. table.concat(tables, " ")
  local found = self.compiled:get(spelling, compile, self, args, anchors)
  return { false, found.model, order, holders, found.results, found.constants, anchors = anchors }
end

---A call that the dispatcher has no signature for: one on graph values, or a mistake.
---@param self tvm.Jitted
local function call_in_general(self, ...)
  if trace.state[1] then return self.func(...) end
  local args, values = table.pack(...), {}
  each_leaf(self, args, function(leaf, path)
    if trace.is_value(leaf) then values[#values + 1] = leaf else trace.type_of(leaf, path) end
  end)
  if #values == 0 then errors.raise("tvm.jit: there are too many arguments") end
  trace.check_sources(values)
  return trace.within(self.func, ...)
end

---The model for arguments like these, to export or to profile. Its inputs are their tensors and
---numbers in key order, each number as an int64 or a float64 of rank 0.
---@param ... any
---@return tvm.Model
function Jitted:specialize(...)
  if not is_jitted[self] then errors.raise("specialize is a method; write f:specialize(...)") end
  return entry_for(self, table.pack(...))[2]
end

---@param value any
---@return boolean
function jit.is_callable(value)
  return type(value) == "function" or is_jitted[value] or false
end

---@param func function|tvm.Jitted
---@param settings table Options of `relay.build`.
---@param named? function|tvm.Jitted In place of `func`, for the names of the arguments.
---@param state? boolean[] In place of `trace.state`.
---@return tvm.Jitted
function jit.wrap(func, settings, named, state)
  named = named or func
  local self = {
    func = is_jitted[func] and func.func or func,
    named = is_jitted[named] and named.named or named,
    settings = settings,
    compiled = Memo.new(MOST_SIGNATURES),
    compile_count = 0,
  }
  local entries, count = {}, 0
  local function prepare(words, number, ...)
    local entry = entry_for(self, table.pack(...))
    if count == MOST_ENTRIES or self.compile_count % MOST_SIGNATURES == 0 then
      for old in pairs(entries) do entries[old], count = nil, 0 end
    end
    entry[1], entries[number], count = words, entry, count + 1
    return entry
  end
  local function general(...) return call_in_general(self, ...) end
  is_jitted[self] = true
  local call = native.dispatcher(entries, prepare, general, state or trace.state)
  return setmetatable(self, { __call = call, __index = Jitted, __name = "tvm.jit function" })
end

---A function of tensors that is traced and compiled once for each signature of its arguments.
---@param func function|tvm.Jitted
---@param given? { name: string?, target: any, threads: integer?, exact: boolean? }
---@return tvm.Jitted
function jit.new(func, given)
  if not jit.is_callable(func) then
    errors.raise("tvm.jit: expected a function, not %s", errors.describe(func))
  end
  return jit.wrap(func, options.check("tvm.jit", given, OPTIONS))
end

return jit
