-- The command line of bench/run.

local pages = require("bench.pages")

local SUITES, GROUPS, LISTING = {}, {}, {}
for _, page in ipairs(pages) do
  GROUPS[page.name] = page.suites
  LISTING[#LISTING + 1] = ("  %-10s %s\n"):format(page.name .. ":", table.concat(page.suites, " "))
  for _, suite in ipairs(page.suites) do SUITES[#SUITES + 1], GROUPS[suite] = suite, { suite } end
end

local MODELS = "../shared/models/onnx"

local USAGE = [[
usage: bench/run [SUITE...] [OPTION...]

Measures this checkout beside its peers, prints Markdown tables, and writes them and a chart to
build/bench/. Name suites or their groups; all run by default:

]] .. table.concat(LISTING) .. [[


  --only TEXT,...    only the rows whose names contain one of these
  --threads N,...    the numbers of threads (default: 1,2)
  --models FOLDER    folders of ONNX models, from the checkout's root
                     (default: ]] .. MODELS .. [[)
  --quick            few samples, for a first look
  --publish          put the tables of each group that ran whole in its page under docs/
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
    elseif GROUPS[word] then
      table.move(GROUPS[word], 1, #GROUPS[word], #settings.suites + 1, settings.suites)
    else
      refuse("there is no suite or option '%s'", word)
    end
    position = position + 1
  end
  if settings.quick and settings.publish then refuse("--quick is too rough for --publish") end
  if settings.only[1] ~= "" and settings.publish then refuse("--publish needs every row") end
  if #settings.suites == 0 then settings.suites = SUITES end
  return settings
end
