-- Errors that point at the user's line, however deep in the library they are found.

local native = require("tvm.native")

local errors = {}

if not native.is_alone then
  local library = debug.getinfo(1, "S").source:match("^(.*)runtime[/\\]errors%.lua$")
  if library then native.set_library(library) end
end

---Raise a message that starts with the position of the nearest caller outside the library.
---@param format string Taken as it is when no values follow.
---@param ... any
---@return any never So that it can stand for a value that is missing.
function errors.raise(format, ...)
  local message = select("#", ...) > 0 and format:format(...) or format
  error(native.position() .. message, 0)
end

---An error's text without its position, for raising again with more context.
---@param err any
---@return string
function errors.message(err)
  return (tostring(err):gsub("^[^\n]-:%d+: ", "", 1))
end

---A value as a message shows it: `3`, `"same"`, `nil`, `a table`, `a Tensor`.
---@param value any
---@return string
function errors.describe(value)
  local kind = native.type_of(value) or type(value)
  if kind == "nil" or kind == "boolean" or kind == "number" then return tostring(value) end
  if kind == "string" and #value <= 40 then return ("%q"):format(value) end
  return (kind:find("^[AEIO]") and "an " or "a ") .. kind
end

---How many letters must be added, dropped, changed, or swapped with a neighbour.
local function edit_distance(a, b)
  local older, previous = {}, {}
  for j = 0, #b do previous[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], older[j - 2] + 1)
      end
    end
    older, previous = previous, row
  end
  return previous[#b]
end

---The choice that `word` is most likely a misspelling of; nil if none is close.
---@param word string
---@param choices string[]
---@return string?
function errors.nearest(word, choices)
  word = tostring(word):lower()
  local best, best_distance = nil, math.max(2, math.floor(#word / 3)) + 1
  for _, choice in ipairs(choices) do
    -- Only its family was left out, as in "relu" for "nn.relu".
    if choice:sub(-#word - 1) == "." .. word then return choice end
    if math.abs(#choice - #word) < best_distance then
      local distance = edit_distance(word, choice:lower())
      if distance < best_distance then best, best_distance = choice, distance end
    end
  end
  return best
end

return errors
