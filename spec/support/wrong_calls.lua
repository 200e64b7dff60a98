-- Usage: lua5.4 wrong_calls.lua SEED CALLS [PATTERN [FIRST]]
--
-- Calls each public function whose name matches PATTERN, from the FIRST on, CALLS times with
-- generated arguments. Arguments that drew a new message are changed further, and the words of
-- messages become strings and option names, so the calls get past the first checks.
--
-- Prints a line for each call that does not return in time, and last the totals. The file
-- `last_call` names the call under way, for when the process dies. Run it in a scratch folder.
-- With VERBOSE set, it prints every call and its message.

local fenced = require("spec.support.fenced")
local public = require("spec.support.public_functions")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local seed, calls_each = math.tointeger(arg[1]), math.tointeger(arg[2])
local pattern, first = arg[3] or "", math.tointeger(arg[4]) or 1

local CPU_SECONDS_PER_CALL = 5
local MOST_ARGUMENTS = 5

local function odd_values()
  local freed, cycle = nd.zeros({ 2, 3 }), {}
  freed:free()
  cycle[1], cycle.x = cycle, cycle
  return {
    ["false"] = false, ["true"] = true,
    ["0"] = 0, ["1"] = 1, ["2"] = 2, ["-1"] = -1, ["0.5"] = 0.5,
    nan = 0 / 0, huge = math.huge, ["2^40"] = 1 << 40,
    maxinteger = math.maxinteger, mininteger = math.mininteger,
    ['""'] = "", ['"x"'] = "x", ['"int32"'] = "int32", ['"%s\\0"'] = "%s\0", ['"a.npy"'] = "a.npy",
    url = fenced.URL,
    ["{}"] = {}, ["{2,3}"] = { 2, 3 }, ["{zzz=1}"] = { zzz = 1 }, cycle = cycle,
    identity = function(...) return ... end,
    raising = function() error({}) end,
    file = io.stdin, coroutine = coroutine.create(print), pattern = require("lpeg").P(1),
    freed = freed,
    empty = nd.zeros({ 0, 3 }),
    indices = nd.array({ 1, -9 }, { dtype = "int64" }),
    image = relay.var("image", { shape = { 1, 2, 4, 4 } }),
    te_image = te.placeholder({ 1, 2, 4, 4 }),
    index_value = relay.var("index", { shape = { 2 }, dtype = "int64" }),
  }
end

local function new_values()
  local values = public.objects()
  for name, value in pairs(odd_values()) do values[name] = value end
  return values
end

local names = { "nil" }
for name in pairs(new_values()) do names[#names + 1] = name end
table.sort(names)

local function pick(list) return list[math.random(#list)] end

-- An argument is a value's name, or { word }, { items }, or { key, item, rest }.
local function random_argument(words, old)
  local draw = math.random(10)
  if draw == 1 then return { items = { pick(names), pick({ "nil", pick(names) }) } } end
  if draw == 2 and words[1] then return { word = pick(words) } end
  if draw <= 5 and words[1] then
    return { key = pick(words), item = random_argument({}), rest = old and old.key and old }
  end
  return pick(names)
end

local function value_of(argument, values)
  if type(argument) == "string" then return values[argument] end
  if argument.word then return argument.word end
  if argument.items then return { values[argument.items[1]], values[argument.items[2]] } end
  local options = argument.rest and value_of(argument.rest, values) or {}
  options[argument.key] = value_of(argument.item, values)
  return options
end

local function spell(argument)
  if type(argument) == "string" then return argument end
  if argument.word then return ("%q"):format(argument.word) end
  if argument.items then return "{" .. table.concat(argument.items, ",") .. "}" end
  return ("{%s=%s%s}"):format(argument.key, spell(argument.item),
    argument.rest and "," .. spell(argument.rest) or "")
end

local function changed(arguments, words)
  local copy = { table.unpack(arguments) }
  local position = math.random(math.min(#copy + 1, MOST_ARGUMENTS))
  copy[position] = random_argument(words, copy[position])
  return copy
end

local journal = assert(io.open("last_call", "w"))
local late_count, is_verbose = 0, os.getenv("VERBOSE")

-- What comes back is printed, since a bad object may fail only when it is used.
local function call_and_print(call, ...) return tostring((call(...))) end

local function attempt(index, entry, arguments, values)
  local given, spelled = {}, {}
  for position, argument in ipairs(arguments) do
    given[position], spelled[position] = value_of(argument, values), spell(argument)
  end
  local text = ("%s(%s)"):format(entry.name, table.concat(spelled, ", "))
  journal:seek("set")
  journal:write(index, " ", text, "\n"):flush()
  local deadline = os.clock() + CPU_SECONDS_PER_CALL
  debug.sethook(function() return os.clock() > deadline and error("late") end, "", 10000)
  local succeeded, message = pcall(call_and_print, entry.call, table.unpack(given, 1, #arguments))
  debug.sethook()
  message = succeeded and "" or tostring(message)
  if os.clock() > deadline or message:find("not enough memory") then
    late_count = late_count + 1
    print("LATE " .. text)
  end
  if is_verbose then print(text, (message:gsub("\n.*", ""))) end
  return message
end

local function exercise(index, entry)
  math.randomseed(seed, index)
  local values, words, seen = new_values(), {}, {}
  local kept = { {}, { entry.owner or "value" }, { entry.owner or "placeholder" } }
  for count = 1, calls_each do
    local arguments = count == 1 and {} or changed(pick(kept), words)
    if count > 1 and math.random(3) == 1 then arguments = changed(arguments, words) end
    local message = attempt(index, entry, arguments, values)
    -- What a message says of the given value is not news.
    local gist = message:gsub(", [gn]ot .*", ""):gsub("'.-'", ""):gsub("[-%d]+", "")
    if message == "" then gist = #arguments end
    if not seen[gist] then
      seen[gist], kept[#kept + 1] = true, arguments
      for word in (message:match("[;:] [^:;]*$") or ""):gmatch("[%a_][%w_]+") do
        words[#words + 1] = word
      end
    end
  end
end

io.stdout:setvbuf("line")
local function_count = 0
for index, entry in ipairs(public.list()) do
  if index >= first and entry.name:find(pattern) then
    function_count = function_count + 1
    exercise(index, entry)
  end
end
print(("%d functions, %d calls, %d late"):format(function_count, function_count * calls_each,
  late_count))
