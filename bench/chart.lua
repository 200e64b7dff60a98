-- The ratios as an SVG chart: bars that start from "level with the peer", on a logarithmic axis.

local WIDTH, LEFT, RIGHT, TOP = 760, 250, 700, 58
local BAR, GAP, HEADING = 11, 6, 26
local COLOURS = { "#1f6fb2", "#e08a1e", "#3a9a5c", "#8a5fb0" }

local function ratio_of(row) return row.peer.median / row.ours.median end

local function text(x, y, content, attributes)
  local escaped = content:gsub("[<>&]", { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" })
  return ('<text x="%.1f" y="%.1f" %s>%s</text>'):format(x, y, attributes or "", escaped)
end

local function box(x, y, width, height, colour)
  local format = '<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>'
  return format:format(x, y, width, height, colour)
end

---The powers of two between which all the ratios lie.
local function range_of(sections)
  local lowest, highest = -1, 1
  for _, section in ipairs(sections) do
    for _, row in ipairs(section.rows) do
      local power = math.log(ratio_of(row), 2)
      lowest, highest = math.min(lowest, math.floor(power)), math.max(highest, math.ceil(power))
    end
  end
  return lowest, highest
end

---@return string[] shapes
---@return number bottom
local function draw_bars(sections, x_of, colours)
  local shapes, y = {}, TOP
  for _, section in ipairs(sections) do
    y = y + HEADING
    local title = ("%s: against %s"):format(section.suite.title, section.suite.peer)
    shapes[#shapes + 1] = text(10, y - 6, title, 'font-weight="bold"')
    for position, row in ipairs(section.rows) do
      if position == 1 or row.name ~= section.rows[position - 1].name then
        y = y + GAP
        shapes[#shapes + 1] = text(LEFT - 10, y + BAR, row.name, 'text-anchor="end"')
      end
      local ratio = ratio_of(row)
      local from, to = x_of(math.min(ratio, 1)), x_of(math.max(ratio, 1))
      shapes[#shapes + 1] = box(from, y, math.max(to - from, 1), BAR - 1, colours[row.threads])
      shapes[#shapes + 1] = text(to + 4, y + BAR - 2, ("%.2fx"):format(ratio), 'font-size="10"')
      y = y + BAR
    end
  end
  return shapes, y + GAP
end

---@param all bench.Section[]
---@param settings bench.Settings
---@return string svg
return function(all, settings)
  local sections = {}
  for _, section in ipairs(all) do
    if section.suite.is_charted and #section.rows > 0 then sections[#sections + 1] = section end
  end
  local lowest, highest = range_of(sections)
  local function x_of(ratio)
    return LEFT + (RIGHT - LEFT) * (math.log(ratio, 2) - lowest) / (highest - lowest)
  end

  local shapes, colours = { text(10, 20, "The peer's time over ours: right of 1x is faster") }, {}
  for position, threads in ipairs(settings.threads) do
    colours[threads] = COLOURS[(position - 1) % #COLOURS + 1]
    local x, label = 300 + 90 * position, threads .. (threads == 1 and " thread" or " threads")
    shapes[#shapes + 1] = box(x, 11, 10, 10, colours[threads]) .. text(x + 14, 20, label)
  end
  local bars, bottom = draw_bars(sections, x_of, colours)
  for power = lowest, highest do
    local x, label = x_of(2 ^ power), power < 0 and "1/" .. (1 << -power) or (1 << power) .. "x"
    shapes[#shapes + 1] = box(x - 0.5, TOP, 1, bottom - TOP, power == 0 and "#777" or "#e4e4e4")
    shapes[#shapes + 1] = text(x, TOP - 6, label, 'text-anchor="middle"')
  end
  return table.concat({
    ('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d"'):format(WIDTH, bottom + GAP),
    '  font-family="sans-serif" font-size="12" fill="#222">',
    box(0, 0, WIDTH, bottom + GAP, "#fff"),
    table.concat(shapes, "\n"),
    table.concat(bars, "\n"),
    "</svg>\n",
  }, "\n")
end
