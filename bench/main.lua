-- Run the chosen suites, and write their tables and chart. bench/run starts this.

local settings = require("bench.settings")(arg)

-- ONNX Runtime brings a newer libstdc++ than the system's, which LLVM's library would load. A
-- process gets only one, so ONNX Runtime comes before anything that uses the compiler.
local USES_ONNXRUNTIME = {
  models = true,
  policies = true,
  resnet = true,
  networks = true,
  transformers = true,
  quantized = true,
  operators = true,
  compile = true,
}
for _, name in ipairs(settings.suites) do
  if USES_ONNXRUNTIME[name] then require("bench.peers").module("onnxruntime") end
end

local chart = require("bench.chart")
local files = require("tvm.runtime.files")
local markdown = require("bench.markdown")
local run_section = require("bench.section")

local PAGE = "docs/performance.md"
local MARKED = "^(.*<!%-%- results %-%->\n).*(<!%-%- end of results %-%->.*)$"

local function with_chart(tables) return "![The ratios](performance.svg)\n\n" .. tables end

local function publish(tables, svg)
  local before, after = files.read(PAGE):match(MARKED)
  if not before then error(PAGE .. " has lost the comments that mark its results", 0) end
  files.write(PAGE, before .. "\n" .. with_chart(tables) .. after)
  files.write("docs/performance.svg", svg)
end

local sections, texts, has_failed = {}, {}, false
for position, name in ipairs(settings.suites) do
  sections[position] = run_section(name, settings)
  texts[position] = markdown.section(sections[position], settings)
  has_failed = has_failed or sections[position].has_failed
  io.stdout:write(texts[position]):flush()
end
if table.concat(texts) == "" then
  io.stderr:write("bench/run: those suites have no such row\n")
  os.exit(2)
end

local machine = markdown.machine(sections, settings)
io.stdout:write(machine)
local tables, svg = machine .. table.concat(texts), chart(sections, settings)
files.write("build/bench/performance.md", with_chart(tables))
files.write("build/bench/performance.svg", svg)
if settings.publish then publish(tables, svg) end
os.exit(not has_failed)
