-- Python's pickles, read as data. Nothing is looked up or called: where a pickle would call
-- `torch._utils._rebuild_tensor_v2(...)`, the result is a record that says so.
--
--   { kind = "global", name = "torch._utils._rebuild_tensor_v2" }
--   { kind = "instance", name = that, args = { ... }, state = what BUILD gave, items = its entries
-- }
--   { kind = "persistent", id = ... }

local errors = require("tvm.runtime.errors")
local values = require("tvm.frontend.pytorch.program.values")

local pickle = {}

local Reader = {}
Reader.__index = Reader

local function damaged(reason) errors.raise("its pickle is damaged: %s", reason) end

function Reader:bytes(count)
  local last = self.position + count - 1
  if count < 0 or count > #self.text or last > #self.text then damaged("it ends too soon") end
  local bytes = self.text:sub(self.position, last)
  self.position = last + 1
  return bytes
end

function Reader:number(format) return (format:unpack(self:bytes(format:packsize()))) end

function Reader:line()
  local stop = self.text:find("\n", self.position, true) or damaged("it ends too soon")
  return self:bytes(stop - self.position + 1):sub(1, -2)
end

function Reader:push(value) self.stack[#self.stack + 1] = value end

function Reader:top()
  if #self.stack == 0 then damaged("it takes from an empty stack") end
  return self.stack[#self.stack]
end

function Reader:pop()
  self:top()
  return table.remove(self.stack)
end

function Reader:pop_many(count)
  local items = {}
  for position = count, 1, -1 do items[position] = self:pop() end
  return items
end

function Reader:pop_marked()
  local mark = table.remove(self.marks)
  if not mark or mark > #self.stack then damaged("a mark is missing") end
  return self:pop_many(#self.stack - mark)
end

function Reader:extend(kind, items)
  local target = self:top()
  if values.kind(target) ~= kind and values.kind(target) ~= "instance" then
    damaged("it adds to what is no " .. kind)
  end
  table.move(items, 1, #items, #target.items + 1, target.items)
end

function Reader:set_items(flat)
  if #flat % 2 == 1 then damaged("a key has no value") end
  local entries = {}
  for position = 1, #flat, 2 do
    entries[#entries + 1] = values.tuple({ flat[position], flat[position + 1] })
  end
  self:extend("dict", entries)
end

local function instantiate(reader)
  local args, callee = reader:pop(), reader:pop()
  if values.kind(callee) ~= "global" then damaged("it calls what is no global") end
  -- TorchScript writes a member of an enumeration with a bare argument.
  args = values.kind(args) == "tuple" and args.items or { args }
  reader:push({ kind = "instance", name = callee.name, args = args, items = {} })
end

local function pushing(make)
  return function(reader) reader:push(make(reader)) end
end

local function constant(value) return pushing(function() return value end) end
local function number(format) return pushing(function(reader) return reader:number(format) end) end

local function counted(format)
  return pushing(function(reader) return reader:bytes(reader:number(format)) end)
end

local function tuple_of(count)
  return pushing(function(reader) return values.tuple(reader:pop_many(count)) end)
end

local function put(format)
  return function(reader) reader.memo[reader:number(format)] = reader:top() end
end

local function get(format)
  return pushing(function(reader)
    local value = reader.memo[reader:number(format)]
    if value == nil then damaged("it refers to what it has not stored") end
    return value
  end)
end

local OPCODES = {
  ["\x80"] = function(reader) reader:bytes(1) end, -- PROTO
  ["\x95"] = function(reader) reader:bytes(8) end, -- FRAME
  ["("] = function(reader) table.insert(reader.marks, #reader.stack) end,
  N = constant(values.NONE),
  ["\x88"] = constant(true),
  ["\x89"] = constant(false),
  J = number("<i4"),
  K = number("<I1"),
  M = number("<I2"),
  G = number(">d"),
  ["\x8a"] = pushing(function(reader) -- LONG1
    local size = reader:number("<I1")
    if size > 8 then damaged("an integer has more than 64 bits") end
    return size == 0 and 0 or reader:number("<i" .. size)
  end),
  X = counted("<I4"),
  T = counted("<I4"),
  B = counted("<I4"),
  U = counted("<I1"),
  C = counted("<I1"),
  ["\x8c"] = counted("<I1"),
  ["\x8d"] = counted("<i8"),
  [")"] = tuple_of(0),
  ["\x85"] = tuple_of(1),
  ["\x86"] = tuple_of(2),
  ["\x87"] = tuple_of(3),
  t = pushing(function(reader) return values.tuple(reader:pop_marked()) end),
  ["]"] = pushing(function() return values.list({}) end),
  ["}"] = pushing(function() return values.dict({}) end),
  a = function(reader) reader:extend("list", reader:pop_many(1)) end,
  e = function(reader) reader:extend("list", reader:pop_marked()) end,
  s = function(reader) reader:set_items(reader:pop_many(2)) end,
  u = function(reader) reader:set_items(reader:pop_marked()) end,
  q = put("<I1"),
  r = put("<I4"),
  ["\x94"] = function(reader) -- MEMOIZE
    reader.memo[reader.memoized], reader.memoized = reader:top(), reader.memoized + 1
  end,
  h = get("<I1"),
  j = get("<I4"),
  c = pushing(function(reader)
    return { kind = "global", name = reader:line() .. "." .. reader:line() }
  end),
  ["\x93"] = pushing(function(reader) -- STACK_GLOBAL
    local name, module = values.expect(reader:pop(), "str"), values.expect(reader:pop(), "str")
    return { kind = "global", name = module .. "." .. name }
  end),
  R = instantiate,
  ["\x81"] = instantiate, -- NEWOBJ
  b = function(reader) -- BUILD
    local state = reader:pop()
    if values.kind(reader:top()) ~= "instance" then damaged("it builds what is no instance") end
    reader:top().state = state
  end,
  Q = pushing(function(reader) return { kind = "persistent", id = reader:pop() } end),
}

---@param text string
---@return any value It may contain itself.
function pickle.decode(text)
  local reader =
    setmetatable({ text = text, position = 1, stack = {}, marks = {}, memo = {} }, Reader)
  reader.memoized = 0
  while true do
    local code = reader:bytes(1)
    if code == "." then return reader:pop() end
    local step =
      OPCODES[code] or damaged(("the opcode 0x%02x is not supported"):format(code:byte()))
    step(reader)
  end
end

return pickle
