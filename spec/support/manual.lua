-- Runs the Lua examples of a page of the manual, in order, as one script.

local files = require("tvm.runtime.files")

local manual = {}

local function words(text) return (text:gsub("%s+", " ")) end

-- Raises unless the script succeeds, and prints what its `-->` comments say, in their order.
function manual.check(sandbox, page)
  local examples = {}
  for example in files.read(page):gmatch("```lua\n(.-)```") do examples[#examples + 1] = example end
  local script = table.concat(examples)
  sandbox:write("page.lua", script)
  local status, out, remarks = sandbox:lua(sandbox:path("page.lua"))
  if status ~= 0 or #examples == 0 then error(("%s: %s"):format(page, remarks)) end

  local printed, position = words(out), 1
  for promised in script:gmatch("%-%-> ([^\n]*)") do
    position = select(2, printed:find(words(promised), position, true))
    if not position then error(("%s does not print '%s':\n%s"):format(page, promised, out)) end
  end
end

return manual
