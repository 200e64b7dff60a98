-- The command line of bench/run.

local SUITES = {
  "matmul", "conv", "avx2", "halide", "script",
  "models", "policies", "resnet", "networks", "transformers", "architectures",
  "quantized", "quantize", "tflite", "operators", "sparse",
  "training", "compile", "loading", "memory", "exported", "call", "jit", "programs", "slices",
}
local MODELS = "../shared/models/onnx"

local USAGE = [[
usage: bench/run [SUITE...] [OPTION...]

Measures this checkout beside its peers, prints Markdown tables, and writes them and a chart to
build/bench/. The suites, all by default:

  ]] .. table.concat(SUITES, " ") .. "\n" .. [[

  --only TEXT,...    only the rows whose names contain one of these
  --threads N,...    the numbers of threads (default: 1,2)
  --models FOLDER    folders of ONNX models, from the checkout's root
                     (default: ]] .. MODELS .. [[)
  --quick            few samples, for a first look
  --publish          put this run's tables and chart in docs/performance.md
]]

---@class bench.Settings
---@field suites string[]
---@field only string[]
---@field threads integer[]
---@field models string
---@field quick? boolean
---@field publish? boolean

local function refuse(format, ...)
  io.stderr:write("bench/run: ", format:format(...), "\n\n", USAGE)
  os.exit(2)
end

local function split(text)
  local items = {}
  for item in text:gmatch("[^,]+") do items[#items + 1] = item end
  return items
end

local function read_threads(text)
  local counts = split(text)
  for position, item in ipairs(counts) do
    local count = item:find("^%d%d?%d?$") and tonumber(item) or 0
    if count < 1 or count > 256 then refuse("--threads takes 1 to 256, not '%s'", item) end
    counts[position] = count
  end
  return counts
end

local READERS = { ["--only"] = split, ["--threads"] = read_threads, ["--models"] = tostring }

local function is_suite(word)
  for _, name in ipairs(SUITES) do
    if name == word then return true end
  end
  return false
end

---Exits if the words are wrong, or ask for help.
---@param words string[]
---@return bench.Settings
return function(words)
  local settings = { suites = {}, only = { "" }, threads = { 1, 2 }, models = MODELS }
  local position = 1
  while words[position] do
    local word = words[position]
    if READERS[word] then
      position = position + 1
      if not (words[position] or ""):find("[^,]") then refuse("%s needs a value", word) end
      settings[word:sub(3)] = READERS[word](words[position])
    elseif word == "--quick" or word == "--publish" then
      settings[word:sub(3)] = true
    elseif word == "--help" or word == "-h" then
      io.write(USAGE)
      os.exit(0)
    elseif is_suite(word) then
      table.insert(settings.suites, word)
    else
      refuse("there is no suite or option '%s'", word)
    end
    position = position + 1
  end
  if settings.quick and settings.publish then refuse("--quick is too rough for --publish") end
  if #settings.suites == 0 then settings.suites = SUITES end
  return settings
end
