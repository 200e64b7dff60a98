-- Run one suite: each chosen case, at each number of threads.

local tvm = require("tvm")

---@class bench.Result
---@field ours tvm.Timing
---@field peer? tvm.Timing
---@field second_peer? tvm.Timing
---@field remark? string Why the second peer has no time.
---@field choice? string Which of the peer's variants was fastest.
---@field worst? { name: string, ratio: number } Of the cases that the times are means of.

---@alias bench.Measure fun(threads: integer): bench.Result, bench.Limit?

---@class bench.Case
---@field name string
---@field prepare fun(): bench.Measure?, string? Compiles once, or says why the case is left out.

---@class bench.Suite
---@field title string
---@field cases fun(settings: bench.Settings): bench.Case[], string? Also gives a note to show.
---@field peer? string
---@field second_peer? string
---@field choice? string The heading of its results' `choice`.
---@field target? string
---@field means? { name: string, patterns: string[] }[] Groups of rows, by their names.
---@field is_cost? boolean Whether it reads better as our time over the peer's.
---@field format? fun(figure: number): string For figures that are not seconds.
---@field is_charted? boolean

---@class bench.Row: bench.Result
---@field name string
---@field threads integer
---@field limit? bench.Limit

---@class bench.Section
---@field suite bench.Suite
---@field rows bench.Row[]
---@field left_out { name: string, cause: string }[]
---@field note? string
---@field has_failed? boolean

local function is_chosen(name, settings)
  for _, text in ipairs(settings.only) do
    if name:find(text, 1, true) then return true end
  end
  return false
end

---@return string? cause Why the case is left out.
local function run_case(case, settings, rows)
  local measure, cause = case.prepare()
  if not measure then return cause end
  for _, threads in ipairs(settings.threads) do
    tvm.runtime.set_threads(threads)
    local row, limit = measure(threads)
    row.name, row.threads, row.limit = case.name, threads, limit
    rows[#rows + 1] = row
  end
end

---@param name string
---@param settings bench.Settings
---@return bench.Section
return function(name, settings)
  local suite = require("bench.suites." .. name)
  local cases, note = suite.cases(settings)
  local section = { suite = suite, rows = {}, left_out = {}, note = note }
  for _, case in ipairs(cases) do
    if is_chosen(case.name, settings) then
      io.stderr:write(("%s: %s\n"):format(name, case.name))
      local has_run, cause = pcall(run_case, case, settings, section.rows)
      if not has_run then
        -- The interpreter turns Ctrl-C into an error.
        if tostring(cause):find("interrupted!$") then os.exit(130) end
        section.has_failed, cause = true, "**FAILED**: " .. tostring(cause)
      end
      if cause then table.insert(section.left_out, { name = case.name, cause = cause }) end
    end
  end
  return section
end
