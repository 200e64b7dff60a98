-- Follows a running function through its Lua 5.4 bytecode (lopcodes.h and ldump.c define it).
--
-- A count hook runs before each instruction, but is not told which one. A cursor keeps up by
-- taking each branch as the virtual machine is about to.

local bytecode = {}

local HEADER_BYTES = 32
local JUMP_BIAS, IMMEDIATE_BIAS = 0xFFFFFF, 127

-- The other opcodes go on to the next instruction, and have no name here.
local OPCODES = {
  [6] = "LFALSESKIP", [12] = "GETTABLE",
  [46] = "MMBIN", [47] = "MMBINI", [48] = "MMBINK", [51] = "NOT", [56] = "JMP",
  [57] = "EQ", [58] = "LT", [59] = "LE", [60] = "EQK",
  [61] = "EQI", [62] = "LTI", [63] = "LEI", [64] = "GTI", [65] = "GEI",
  [66] = "TEST", [67] = "TESTSET", [68] = "CALL",
  [73] = "FORLOOP", [74] = "FORPREP", [75] = "TFORPREP", [76] = "TFORCALL",
  [82] = "EXTRAARG",
}

---@class tvm.Instruction
---@field name? string
---@field a integer
---@field b integer
---@field c integer
---@field k boolean
---@field wide integer The operand Bx.
---@field target? integer Where a JMP goes.
---@field is_target? boolean Whether a JMP comes here.

---@alias tvm.Registers fun(number: integer): any Gives a register's value.

---@class tvm.Cursor
---@field code tvm.Instruction[]
---@field constants table<integer, any>
---@field position integer Of the instruction that runs next, unless `loop` is set.
---@field loop? { control: integer, body: integer, exit: integer } A loop over an iterator, whose
---next turn is only known afterwards.
local Cursor = {}
Cursor.__index = Cursor

-- ---- Reading ----

local function reader_of(dump)
  local position = HEADER_BYTES + 1
  local function read(format)
    local value
    value, position = string.unpack(format, dump, position)
    return value
  end
  local function read_size()
    local size = 0
    repeat
      local byte = read("B")
      size = size << 7 | byte & 0x7F
    until byte >= 0x80
    return size
  end
  return read, read_size
end

local function decode(word, position)
  local name = OPCODES[word & 0x7F]
  return {
    name = name,
    a = word >> 7 & 0xFF,
    k = word >> 15 & 1 == 1,
    b = word >> 16 & 0xFF,
    c = word >> 24,
    wide = word >> 15,
    target = name == "JMP" and position + 1 + (word >> 7) - JUMP_BIAS or nil,
  }
end

local function read_constant(read, read_size)
  local tag = read("B")
  local kind, is_variant = tag & 0x0F, tag > 0x0F
  if kind == 1 then return is_variant end
  if kind == 3 then return read(is_variant and "n" or "j") end
  if kind == 4 then return read("c" .. read_size() - 1) end
  return nil
end

local function read_function(fn)
  local read, read_size = reader_of(string.dump(fn, true))
  for _ = 1, 3 do read_size() end -- the stripped source, and the first and last lines
  local is_vararg = read("xBx") ~= 0
  local code, constants = {}, {}
  for position = 1, read_size() do code[position] = decode(read("I4"), position) end
  for _, instruction in ipairs(code) do
    if instruction.target then code[instruction.target].is_target = true end
  end
  for i = 0, read_size() - 1 do constants[i] = read_constant(read, read_size) end
  -- Hooks begin after the instruction that gathers the varargs.
  return { code = code, constants = constants, first = is_vararg and 2 or 1 }
end

local functions = setmetatable({}, { __mode = "k" })

---A cursor for one call of a Lua function.
---@param fn function
---@return tvm.Cursor
function bytecode.cursor(fn)
  functions[fn] = functions[fn] or read_function(fn)
  local known = functions[fn]
  return setmetatable({ code = known.code, constants = known.constants, position = known.first },
    Cursor)
end

-- ---- Following ----

local function equal(a, b) return a == b end
local function less(a, b) return a < b end
local function at_most(a, b) return a <= b end

local CONDITIONS = {
  EQ = equal, EQK = equal, EQI = equal, LT = less, LTI = less, LE = at_most, LEI = at_most,
  GTI = function(a, b) return a > b end,
  GEI = function(a, b) return a >= b end,
  TEST = function(a) return not not a end,
  TESTSET = function(a) return not not a end,
}

---What a comparison, a test, a `not` or an indexing looks at.
---@param instruction tvm.Instruction
---@param register tvm.Registers
---@return any first
---@return any second
function Cursor:operands(instruction, register)
  local name, b = instruction.name, instruction.b
  if name == "TESTSET" or name == "NOT" then return (register(b)) end
  if name == "GETTABLE" then return register(b), (register(instruction.c)) end
  local first = register(instruction.a)
  if name == "TEST" then return first end
  if name == "EQK" then return first, self.constants[b] end
  if name == "EQ" or name == "LT" or name == "LE" then return first, (register(b)) end
  return first, b - IMMEDIATE_BIAS
end

---Whether the instruction is the `or` of `a or f(...)`: a true value skips a call and takes the
---place of its result.
---@param position integer
---@return boolean
function Cursor:is_or_before_call(position)
  local code, test = self.code, self.code[position]
  if test.name ~= "TEST" and test.name ~= "TESTSET" or not test.k then return false end
  local last = code[position + 1].target - 1
  if last <= position + 1 or code[last].name == "JMP" or code[last].a ~= test.a then
    return false
  end
  for skipped = position + 2, last do
    if code[skipped].name == "CALL" then return true end
  end
  return false
end

---Arithmetic on numbers skips the call of a metamethod that follows it.
local function is_skipped(following, register)
  local name = following.name
  if name ~= "MMBIN" and name ~= "MMBINI" and name ~= "MMBINK" then return name == "EXTRAARG" end
  return type((register(following.a))) == "number"
    and (name ~= "MMBIN" or type((register(following.b))) == "number")
end

---Where a numeric `for` goes from its start or its end. Once it has started, one of integers
---holds the turns that are left in place of its limit.
local function counting_successor(instruction, after, register)
  local base = instruction.a
  local index, limit = tonumber((register(base))), tonumber((register(base + 1)))
  local step = tonumber((register(base + 2)))
  if not (index and limit and step) then return after end -- the function is about to fail
  local is_whole = math.type(index) == "integer" and math.type(step) == "integer"
  if instruction.name == "FORPREP" then
    local is_empty = step > 0 and limit < index or step < 0 and index < limit
      or is_whole and step > 0 and limit ~= limit
    return is_empty and after + instruction.wide + 1 or after
  end
  local goes_on = limit ~= 0
  if not is_whole then
    goes_on = step > 0 and index + step <= limit or step < 0 and limit <= index + step
  end
  return goes_on and after - instruction.wide or after
end

local function loop_at(code, position)
  local instruction, after = code[position], position + 1
  local function loop(body, exit)
    return { control = instruction.a + 4, body = body, exit = exit }
  end
  if instruction.name == "TFORPREP" then return loop(after, after + instruction.wide + 2) end
  if instruction.name == "TFORCALL" then return loop(after + 1 - code[after].wide, after + 1) end
  return nil
end

local function successor(cursor, position, register)
  local instruction, following = cursor.code[position], cursor.code[position + 1]
  local condition = CONDITIONS[instruction.name]
  if condition then
    -- A comparison that fails here is about to fail in the function, with the right message.
    local _, holds = pcall(condition, cursor:operands(instruction, register))
    return holds == instruction.k and following.target or position + 2
  end
  if instruction.name == "FORPREP" or instruction.name == "FORLOOP" then
    return counting_successor(instruction, position + 1, register)
  end
  local skips = instruction.name == "LFALSESKIP" or following and is_skipped(following, register)
  return instruction.target or position + (skips and 2 or 1)
end

---Call once for each count event of the function.
---@param register tvm.Registers
---@return tvm.Instruction instruction The one that is about to run.
---@return integer position
function Cursor:step(register)
  local position, loop = self.position, self.loop
  if loop then position = register(loop.control) ~= nil and loop.body or loop.exit end
  self.loop = loop_at(self.code, position)
  self.position = successor(self, position, register)
  return self.code[position], position
end

return bytecode
