-- Where the boxes and arrows of a graph go, as Graphviz lays them out. It sees only numbers.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")

local layout = { WIDTH = 216, HEIGHT = 52 }

local POINTS_PER_INCH = 72

---@alias tvm.Point { x: number, y: number }

---@class tvm.Drawing
---@field width number
---@field height number
---@field centers table<integer, tvm.Point> By the node's number.
---@field edges { from: integer, to: integer, points: tvm.Point[] }[] Each a cubic spline.

---@param edges integer[][]
local function source_of(ids, edges)
  local lines = {
    "digraph {",
    -- The limits keep a tangled graph's time near that of a plain one.
    "graph [ranksep=0.28, nodesep=0.2, nslimit=8, mclimit=0.5]; edge [dir=none];",
    ('node [shape=box, fixedsize=true, label="", width=%.3f, height=%.3f];')
      :format(layout.WIDTH / POINTS_PER_INCH, layout.HEIGHT / POINTS_PER_INCH),
  }
  for _, id in ipairs(ids) do lines[#lines + 1] = ("%d;"):format(id) end
  for _, edge in ipairs(edges) do lines[#lines + 1] = ("%d -> %d;"):format(edge[1], edge[2]) end
  return table.concat(lines, "\n") .. "\n}\n"
end

local function run_dot(source)
  local path = os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(path) end })
  files.write(path, source)
  local process = assert(io.popen(("dot -Tplain '%s' 2>&1"):format(path)))
  local text = process:read("a")
  local is_done, _, status = process:close()
  if status == 127 then
    errors.raise("--html needs Graphviz's `dot`; install the package graphviz")
  end
  if not is_done then errors.raise("Graphviz failed: %s", text:match("[^\n]*")) end
  return (text:gsub("\\\n", ""))
end

---@param ids integer[]
---@param edges integer[][] Pairs of them.
---@return tvm.Drawing
function layout.draw(ids, edges)
  local drawing = { centers = {}, edges = {} }
  local function point(x, y)
    return { x = x * POINTS_PER_INCH, y = drawing.height - y * POINTS_PER_INCH }
  end
  for keyword, rest in run_dot(source_of(ids, edges)):gmatch("(%a+) ([^\n]*)") do
    local numbers = {}
    for word in rest:gmatch("%S+") do numbers[#numbers + 1] = tonumber(word) end
    if keyword == "graph" then
      drawing.width, drawing.height = numbers[2] * POINTS_PER_INCH, numbers[3] * POINTS_PER_INCH
    elseif keyword == "node" then
      drawing.centers[numbers[1]] = point(numbers[2], numbers[3])
    elseif keyword == "edge" then
      local points = {}
      for at = 1, numbers[3] do points[at] = point(numbers[2 + 2 * at], numbers[3 + 2 * at]) end
      drawing.edges[#drawing.edges + 1] = { from = numbers[1], to = numbers[2], points = points }
    end
  end
  return drawing
end

return layout
