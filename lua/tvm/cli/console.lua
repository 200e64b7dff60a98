-- What the commands write: results on stdout, and remarks on stderr.

local errors = require("tvm.runtime.errors")

local console = {}

---Write a line of results. It is flushed, so that a pipe shows it before the next slow step.
---@param text string
function console.print(text)
  local ok, failure = io.stdout:write(text, "\n")
  if ok then ok, failure = io.stdout:flush() end
  if not ok then errors.raise("cannot write the results: %s", failure) end
end

---Names come from files, and must neither break a line nor steer the terminal.
---@param text string
---@return string
function console.escape(text)
  return (text:gsub("[\0-\31\127]", function(byte) return ("\\%03d"):format(byte:byte()) end))
end

---Write a remark or an error.
---@param text string
function console.note(text)
  io.stderr:write("tvm: ", console.escape(text), "\n")
end

---A caught error in one line, without its place in the Lua source.
---@param err any
---@return string
function console.explain(err)
  return (errors.message(err):gsub(":\n%s*", ": "):gsub("\n%s*", "; "))
end

---The standalone interpreter turns Ctrl-C into an error, which is no fault of a model's.
---@param err any
---@return boolean
function console.is_interrupt(err)
  return tostring(err):find("interrupted!$") ~= nil
end

---Like pcall for one result, but a failure is explained, and Ctrl-C is let through.
---@param action function
---@param ... any
---@return boolean ok
---@return any result_or_explanation
function console.try(action, ...)
  local ok, result = pcall(action, ...)
  if ok then return true, result end
  if console.is_interrupt(result) then error(result, 0) end
  return false, console.explain(result)
end

---"1 kernel", "2 kernels"
---@param number integer
---@param noun string
---@return string
function console.count(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

---"512", "1.25 M"
---@param number number
---@return string
function console.scaled(number)
  for _, unit in ipairs({ { 1e12, "T" }, { 1e9, "G" }, { 1e6, "M" }, { 1e3, "k" } }) do
    if number >= unit[1] * 0.9995 then return ("%.3g %s"):format(number / unit[1], unit[2]) end
  end
  return ("%d"):format(number)
end

---"512 B", "1.25 MB"
---@param bytes integer
---@return string
function console.bytes(bytes) return (console.scaled(bytes):gsub("%d$", "%0 ")) .. "B" end

---"image: float32 { batch, 3 }"
---@param name string
---@param typed { dtype: string?, shape: table? } A tensor, or a model's input or output.
---@return string
function console.signature(name, typed)
  local shape = typed.shape and " " .. tostring(typed.shape) or ""
  local declared = type(typed) == "table" and typed or {} ---@type table
  local kind = (declared.is_optional and "optional " or "")
    .. (declared.is_sequence and "sequence of " or "")
  if declared.scale then
    shape = ("%s, scale %.9g, zero point %d"):format(shape, declared.scale, declared.zero_point)
  end
  return console.escape(("%s: %s%s%s"):format(name, kind, typed.dtype or "?", shape))
end

---Write a line of a report, with its label in a column of its own.
---@param label string
---@param text string
function console.row(label, text)
  console.print(("%-12s"):format(label) .. console.escape(text))
end

return console
