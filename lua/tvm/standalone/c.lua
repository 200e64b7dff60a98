-- A standalone export as one file of C99: the kernels, the weights, and the driver.

local driver = require("tvm.standalone.driver")
local header = require("tvm.standalone.header")
local names = require("tvm.standalone.names")
local plugin = require("tvm.plugin")

local c = {}

---A compiler need not take a literal of more than 4095 characters.
local ROW_BYTES = 4032

local DATA = [[
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the weights are for a little-endian processor"
#endif
#if defined(__has_attribute)
#if __has_attribute(nonstring) && (__GNUC__ >= 15 || __clang_major__ >= 21)
#define TVM_BYTES __attribute__((nonstring))
#endif
#endif
#ifndef TVM_BYTES
#define TVM_BYTES
#endif

/* The rows fill their arrays, so no zero ends them. */
static const union {
    struct { unsigned char rows[$rows][$length] TVM_BYTES, last[$rest]; } text;
    int64_t aligned;
} tvm_data TVM_ALIGNED = {{{
$text},
$last}};

]]

local DRIVER = [[
static int32_t tvm_run_tasks(TvmContext *context, TvmEntry *entry, void *const *buffers,
        const int64_t *scalars, int64_t tasks) {
    return tasks > 0 ? entry(context, buffers, scalars, 0, tasks) : 0;
}

/* SplitMix64, whose state is the start of the arena. */
TVM_INLINE void tvm_draw_key(char *memory, void *key) {
    uint64_t bits;
    memcpy(&bits, memory, sizeof bits);
    bits += UINT64_C(0x9E3779B97F4A7C15);
    memcpy(memory, &bits, sizeof bits);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    bits ^= bits >> 31;
    memcpy(key, &bits, sizeof bits);
}

TVM_INLINE int64_t tvm_get_value(const char *place) {
    int64_t value;
    memcpy(&value, place, sizeof value);
    return value;
}

int $prefix_init(void *arena);
void $prefix_seed(void *arena, uint64_t seed);
int $prefix_run($parameters);

int $prefix_init(void *arena) {
    if (!arena || (uintptr_t)arena % $alignment != 0) return $BADARENA;
    memset(arena, 0, $state);
    return 0;
}

void $prefix_seed(void *arena, uint64_t seed) {
    memcpy(arena, &seed, sizeof seed);
}

int $prefix_run($parameters) {
    if (!arena || (uintptr_t)arena % $alignment != 0) return $BADARENA;
    char *memory = arena, *weights = (char *)(uintptr_t)&tvm_data;
    TvmContext context = {.scratch = memory + $scratch, .parallel = tvm_run_tasks};
    void *b[$buffers] = {0};
    int64_t s[$scalars] = {0};
    int32_t status = 0;
    (void)weights, (void)context, (void)b, (void)s$unused;
$body    return status == $FAILEDINDEXCHECK ? $BADINDEX : (int)status;
}
]]

local CALL = [[/* '%s' */
    %s
    if (!status) status = tvm_run_tasks(&context, %s, b, s, %s);]]

---Defines `tvm_data`, a constant object with these bytes.
---@param bytes string
---@return string
function c.data(bytes)
  local length = math.max(math.min(ROW_BYTES, #bytes), 1)
  local rows = #bytes // length
  local function literals(part)
    return #part > 0 and plugin["codegen.c_rows"](part, length) or '""'
  end
  return names.fill(DATA, {
    rows = math.max(rows, 1), length = length, rest = #bytes - rows * length + 1,
    text = literals(bytes:sub(1, rows * length)), last = literals(bytes:sub(rows * length + 1)),
  })
end

local function value_text(value)
  if type(value) == "table" then return ("tvm_get_value(memory + %d)"):format(value.offset) end
  return value == math.mininteger and "INT64_MIN" or tostring(value)
end

local function place_text(self, place)
  if place.base == "arena" then return "memory + " .. place.offset end
  if place.base == "weights" then return "weights + " .. place.offset end
  local address = "(char *)(uintptr_t)" .. self.arguments[place.base].identifier
  return place.offset == 0 and address or address .. " + " .. place.offset
end

local function call_text(self, action)
  local settings = {}
  for position, place in ipairs(action.buffers) do
    table.insert(settings, ("b[%d] = %s;"):format(position - 1, place_text(self, place)))
  end
  for position, value in ipairs(action.scalars) do
    table.insert(settings, ("s[%d] = %s;"):format(position - 1, value_text(value)))
  end
  return CALL:format(names.comment(action.name), table.concat(settings, " "), action.symbol,
    value_text(action.value))
end

local function action_text(self, action)
  if action.kind == "call" then return call_text(self, action) end
  local value = value_text(action.value)
  if action.kind == "require" then
    return ("if (!%s) return %d;"):format(value, driver.STATUS.BAD_SIZE)
  end
  local first = place_text(self, action.buffers[1])
  if action.kind == "draw" then
    return ("if (!status && %s > 0) tvm_draw_key(memory, %s);"):format(value, first)
  end
  local second = place_text(self, action.buffers[2])
  return ("if (!status) memcpy(%s, %s, %s);"):format(first, second, value)
end

local function binding_text(argument)
  local name = argument.identifier
  local check = argument.most and ("if ((uint64_t)%s > UINT64_C(%d)) return %d;\n    "):format(name,
    argument.most, driver.STATUS.BAD_SIZE) or ""
  local word = argument.dtype:find("float") and "double" or "int64_t"
  return check
    .. ("memcpy(memory + %d, &(%s){(%s)%s}, 8);"):format(argument.offset, word, word, name)
end

---@param self tvm.Driver With one variant.
---@param weights string
---@return string
function c.write(self, weights)
  local variant, lines, unused = self.variants[1], {}, {}
  for _, argument in ipairs(self.arguments) do
    table.insert(unused, ", (void)" .. argument.identifier)
    if argument.offset then table.insert(lines, "    " .. binding_text(argument) .. "\n") end
  end
  for _, action in ipairs(variant.actions) do
    table.insert(lines, "    " .. action_text(self, action) .. "\n")
  end
  return plugin["codegen.private_kernels"]({ variant.executable }) .. c.data(weights)
    .. header.fill(DRIVER, self.prefix, {
      parameters = header.parameters(self), alignment = driver.ALIGNMENT, state = self.state_bytes,
      scratch = self.scratch_offset, buffers = variant.most_buffers, scalars = variant.most_scalars,
      unused = table.concat(unused), body = table.concat(lines), BADARENA = driver.STATUS.BAD_ARENA,
      BADINDEX = driver.STATUS.BAD_INDEX, FAILEDINDEXCHECK = driver.FAILED_INDEX_CHECK,
    })
end

return c
