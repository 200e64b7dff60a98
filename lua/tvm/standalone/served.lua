-- The part of a standalone export's header that describes it to tvm/server.h.

local driver = require("tvm.standalone.driver")

local served = {}

local TEXT = [[

/* For a program that has included tvm/server.h, to serve this export over a serial line. */
#ifdef TVM_SERVER_H
#define $MACRO_SERVER_BYTES (TVM_SERVER_SPARE_BYTES + $bytes)
static inline int $prefix_run_served(void *arena, const TvmServedValue *values) {
    (void)values;
    return $prefix_run($values);
}
static const int64_t $prefix_extents[] = {$extents};
static const TvmServedArgument $prefix_arguments[] = {
$rows};
static const TvmServedExport $prefix_served = {
    "$prefix", $target, $model, $MACRO_STATE_BYTES, $count, $prefix_arguments,
    $prefix_init, $prefix_seed, $prefix_run_served};
#endif
]]

---A bound on what an argument's description takes in a frame, besides its name.
local DESCRIPTION_BYTES = 256

local function literal(text)
  local escaped = text:gsub("[^A-Za-z0-9_ .:=+,-]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  return '"' .. escaped .. '"'
end

local function target_text(machine)
  local text = ("llvm -mtriple=%s -mcpu=%s"):format(machine.triple, machine.cpu)
  return machine.features == "" and text or text .. " -mattr=" .. machine.features
end

local function value_of(argument, c_type, index)
  if argument.shape then return ("(%s *)values[%d].elements"):format(c_type, index) end
  return ("(%s)values[%d].%s"):format(c_type, index,
    argument.dtype:find("float") and "real" or "integer")
end

---@param self tvm.Driver
---@param is_model boolean
---@param c_type fun(argument: tvm.DriverArgument): string
---@return string? template Nil if an extent is open.
---@return table<string, string|integer>? values For header.fill.
function served.describe(self, is_model, c_type)
  local values, extents, rows, bytes = { "arena" }, {}, {}, self.state_bytes
  for position, argument in ipairs(self.arguments) do
    if argument.role == "dim" or not driver.element_count(argument) then return nil end
    local shape, size = argument.shape, argument.shape and driver.bytes_of(argument) or 0
    values[#values + 1] = value_of(argument, c_type(argument), position - 1)
    rows[position] = ("    {%s, %s, %d, %s_extents + %d, %d, %s},\n"):format(literal(argument.name),
      literal(argument.dtype), shape and #shape or -1, self.prefix, #extents, size,
      argument.role ~= "in")
    for _, extent in ipairs(shape or {}) do extents[#extents + 1] = extent end
    local copies = not is_model and argument.role ~= "in" and 2 or 1
    bytes = bytes + copies * (size + #argument.name + DESCRIPTION_BYTES)
  end
  extents[#extents + 1] = 0 -- C has no empty arrays
  if #rows == 0 then return nil end
  return TEXT, {
    bytes = bytes, values = table.concat(values, ",\n        "), count = #rows,
    model = tostring(is_model), target = literal(target_text(self.variants[1].target)),
    extents = table.concat(extents, ", "), rows = table.concat(rows),
  }
end

return served
