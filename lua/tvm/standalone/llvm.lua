-- A standalone export as an object file: the driver as LLVM IR, joined to the kernels and weights.

local cpuid = require("tvm.standalone.cpuid")
local driver = require("tvm.standalone.driver")
local header = require("tvm.standalone.header")
local names = require("tvm.standalone.names")
local plugin = require("tvm.plugin")

local llvm = {}

---The context starts with the scratch and the runner of parallel loops, as in runtime/kernel.h.
---Results are `signext` because RISC-V's callers count on it.
local DRIVER = [[
@tvm_data = external constant i8
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
$declarations

define internal i32 @tvm_run_tasks(ptr %context, ptr %entry, ptr %b, ptr %s, i64 %tasks) nounwind {
  %has_tasks = icmp sgt i64 %tasks, 0
  br i1 %has_tasks, label %run, label %skip
run:
  %status = call i32 %entry(ptr %context, ptr %b, ptr %s, i64 0, i64 %tasks)
  ret i32 %status
skip:
  ret i32 0
}

define internal i32 @tvm_draw_key(ptr %arena, ptr %key, i64 %tasks) nounwind {
  %has_tasks = icmp sgt i64 %tasks, 0
  br i1 %has_tasks, label %draw, label %skip
draw:
  %old = load i64, ptr %arena
  %a = add i64 %old, u0x9E3779B97F4A7C15
  store i64 %a, ptr %arena
  %a.high = lshr i64 %a, 30
  %a.mixed = xor i64 %a, %a.high
  %b = mul i64 %a.mixed, u0xBF58476D1CE4E5B9
  %b.high = lshr i64 %b, 27
  %b.mixed = xor i64 %b, %b.high
  %c = mul i64 %b.mixed, u0x94D049BB133111EB
  %c.high = lshr i64 %c, 31
  %c.mixed = xor i64 %c, %c.high
  store i64 %c.mixed, ptr %key
  ret i32 0
skip:
  ret i32 0
}

define internal i1 @tvm_is_arena(ptr %arena) nounwind {
  %address = ptrtoint ptr %arena to i64
  %excess = urem i64 %address, $alignment
  %is_aligned = icmp eq i64 %excess, 0
  %is_there = icmp ne ptr %arena, null
  %is_arena = and i1 %is_aligned, %is_there
  ret i1 %is_arena
}

$chooser

define signext i32 @$prefix_init(ptr %arena) nounwind {
  %is_arena = call i1 @tvm_is_arena(ptr %arena)
  br i1 %is_arena, label %clear, label %refuse
clear:
  call void @llvm.memset.p0.i64(ptr %arena, i8 0, i64 $state, i1 false)
  %variant = call i32 @tvm_choose_variant()
  %place = getelementptr i8, ptr %arena, i64 $variant
  store i32 %variant, ptr %place
  %has_none = icmp slt i32 %variant, 0
  %status = select i1 %has_none, i32 $BADPROCESSOR, i32 0
  ret i32 %status
refuse:
  ret i32 $BADARENA
}

define void @$prefix_seed(ptr %arena, i64 %seed) nounwind {
  store i64 %seed, ptr %arena, align 1
  ret void
}

define signext i32 @$prefix_run(ptr %arena$parameters) nounwind {
  %context = alloca [16 x i64]
  %b = alloca [$buffers x ptr]
  %s = alloca [$scalars x i64]
  %is_arena = call i1 @tvm_is_arena(ptr %arena)
  br i1 %is_arena, label %start, label %refuse
start:
  call void @llvm.memset.p0.i64(ptr %context, i8 0, i64 128, i1 false)
  %scratch = getelementptr i8, ptr %arena, i64 $scratch
  store ptr %scratch, ptr %context
  %parallel = getelementptr ptr, ptr %context, i64 1
  store ptr @tvm_run_tasks, ptr %parallel
$bindings
  %place = getelementptr i8, ptr %arena, i64 $variant
  %variant = load i32, ptr %place
  switch i32 %variant, label %no_variant [$cases]
$variants
stopped:
  %status = phi i32 $failures
  %is_index = icmp eq i32 %status, $FAILEDINDEXCHECK
  %result = select i1 %is_index, i32 $BADINDEX, i32 %status
  ret i32 %result
bad_size:
  ret i32 $BADSIZE
no_variant:
  ret i32 $BADPROCESSOR
refuse:
  ret i32 $BADARENA
}
]]

local SCALAR_TYPES = { float = "float", double = "double", bool = "i8" }

local function type_of(argument)
  if argument.shape then return "ptr" end
  return SCALAR_TYPES[header.c_type(argument)] or ("i" .. argument.dtype:match("%d+"))
end

---Collects the instructions of `run`.
local Body = {}
Body.__index = Body

function Body:add(format, ...) table.insert(self.lines, "  " .. format:format(...)) end

---Add an instruction that has a result, and give that result's name.
function Body:compute(format, ...)
  self.count = self.count + 1
  self:add("%%t%d = %s", self.count, format:format(...))
  return "%t" .. self.count
end

function Body:begin_block(label)
  self.block = label
  table.insert(self.lines, label .. ":")
end

function Body:go_on_if(condition, otherwise)
  local label = "after" .. self.count
  self:add("br i1 %s, label %%%s, label %%%s", condition, label, otherwise)
  self:begin_block(label)
end

function Body:take_lines()
  local text = table.concat(self.lines, "\n")
  self.lines = {}
  return text
end

function Body:address(place)
  local base = place.base == "arena" and "%arena" or place.base == "weights" and "@tvm_data"
    or "%argument" .. place.base
  return self:compute("getelementptr i8, ptr %s, i64 %d", base, place.offset)
end

function Body:value(value)
  if type(value) ~= "table" then return tostring(value) end
  return self:compute("load i64, ptr %s", self:address({ base = "arena", offset = value.offset }))
end

function Body:bind(argument, position)
  local from, word = type_of(argument), "%argument" .. position
  if from == "float" then
    word = self:compute("fpext float %s to double", word)
  elseif from ~= "double" and from ~= "i64" then
    local extension = argument.dtype:find("^int") and "sext" or "zext"
    word = self:compute("%s %s %s to i64", extension, from, word)
  end
  if argument.most then
    self:go_on_if(self:compute("icmp ule i64 %s, %d", word, argument.most), "bad_size")
  end
  self:add("store %s %s, ptr %s", argument.dtype:find("float") and "double" or "i64", word,
    self:address({ base = "arena", offset = argument.offset }))
end

function Body:call(action, suffix)
  for position, place in ipairs(action.buffers) do
    self:add("store ptr %s, ptr %s", self:address(place),
      self:compute("getelementptr ptr, ptr %%b, i64 %d", position - 1))
  end
  for position, value in ipairs(action.scalars) do
    self:add("store i64 %s, ptr %s", self:value(value),
      self:compute("getelementptr i64, ptr %%s, i64 %d", position - 1))
  end
  local symbol = action.symbol .. suffix
  if not self.is_declared[symbol] then
    self.is_declared[symbol] = true
    table.insert(self.declarations, ("declare i32 @%s(ptr, ptr, ptr, i64, i64)"):format(symbol))
  end
  local status = self:compute(
    "call i32 @tvm_run_tasks(ptr %%context, ptr @%s, ptr %%b, ptr %%s, i64 %s)",
    symbol, self:value(action.value))
  table.insert(self.failures, ("[%s, %%%s]"):format(status, self.block))
  self:go_on_if(self:compute("icmp eq i32 %s, 0", status), "stopped")
end

function Body:require(action)
  self:go_on_if(self:compute("icmp ne i64 %s, 0", self:value(action.value)), "bad_size")
end

function Body:draw(action)
  self:compute("call i32 @tvm_draw_key(ptr %%arena, ptr %s, i64 %s)",
    self:address(action.buffers[1]), self:value(action.value))
end

function Body:copy(action)
  self:add("call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %s, i64 %d, i1 false)",
    self:address(action.buffers[1]), self:address(action.buffers[2]), action.value)
end

function Body:add_variant(variant, number)
  self:begin_block("variant" .. number)
  for _, action in ipairs(variant.actions) do self[action.kind](self, action, "." .. number) end
  table.insert(self.failures, ("[0, %%%s]"):format(self.block))
  self:add("br label %%stopped")
end

local function driver_text(self)
  local body = setmetatable(
    { lines = {}, count = 0, failures = {}, declarations = {}, is_declared = {} }, Body)
  local parameters, cases, targets, buffers, scalars = {}, {}, {}, 1, 1
  for position, argument in ipairs(self.arguments) do
    parameters[position] = (", %s %%argument%d"):format(type_of(argument), position)
    if argument.offset then body:bind(argument, position) end
  end
  local bindings = body:take_lines()
  for position, variant in ipairs(self.variants) do
    body:add_variant(variant, position - 1)
    cases[position] = names.fill("i32 $n, label %variant$n", { n = position - 1 })
    targets[position] = variant.target
    buffers = math.max(buffers, variant.most_buffers)
    scalars = math.max(scalars, variant.most_scalars)
  end
  local status = driver.STATUS
  return header.fill(DRIVER, self.prefix, {
    declarations = table.concat(body.declarations, "\n"), chooser = cpuid.chooser(targets),
    alignment = driver.ALIGNMENT, state = self.state_bytes, variant = self.variant_offset,
    scratch = self.scratch_offset, parameters = table.concat(parameters), buffers = buffers,
    scalars = scalars, bindings = bindings, cases = table.concat(cases, " "),
    variants = body:take_lines(), failures = table.concat(body.failures, ", "),
    BADARENA = status.BAD_ARENA, BADPROCESSOR = status.BAD_PROCESSOR, BADSIZE = status.BAD_SIZE,
    BADINDEX = status.BAD_INDEX, FAILEDINDEXCHECK = driver.FAILED_INDEX_CHECK,
  })
end

---@param self tvm.Driver
---@param weights string
---@return string object
function llvm.write(self, weights)
  local parts = {}
  for position, variant in ipairs(self.variants) do parts[position] = { variant.executable } end
  return plugin["codegen.standalone_object"](driver_text(self), weights, table.unpack(parts))
end

return llvm
