-- Results as Markdown, with columns that also line up in a terminal.

local files = require("tvm.runtime.files")
local limits = require("bench.limits")
local peers = require("bench.peers")
local timer = require("tvm.runtime.timer")
local tvm = require("tvm")

local MAIN_MEMORY_BYTES = 512 << 20

local markdown = {}

local function width_of(cell) return utf8.len(cell) or #cell end

---@param lines string[][] The first holds the headings.
---@return string
local function format_table(lines)
  local widths, text = {}, {}
  for _, cells in ipairs(lines) do
    for i, cell in ipairs(cells) do widths[i] = math.max(widths[i] or 3, width_of(cell)) end
  end
  local function add_line(format_cell)
    local cells = {}
    for i, width in ipairs(widths) do cells[i] = format_cell(i, width) end
    text[#text + 1] = "| " .. table.concat(cells, " | ") .. " |\n"
  end
  for number, cells in ipairs(lines) do
    add_line(function(i, width)
      local cell = cells[i] or ""
      local padding = (" "):rep(width - width_of(cell))
      return i == 1 and cell .. padding or padding .. cell
    end)
    if number == 1 then
      add_line(function(i, width) return ("-"):rep(width - 1) .. (i == 1 and "-" or ":") end)
    end
  end
  return table.concat(text)
end

local function format_timing(timing, format)
  local figure = (format or timer.format)(timing.median)
  return ("%s ±%.0f%%"):format(figure, 50 * timing.spread / timing.median)
end

local function format_ratio(ratio) return (ratio < 0.1 and "%.2gx" or "%.2fx"):format(ratio) end

local function ratio_of(row) return row.peer.median / row.ours.median end

local function ratio_to_faster(row)
  return math.min(row.peer.median, (row.second_peer or row.peer).median) / row.ours.median
end

local function cells_of(row, suite)
  local cells = { row.name, tostring(row.threads), format_timing(row.ours, suite.format) }
  local function add(cell) cells[#cells + 1] = cell end
  local ours, limit = row.ours.median, row.limit
  if row.peer then
    add(format_timing(row.peer, suite.format))
    add(format_ratio(ratio_of(row)))
    if suite.is_cost then add(format_ratio(ours / row.peer.median)) end
  end
  if suite.second_peer then
    add(row.second_peer and format_timing(row.second_peer) or "-")
    add(format_ratio(ratio_to_faster(row)))
  end
  add(row.choice)
  if row.worst then
    add(format_ratio(row.worst.ratio))
    add(row.worst.name)
  end
  if limit then
    add(("%.1f"):format(limit.operations / ours / 1e9))
    add(("%.0f%%"):format(100 * limit.operations / ours / limit.peak))
    add(("%s (%s)"):format(timer.format(limit.seconds), limit.bound))
  end
  return cells
end

local function headings_of(row, suite)
  local headings = { "", "Threads", "Ours" }
  local function add(...) table.move({ ... }, 1, select("#", ...), #headings + 1, headings) end
  if row.peer then add(suite.peer, "Ratio") end
  if row.peer and suite.is_cost then add("Ours over peer's") end
  if suite.second_peer then add(suite.second_peer, "To the faster") end
  if row.choice then add(suite.choice or "Its fastest") end
  if row.worst then add("Worst", "That case") end
  if row.limit then add("GFLOP/s", "Of peak", "Limit") end
  return headings
end

local function is_in_group(name, group)
  for _, pattern in ipairs(group.patterns) do
    if name:find(pattern) then return true end
  end
  return false
end

---The line for the geometric mean of a group's ratios; nil if none of its rows was measured.
local function mean_of(rows, suite, group, threads)
  local sum, sum_to_faster, count = 0, 0, 0
  for _, row in ipairs(rows) do
    if row.threads == threads and is_in_group(row.name, group) then
      sum, count = sum + math.log(ratio_of(row)), count + 1
      sum_to_faster = sum_to_faster + math.log(ratio_to_faster(row))
    end
  end
  if count == 0 then return nil end
  local name = ("**mean of %d: %s**"):format(count, group.name)
  local function format_mean(total) return "**" .. format_ratio(math.exp(total / count)) .. "**" end
  local to_faster = suite.second_peer and format_mean(sum_to_faster)
  return { name, tostring(threads), "", "", format_mean(sum), to_faster and "", to_faster }
end

local function format_rows(rows, suite, thread_counts)
  local lines = { headings_of(rows[1], suite) }
  for _, threads in ipairs(thread_counts) do
    for _, row in ipairs(rows) do
      if row.threads == threads then lines[#lines + 1] = cells_of(row, suite) end
    end
    for _, group in ipairs(suite.means or {}) do
      lines[#lines + 1] = mean_of(rows, suite, group, threads)
    end
  end
  return format_table(lines)
end

---@param section bench.Section
---@param settings bench.Settings
---@return string text Empty if there is nothing to say.
function markdown.section(section, settings)
  local rows, parts, list = section.rows, {}, {}
  if #rows > 0 then parts[1] = format_rows(rows, section.suite, settings.threads) end
  local function add_item(name, text)
    local item = ("- `%s`: %s\n"):format(name, (text:gsub("%s+", " ")))
    if item ~= list[#list] then list[#list + 1] = item end
  end
  for _, row in ipairs(rows) do
    if row.remark then add_item(row.name, row.remark) end
  end
  for _, case in ipairs(section.left_out) do add_item(case.name, case.cause) end
  if #list > 0 then parts[#parts + 1] = table.concat(list) end
  if section.note then parts[#parts + 1] = section.note .. "\n" end
  if #parts == 0 then return "" end
  return ("### %s\n\n%s\n"):format(section.suite.title, table.concat(parts, "\n"))
end

local function format_limits(sections, settings)
  local lines = { { "Measured limit" } }
  local function add(name, rate)
    local cells = { name }
    for i, threads in ipairs(settings.threads) do
      lines[1][i + 1] = threads .. (threads == 1 and " thread" or " threads")
      cells[i + 1] = ("%.1f"):format(rate(threads) / 1e9)
    end
    lines[#lines + 1] = cells
  end
  local function add_peak(target)
    add(("FMA peak with %d-bit vectors, GFLOP/s"):format(8 * limits.vector_bytes(target)),
      function(threads) return limits.peak(threads, target) end)
  end
  add_peak()
  for _, section in ipairs(sections) do
    if section.suite.target and #section.rows > 0 then add_peak(section.suite.target) end
  end
  add("int8 dot-product peak, GOP/s", limits.integer_peak)
  add("Reading main memory, GB/s",
    function(threads) return limits.bandwidth(threads, MAIN_MEMORY_BYTES) end)
  return format_table(lines)
end

---The machine, its limits, and the peers that were used.
---@param sections bench.Section[]
---@param settings bench.Settings
---@return string
function markdown.machine(sections, settings)
  local processors, target = files.read("/proc/cpuinfo"), tvm.target.create()
  local _, count = processors:gsub("processor%s*: %d", "")
  local processor = ("%s (`%s`), %d processors, each with %d KiB of L1 and %d KiB of L2"):format(
    processors:match("model name%s*: ([^\n]*)") or target.triple, target.cpu, count,
    target.l1_bytes // 1024, target.l2_bytes // 1024)
  local lines = { processor, table.unpack(peers.descriptions()) }
  return ("### The machine\n\n- %s\n\n%s\n"):format(table.concat(lines, "\n- "),
    format_limits(sections, settings))
end

return markdown
