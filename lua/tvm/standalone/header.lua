-- The header of a standalone export, for C and C++.

local ascii = require("tvm.runtime.ascii")
local driver = require("tvm.standalone.driver")
local names = require("tvm.standalone.names")
local served = require("tvm.standalone.served")

local header = {}

local FRAME = [[
/* Made by tvm for $machine. */
#ifndef TVM_EXPORT_$MACRO_H
#define TVM_EXPORT_$MACRO_H

$includes

#ifdef __cplusplus
extern "C" {
#endif

$body
#ifdef __cplusplus
}
#endif

#endif
]]

local BODY = [[
/* An arena is all the memory of one instance. Runs in different arenas may overlap in time. */
#define $MACRO_ALIGN $alignment
#define $MACRO_ARENA_BYTES $arena
/* Its first bytes are all that one run hands on to the next: copy them to save or restore. */
#define $MACRO_STATE_BYTES $state
$counts
enum {
    $MACRO_OK = 0,
    $MACRO_BAD_INDEX = 1, /* an index that came from the data was out of range */
    $MACRO_BAD_SIZE = 2, /* a size or scalar is out of range, or breaks a requirement */
    $MACRO_FAILED_CHECK = 3, /* an assertion failed */
    $MACRO_BAD_ARENA = 5, /* it is null, or not aligned */
    $MACRO_BAD_PROCESSOR = 6 /* this one lacks instructions that the code has */
};

/* Comes before the first run. It sets the state to zeros, and the seed to 0. */
int $prefix_init(void *arena);

/* Restarts the random operators: the runs after equal seeds draw equal numbers. */
void $prefix_seed(void *arena, uint64_t seed);

/* Tensors are compact, with the last axis innermost. One that is written overlaps no other.
 *
$arguments */
int $prefix_run($parameters);
]]

local C_TYPES = { bool = "bool", float32 = "float", float64 = "double", float16 = "uint16_t",
  bfloat16 = "uint16_t" }

---A 16-bit float is its bits in a tensor, and a float as a scalar.
---@param argument tvm.DriverArgument
---@return string
function header.c_type(argument)
  if not argument.shape and argument.dtype:find("float16") then return "float" end
  return C_TYPES[argument.dtype] or argument.dtype .. "_t"
end

---@param self tvm.Driver
---@return string
function header.parameters(self)
  local parameters = { "void *arena" }
  for _, argument in ipairs(self.arguments) do
    local pointer = argument.role == "in" and "const %s *%s" or "%s *%s"
    local form = argument.shape and pointer or "%s %s"
    table.insert(parameters, form:format(header.c_type(argument), argument.identifier))
  end
  return table.concat(parameters, ",\n    ")
end

---As names.fill, where `$prefix` and `$MACRO` may have more of a name after them.
---@param template string
---@param prefix string
---@param values table<string, string|integer>
---@return string
function header.fill(template, prefix, values)
  values.prefix, values.MACRO = prefix, ascii.upper(prefix)
  return names.fill(template, values)
end

---@param prefix string
---@param machine string
---@param includes string
---@param body string
---@return string
function header.frame(prefix, machine, includes, body)
  return header.fill(FRAME, prefix,
    { machine = names.comment(machine), includes = includes, body = body })
end

local function describe_arguments(self)
  local lines = {}
  for _, argument in ipairs(self.arguments) do
    local form = argument.shape and argument.dtype .. " " .. tostring(argument.shape)
      or argument.role == "dim" and "an extent" or argument.dtype
    table.insert(lines, (" *   %s: '%s', %s"):format(argument.identifier,
      names.comment(argument.name), names.comment(form)))
  end
  for _, message in ipairs(self.requirements) do
    table.insert(lines, " *   It checks: " .. names.comment(message) .. ".")
  end
  return table.concat(lines, "\n") .. "\n"
end

local function define_counts(self)
  local lines = {}
  for _, argument in ipairs(self.arguments) do
    local count = argument.shape and driver.element_count(argument)
    if count then
      local name = ascii.upper(("%s_%s_COUNT"):format(self.prefix, argument.identifier))
      table.insert(lines, ("#define %s %d\n"):format(name, count))
    end
  end
  return #lines == 0 and "" or "\n/* The elements of each tensor. */\n" .. table.concat(lines)
end

local function define_scales(self)
  local lines = {}
  for _, argument in ipairs(self.arguments) do
    local own = self.scales[argument.name]
    local name = ascii.upper(self.prefix .. "_" .. argument.identifier)
    local form = "#define %s_SCALE %.8eF\n#define %s_ZERO_POINT (%d)\n"
    lines[#lines + 1] = own and form:format(name, own.scale, name, own.zero_point)
  end
  return #lines == 0 and ""
    or "\n/* An integer q stands for (q - ZERO_POINT) * SCALE. */\n" .. table.concat(lines)
end

---@param self tvm.Driver
---@param machine string What the code is for.
---@param is_model boolean
---@return string
function header.write(self, machine, is_model)
  local body = header.fill(BODY, self.prefix, {
    alignment = driver.ALIGNMENT, arena = self.arena_bytes, state = self.state_bytes,
    counts = define_counts(self) .. define_scales(self), arguments = describe_arguments(self),
    parameters = header.parameters(self),
  })
  local template, values = served.describe(self, is_model, header.c_type)
  if template and values then body = body .. header.fill(template, self.prefix, values) end
  return header.frame(self.prefix, machine, "#include <stdbool.h>\n#include <stdint.h>", body)
end

return header
