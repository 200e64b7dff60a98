-- Shows how training goes: a progress bar while it runs, and a plot of the loss afterwards.

local files = require("tvm.runtime.files")
local term = require("term")

local report = {}

local BAR_WIDTH, AVERAGED_STEPS = 30, 40
local WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 400, 64, 696, 48, 344

local function recent_mean(losses, step)
  local first, total = math.max(step - AVERAGED_STEPS + 1, 1), 0
  for i = first, step do total = total + losses[i] end
  return total / (step - first + 1)
end

---A terminal has one line, which is redrawn. A log gets a line for each tenth of the work.
---@param losses number[] One for each step so far.
---@param steps integer
---@param label string
function report.progress(losses, steps, label)
  local is_terminal, done = term.isatty(io.stderr), #losses
  local marks = is_terminal and 200 or 10
  if done * marks // steps == (done - 1) * marks // steps then return end
  local filled = done * BAR_WIDTH // steps
  io.stderr:write(is_terminal and "\r" or "",
    ("[%s%s] %3d%%  %s  loss %.3f"):format(("#"):rep(filled),
    ("."):rep(BAR_WIDTH - filled), 100 * done // steps, label, recent_mean(losses, done)))
  if not is_terminal or done == steps then io.stderr:write("\n") end
end

---Writes an SVG file, with the loss on a logarithmic scale.
---@param losses number[]
---@param path string
function report.plot(losses, path)
  local parts, lowest, highest = {}, -3, 1
  local function add(format, ...) parts[#parts + 1] = format:format(...) end
  local function x_of(step) return LEFT + (RIGHT - LEFT) * step / #losses end
  local function y_of(loss)
    local power = math.min(math.max(math.log(loss, 10), lowest), highest)
    return BOTTOM - (BOTTOM - TOP) * (power - lowest) / (highest - lowest)
  end
  local function label(x, y, anchor, text)
    add('<text x="%.0f" y="%.0f" text-anchor="%s">%s</text>', x, y, anchor, text)
  end
  local function curve(colour, width, loss_at)
    add('<polyline fill="none" stroke="%s" stroke-width="%g" points="', colour, width)
    for step = 1, #losses do add("%.1f,%.1f ", x_of(step), y_of(loss_at(step))) end
    add('"/>')
  end
  add('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" '
    .. 'font-size="13" fill="#333"><rect width="100%%" height="100%%" fill="white"/>', WIDTH,
      HEIGHT)
  for power = lowest, highest do
    add('<path d="M%d %.1fH%d" stroke="#ddd"/>', LEFT, y_of(10 ^ power), RIGHT)
    label(LEFT - 8, y_of(10 ^ power) + 4, "end", ("%g"):format(10 ^ power))
  end
  for quarter = 0, 4 do
    label(x_of(#losses * quarter / 4), BOTTOM + 20, "middle", #losses * quarter // 4)
  end
  label(LEFT, TOP - 20, "start",
    ("Loss of each batch (light), and its mean over %d steps (dark)"):format(AVERAGED_STEPS))
  label((LEFT + RIGHT) / 2, BOTTOM + 42, "middle", "step")
  curve("#b9d3ee", 0.7, function(step) return losses[step] end)
  curve("#1b5699", 2, function(step) return recent_mean(losses, step) end)
  files.write(path, table.concat(parts) .. "</svg>\n")
end

return report
