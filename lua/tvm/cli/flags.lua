-- The flags that stand for the options of tvm.compile.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.formats.json")
local lfs = require("lfs")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local quantize = require("tvm.cli.quantize")

local flags = {}

-- The parse_ functions are argparse converters: they give a value, or nil and a complaint.

local function whole_number(text)
  return text:find("^%d+$") and math.tointeger(tonumber(text))
end

local function parse_threads(text)
  local count = whole_number(text)
  if count and count >= 1 then return count end
  return nil, ("--threads takes a whole number of at least 1, not '%s'"):format(text)
end

local function parse_shape(text)
  local complaint = ("--shape takes a name and sizes, like input=1x3x64x64, not '%s'"):format(text)
  local name, sizes = text:match("^(.+)=([^=]*)$")
  if not name then return nil, complaint end
  local shape = {}
  for size in (sizes == "" and "" or sizes .. "x"):gmatch("(.-)x") do
    local extent = whole_number(size)
    if not extent then return nil, complaint end
    shape[#shape + 1] = extent
  end
  return { name = name, value = shape }
end

local function pair_parser(usage, convert)
  return function(text)
    local name, value = text:match("^(.-)=(.+)$")
    if name and convert then value = convert(value) end
    if value then return { name = name, value = value } end
    return nil, ("%s, not '%s'"):format(usage, text)
  end
end

local parse_constant = pair_parser("--constant takes a name and a value, like sr=16000")
local parse_dim = pair_parser("--dim takes a name and a bound, like batch=256", whole_number)
local parse_dtype = pair_parser("--dtype takes an input and a dtype, like ids=int64")
local parse_state = pair_parser("--state takes an input and an output, like state=stateN")

---Add the flags that every command has.
---@param parser table An argparse command.
function flags.declare(parser)
  parser:group("Compiler options",
    parser:option("--shape", "Fix the open sizes of an input, as in input=1x3x240x320.")
      :argname("NAME=SIZES"):count("*"):convert(parse_shape),
    parser:option("--dtype", "The dtype of an input of TorchScript, as in ids=int64.")
      :argname("NAME=DTYPE"):count("*"):convert(parse_dtype),
    parser:option("--constant", "Bind an input now: to a number, true or false, a list like "
      .. "[1,2], or a tensor's file."):argname("NAME=VALUE"):count("*"):convert(parse_constant),
    parser:option("--dim", "Bound an open dimension, as in batch=256.")
      :argname("NAME=MAX"):count("*"):convert(parse_dim),
    parser:option("--require", "Run a Lua file that returns operators, by 'domain::Name'.")
      :argname("FILE"):count("*"),
    parser:option("--target", "The processor, as in 'llvm -mcpu=haswell'. This one by default.")
      :argname("T"),
    parser:option("--threads", "By default TVM_NUM_THREADS, or else one for each core.")
      :argname("N"):convert(parse_threads),
    parser:option("--external", "Give a code generator, such as dnnl or cblas, what it can take.")
      :argname("NAME"):count("*"),
    parser:option("--records", "Read only these tuning records."):argname("FILE"):count("*"),
    parser:flag("--no-records", "Read no tuning records."),
    parser:option("--datatype", "Compute the floats in this dtype: a custom one, if --require "
      .. "registers it."):argname("DTYPE"),
    parser:flag("--exact", "Use no identity that changes how floats round."))
  quantize.declare(parser)
end

---Add the arguments of a command that works on one model.
---@param parser table An argparse command.
function flags.declare_model(parser)
  parser:argument("MODEL", "A model's file, or an exported .so."):target("model")
  parser:option("--output-name", "Compute only this tensor, which may be any named one in the "
    .. "model. Repeat it for several."):argname("NAME"):count("*"):target("output_names")
  parser:option("--state", "Feed an output back as an input, which starts as zeros.")
    :argname("INPUT=OUTPUT"):count("*"):convert(parse_state)
  parser:option("--padded", "Take this input's or output's padded rows with no copy.")
    :argname("NAME"):count("*")
  parser:flag("--realtime", "Fail unless no run can allocate or lock.")
  parser:option("--signature", "The signature of a SavedModel or a TensorFlow Lite model to use.")
    :argname("KEY")
  parser:option("--variables", "Whether its variables last from run to run, as by default.")
    :choices({ "keep", "reset" })
  flags.declare(parser)
end

local function constant_value(text)
  if text:find("^%[") then
    local list, position, failure = json.decode(text, 1, "null", nil)
    if not failure and position > #text then return list end
    errors.raise("--constant: cannot read the list '%s'", text)
  end
  if text == "true" or text == "false" then return text == "true" end
  if tonumber(text) then return tonumber(text) end
  if lfs.attributes(text) then return nd.load(text) end
  errors.raise("--constant: '%s' is not a number, true, false, a list or a file", text)
end

local function by_name(flag, entries, convert)
  local values = {}
  for _, entry in ipairs(entries) do
    local name = entry.name
    if values[name] ~= nil then errors.raise("%s is given twice for '%s'", flag, name) end
    values[name] = convert(entry.value)
  end
  return values
end

---Nil, for the model's own outputs, if no name is given.
local function output_names(names)
  local seen = {}
  for _, name in ipairs(names) do
    if seen[name] then errors.raise("--output-name is given twice for '%s'", name) end
    seen[name] = true
  end
  return #names > 0 and names or nil
end

---Run the files of --require.
---@param paths string[]
---@return table<string, function> operators What they return, by name.
function flags.run_required(paths)
  local operators = {}
  for _, path in ipairs(paths) do
    local chunk, failure = load(files.read(path), "@" .. path, "t")
    local ok, supplied = false, failure
    if chunk then ok, supplied = pcall(chunk) end
    if not ok then errors.raise("--require: %s", tostring(supplied)) end
    if supplied ~= nil and type(supplied) ~= "table" then
      errors.raise("--require: '%s' must return a table of operators by name, or nothing", path)
    end
    for name, translate in pairs(supplied --[[@as table?]] or {}) do operators[name] = translate end
  end
  return operators
end

---The options that the flags stand for.
---@param args table What argparse gave.
---@return tvm.CompileOptions
function flags.options(args)
  return {
    shapes = by_name("--shape", args.shape, native.list),
    dtypes = args.dtype[1] and by_name("--dtype", args.dtype, tostring) or nil,
    constants = by_name("--constant", args.constant, constant_value),
    outputs = output_names(args.output_names or {}),
    dims = by_name("--dim", args.dim, function(most) return { max = most } end),
    state = by_name("--state", args.state or {}, tostring),
    operators = flags.run_required(args.require),
    signature = args.signature,
    variables = args.variables,
    target = args.target,
    threads = args.threads,
    exact = args.exact,
    datatype = args.datatype,
    quantize = quantize.option(args),
    realtime = args.realtime,
    padded = args.padded,
    external = args.external[1] and args.external or nil,
    records = args.no_records and {} or args.records[1] and args.records or nil,
  }
end

return flags
