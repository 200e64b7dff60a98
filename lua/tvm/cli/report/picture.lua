-- The graph of a report, as SVG. A long one is cut into sheets, which Graphviz lays out in time
-- that grows linearly, and a dashed box stands for a node of an earlier sheet.

local fill = require("tvm.cli.report.html").fill
local layout = require("tvm.cli.report.layout")
local lists = require("tvm.runtime.lists")
local timer = require("tvm.runtime.timer")

local MOST_NODES_ON_A_SHEET = 120
local MARGIN = 6

local function clipped(text, length)
  if (utf8.len(text) or #text) <= length then return text end
  return text:sub(1, (utf8.len(text) and utf8.offset(text, length) or length) - 1) .. "…"
end

---The end of a long name is what tells it from its neighbours.
local function name_of(node, length)
  local first = node.name:match("^(.-) %+ ") or node.name
  local count = utf8.len(first)
  if not count or count <= length then return clipped(first, length) end
  return "…" .. first:sub(utf8.offset(first, count - length + 2))
end

local BOX = [[<g class="node $" data-id="$" transform="translate($ $)"><title>$</title>
<rect width="$" height="$" rx="6"/><rect class="heat" width="$" height="$" rx="6" opacity="$"/>
<text class="title" x="8" y="16">$</text><text class="time" x="208" y="16">$</text>
<text class="shape" x="8" y="31">$</text><text class="name" x="8" y="45">$</text></g>]]

local function box(node, center, is_stand_in, slowest)
  local width, height = layout.WIDTH, layout.HEIGHT
  local heat = not is_stand_in and node.seconds and 0.75 * node.seconds / slowest or 0
  local note = node.seconds and timer.format(node.seconds) or node.kind == "view" and "view"
  return fill(BOX, is_stand_in and "earlier" or node.kind, node.id,
    math.floor(center.x - width / 2), math.floor(center.y - height / 2),
    node.title .. "\n" .. node.name, width, height, width, height, ("%.2f"):format(heat),
    clipped(node.label or node.title, 22), note,
    clipped(table.concat(node.shapes, ", "), 33),
    "#" .. node.id .. " " .. name_of(node, 30))
end

local function arrow(edge)
  local points = lists.map(edge.points, function(at) return ("%.0f %.0f"):format(at.x, at.y) end)
  return fill('<path class="edge" data-from="$" data-to="$" d="M$C$"/>', edge.from, edge.to,
    points[1], table.concat(points, " ", 2))
end

local function sheet(nodes, slowest)
  local shown, edges, is_own, is_shown = lists.join(nodes), {}, {}, {}
  for _, node in ipairs(nodes) do is_own[node], is_shown[node] = true, true end
  for _, node in ipairs(nodes) do
    local is_linked = {}
    for _, source in ipairs(node.sources) do
      shown[#shown + 1] = not is_shown[source] and source or nil
      edges[#edges + 1] = not is_linked[source] and { source.id, node.id } or nil
      is_shown[source], is_linked[source] = true, true
    end
  end
  local drawing = layout.draw(lists.map(shown, function(node) return node.id end), edges)
  local width, height =
    math.ceil(drawing.width) + 2 * MARGIN, math.ceil(drawing.height) + 2 * MARGIN
  local boxes = lists.map(shown, function(node)
    return box(node, drawing.centers[node.id], not is_own[node], slowest)
  end)
  return fill('<svg viewBox="$" style="--width:$px">$$</svg>',
    table.concat({ -MARGIN, -MARGIN, width, height }, " "), width, lists.map(drawing.edges, arrow),
    boxes)
end

---@param survey tvm.Survey
---@param slowest number The most seconds that a node takes.
---@return tvm.Fragment[]
return function(survey, slowest)
  local parts = {}
  for number, scope in ipairs(survey.scopes) do
    local count = math.ceil(#scope.nodes / MOST_NODES_ON_A_SHEET)
    for page = 1, count do
      local first, last = #scope.nodes * (page - 1) // count + 1, #scope.nodes * page // count
      local title = scope.title .. (count > 1 and (", sheet %d of %d"):format(page, count) or "")
      parts[#parts + 1] = fill('<h3 id="scope$-$">$</h3>$', number, page, title,
        sheet(table.move(scope.nodes, first, last, 1, {}), slowest))
    end
  end
  return parts
end
