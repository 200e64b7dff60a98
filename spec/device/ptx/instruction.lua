-- One instruction of PTX as a statement of C, in which each register is a Word. What LLVM has not
-- been seen to emit is an error.

local function bits_of(kind) return kind == "pred" and 1 or tonumber(kind:match("%d+")) end
local function is_float(kind) return kind:find("^f") ~= nil end

local function integer_type(kind)
  return ("%sint%d_t"):format(kind:find("^s") and "" or "u", bits_of(kind))
end

local function word(operand)
  local special, axis = operand:match("^%%(%l+id)%.([xyz])$")
  if special then return ("(Word)thread->%s[%d]"):format(special, ("xyz"):find(axis) - 1) end
  if operand:find("^0[fd]") then return "0x" .. operand:sub(3) .. "ULL" end
  if operand:find("^%-?%d") then return operand:match("^%-?%w-%f[U\0]") .. "ULL" end
  if operand:find("^%%") or operand == "tmp" then return (operand:gsub("%%", "_")) end
  return operand == "dynamic_shared" and "(Word)thread->dynamic_shared" or "(Word)" .. operand
end

local function read(operand, kind)
  if kind == "pred" then return ("(%s & 1)"):format(word(operand)) end
  if is_float(kind) then return ("as_%s(%s)"):format(kind, word(operand)) end
  return ("(%s)(%s)%s"):format(kind:find("^s") and "int64_t" or "Word", integer_type(kind),
    word(operand))
end

local function write(operand, kind, value)
  local convert = kind == "pred" and "1 & " or is_float(kind) and "from_" .. kind
    or ("(%s)"):format(integer_type(kind))
  return ("%s = %s(%s);"):format(word(operand), convert, value)
end

-- Joins `text(element, position)` of a vector's elements, or of a scalar. Positions start at 0.
local function each(operand, text)
  local texts = {}
  for element in operand:gmatch("[^{}, ]+") do texts[#texts + 1] = text(element, #texts) end
  return table.concat(texts, " "), #texts
end

local function count_of(operand) return select(2, each(operand, tostring)) end

-- Declares `address`.
local function checked_address(instruction, operand, bytes)
  local base, offset = operand:match("^%[([^+]+)%+?(.*)%]$")
  local start = instruction.has.param
    and ("(Word)&thread->parameters[%s]"):format(base:match("%d+$")) or word(base)
  local is_inside = instruction.has.global and ("ptx_is_allocated(address, %d)"):format(bytes)
    or instruction.has.shared and ("IS_SHARED(address, %d)"):format(bytes) or "true"
  return ("Word address = %s + %s; ptx_require(address %% %d == 0, \"alignment\", site); "
    .. 'ptx_require(%s, "an address in range", site);'):format(start,
    offset == "" and 0 or offset, bytes, is_inside)
end

local function access(instruction, values, place, pattern)
  local bytes = bits_of(instruction.kind) // 8 * count_of(values)
  return checked_address(instruction, place, bytes) .. each(values, function(value, position)
    local element = ("((%s *)address)[%d]"):format(integer_type(instruction.kind), position)
    return (pattern:gsub("%$(%a+)", { register = word(value), element = element }))
  end)
end

local function in_warp(results, operands, call)
  return ("Word operands[MOST_OPERANDS] = {%s}; %s; %s"):format(
    each(operands, function(operand) return word(operand) .. "," end), call,
    (each(results, function(result, i) return ("%s = operands[%d];"):format(word(result), i) end)))
end

local COMPARISONS =
  { eq = "==", ne = "!=", lt = "<", le = "<=", gt = ">", ge = ">=", lo = "<", ls = "<=", hi = ">",
    hs = ">=" }
local ROUNDINGS = { rni = "nearbyint", rzi = "trunc", rmi = "floor", rpi = "ceil" }

-- $1 and so on are the operands after the result. $W is their width, and $F is "f" for float32.
local OF_FLOATS = { add = "$1 + $2", sub = "$1 - $2", mul = "$1 * $2", div = "$1 / $2",
  neg = "-$1", abs = "fabs$F($1)", min = "fmin$F($1, $2)", max = "fmax$F($1, $2)", rcp = "1 / $1",
  fma = "fma$F($1, $2, $3)", sqrt = "sqrt$F($1)", copysign = "copysign$F($2, $1)" }
local OF_INTEGERS = {
  add = "$1 + $2", sub = "$1 - $2", neg = "-$1", abs = "$1 < 0 ? -$1 : $1",
  div = "$2 ? (__int128)$1 / $2 : -1", rem = "$2 ? (__int128)$1 % $2 : -1",
  min = "$1 < $2 ? $1 : $2", max = "$1 > $2 ? $1 : $2",
  ["and"] = "$1 & $2", ["or"] = "$1 | $2", xor = "$1 ^ $2", ["not"] = "~$1",
  shl = "(uint32_t)$2 < $W ? $1 << $2 : 0", shr = "(__int128)$1 >> ((uint32_t)$2 < 64 ? $2 : 64)",
  ["shf.l.wrap"] = "($1 | $2 << 32) << $3 % 32 >> 32",
  ["shf.r.wrap"] = "($1 | $2 << 32) >> $3 % 32",
  ["mul.lo"] = "$1 * $2", ["mad.lo"] = "$1 * $2 + $3",
  ["mul.hi"] = "(unsigned __int128)$1 * $2 >> $W",
  popc = "__builtin_popcountll($1)", clz = "$1 ? __builtin_clzll($1) - (64 - $W) : $W",
  prmt = "permute($1, $2, $3)", bfe = "$1 >> $2 << (64 - $3) >> (64 - $3)",
  bfi = "$2 ^ (($1 << $3 ^ $2) & ((Word)1 << $4) - 1 << $3)",
}

local function arithmetic(instruction, result, ...)
  local kind, values = instruction.kind, {}
  local name = instruction.opcode:gsub("%.[^.]+$", ""):gsub("%.rn$", "")
  for position, operand in ipairs({ ... }) do values[tostring(position)] = read(operand, kind) end
  values.W, values.F = bits_of(kind), kind == "f32" and "f" or ""
  if name == "mul.wide" then name, kind = "mul.lo", kind:gsub("%d+", 2 * values.W) end
  local formula = assert((is_float(kind) and OF_FLOATS or OF_INTEGERS)[name], instruction.opcode)
  return write(result, kind, formula:gsub("%$(.)", values))
end

local special = {}

function special.bra(_, label) return ("goto %s;"):format(label) end
function special.ret() return "return;" end
function special.bar() return "ptx_meet(true, site);" end
function special.cvta(_, result, address) return write(result, "u64", word(address)) end
function special.ld(self, to, place) return access(self, to, place, "$register = $element;") end
function special.st(self, place, from) return access(self, from, place, "$element = $register;") end

function special.selp(_, result, a, b, condition)
  return write(result, "u64", ("%s ? %s : %s"):format(read(condition, "pred"), word(a), word(b)))
end

function special.mov(self, result, source)
  local width = bits_of(self.kind) // math.max(count_of(result), count_of(source))
  if not (result .. source):find("{") then return write(result, "u64", word(source)) end
  return ("Word whole = 0 %s; %s"):format(
    each(source, function(part, i)
      return ("| %s << %d"):format(read(part, count_of(source) > 1 and "u" .. width or "u64"),
        width * i)
    end),
    (each(result, function(part, i) return write(part, "u64", "whole >> " .. width * i) end)))
end

function special.cvt(self, result, source)
  local rounding, kind = self.opcode:match("^cvt%.?(%a*)%.(%w+)%.%w+$")
  assert(ROUNDINGS[rounding] or rounding == "rn" or rounding == "", self.opcode)
  local value = ("%s(%s)"):format(ROUNDINGS[rounding] or "", read(source, self.kind))
  if is_float(self.kind) and not is_float(kind) then
    local name = integer_type(kind):sub(1, -3):upper()
    local lowest = kind:find("^s") and name .. "_MIN" or 0
    value = ("saturate(%s, %s, %s_MAX)"):format(value, lowest, name)
  end
  return write(result, kind, value)
end

function special.setp(self, result, a, b)
  local test = assert(self.opcode:match("^setp%.(%a+)%.%w+$"), self.opcode)
  a, b = read(a, self.kind), read(b, self.kind)
  local unordered = is_float(self.kind) and ("isunordered(%s, %s)"):format(a, b) or "0"
  local if_unordered = (test == "nan" or test:find("^..u$")) and 1 or 0
  local otherwise = ({ nan = 0, num = 1 })[test] or a .. COMPARISONS[test:sub(1, 2)] .. b
  return write(result, "pred", ("%s ? %d : %s"):format(unordered, if_unordered, otherwise))
end

function special.atom(self, result, place, a, b)
  assert(self.has.cas or self.has.add, self.opcode)
  local old = read("%old", self.kind)
  local new = self.has.add and old .. " + " .. read(a, self.kind)
    or ("%s == %s ? %s : %s"):format(old, read(a, self.kind), read(b, self.kind), old)
  return ("Word _old, _new; { %s } %s { %s } %s"):format(special.ld(self, "%old", place),
    write("%new", self.kind, new), special.st(self, place, "%new"), write(result, "u64", "_old"))
end

function special.shfl(self, result, ...)
  assert(self.has.idx, self.opcode)
  return in_warp(result, table.concat({ ... }, ","), "shuffle(thread, operands, site)")
end

function special.ldmatrix(self, results, place)
  assert(self.has.x4, self.opcode)
  return checked_address(self, place, 16) .. in_warp(results, "address",
    ("load_matrices(thread, operands, %s, site)"):format(self.has.trans or false))
end

function special.mma(self, results, ...)
  assert(self.has.m16n8k16, self.opcode)
  return in_warp(results, table.concat({ ... }, ","),
    ("multiply_matrices(thread, operands, %s, site)"):format(self.has.bf16 or false))
end

return function(text)
  local negation, guard, rest = text:match("^@(!?)(%S+) (.*)")
  local opcode, listed = (rest or text):match("^(%S+) ?(.*)")
  local instruction, operands = { opcode = opcode, kind = opcode:match("%w+$"), has = {} }, {}
  for part in opcode:gmatch("%w+") do instruction.has[part] = true end
  listed = listed:gsub("%b{}", function(vector) return (vector:gsub(",", " ")) end)
  for operand in listed:gmatch(" ?([^,]+)") do operands[#operands + 1] = operand end
  local code = (special[opcode:match("%w+")] or arithmetic)(instruction, table.unpack(operands))
  return ('%s{ static const char site[] = "%s"; %s }'):format(
    guard and ("if (%s%s) "):format(negation, read(guard, "pred")) or "", text, code)
end
