-- Run the chosen suites, and write their tables and chart. bench/run starts this.

local settings = require("bench.settings")(arg)

-- ONNX Runtime brings a newer libstdc++ than the system's, which LLVM's library would load. A
-- process gets only one, so ONNX Runtime comes before anything that uses the compiler.
local peers = require("bench.peers")
for _, name in ipairs(settings.suites) do
  if peers.is_used_by("onnxruntime", "bench.suites." .. name) then peers.module("onnxruntime") end
end

local chart = require("bench.chart")
local files = require("tvm.runtime.files")
local markdown = require("bench.markdown")
local pages = require("bench.pages")
local run_section = require("bench.section")

local MARKED = "^(.*<!%-%- results %-%->\n).*(<!%-%- end of results %-%->.*)$"

local function with_chart(tables) return "![The ratios](performance.svg)\n\n" .. tables end

---Put a page's tables between its marks, if all its suites have run.
---@param page bench.Page
---@param by_name table<string, bench.Section>
local function publish(page, by_name)
  local sections, texts = {}, {}
  for position, name in ipairs(page.suites) do
    if not by_name[name] then return end
    sections[position], texts[position] = by_name[name], markdown.section(by_name[name], settings)
  end
  local tables = markdown.machine(sections, settings) .. table.concat(texts)
  local before, after = files.read(page.path):match(MARKED)
  if not before then error(page.path .. " has lost the comments that mark its results", 0) end
  files.write(page.path, before .. "\n" .. (page.chart and with_chart(tables) or tables) .. after)
  if page.chart then files.write(page.chart, chart(sections, settings)) end
  io.stderr:write("published ", page.path, "\n")
end

local sections, by_name, texts, has_failed = {}, {}, {}, false
for position, name in ipairs(settings.suites) do
  sections[position] = run_section(name, settings)
  by_name[name] = sections[position]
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
for _, page in ipairs(settings.publish and pages or {}) do publish(page, by_name) end
os.exit(not has_failed)
