-- The manual's pages, and running the code in them.
--
-- A block that opens with ```lua runs. One that opens with ```lua fragment needs what its page does
-- not make, and is only parsed. A comment `--> text` promises that the text is printed.

local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")

local manual = {}

local ROOT = require("lfs").currentdir()

-- Every page, by its path in the checkout.
function manual.pages()
  local pages = {}
  for page in shell.run("find * -name '*.md' -not -path 'build/*' | sort"):gmatch("[^\n]+") do
    pages[#pages + 1] = page
  end
  return pages
end

-- Each has a `language`, its `text`, `is_fragment`, and the `file_name` that a comment on its first
-- line gives.
function manual.blocks(page)
  local blocks = {}
  for opening, text in files.read(page):gmatch("\n```([^\n]*)\n(.-\n)```") do
    blocks[#blocks + 1] = { language = opening:match("^%a*"), text = text,
      is_fragment = opening:find(" fragment$"),
      file_name = text:match("^[-/][-*] ([%w_]+%.%a+)[ */]*\n") }
  end
  return blocks
end

-- The text of a page's first block in a language.
function manual.example(page, language)
  for _, block in ipairs(manual.blocks(page)) do
    if block.language == language then return block.text end
  end
  error(page .. " has no " .. language)
end

-- The Lua that a page runs, as one script.
function manual.script(page)
  local texts = {}
  for _, block in ipairs(manual.blocks(page)) do
    if block.language == "lua" and not block.is_fragment then texts[#texts + 1] = block.text end
  end
  return table.concat(texts)
end

local function words(text) return (text:gsub("%s+", " ")) end

local function check_promises(page, code, out)
  local printed, position = words(out), 1
  for promised in code:gmatch("%-%-> +([^\n]*)") do
    position = select(2, printed:find(words(promised), position, true))
    if not position then error(("%s does not print '%s':\n%s"):format(page, promised, out)) end
  end
end

-- Raises unless the page's Lua succeeds, and prints what it promises, in that order.
function manual.check(sandbox, page)
  local script = manual.script(page)
  sandbox:write("page.lua", script)
  local status, out, remarks = sandbox:lua(sandbox:path("page.lua"))
  if status ~= 0 or script == "" then error(("%s: %s"):format(page, remarks)) end
  check_promises(page, script, out)
end

-- Runs commands in the sandbox until one fails, and gives their output and the status.
function manual.try(sandbox, commands)
  return shell.try('cd %s && PATH=%s:"$PATH" TVM_CACHE_MB=0 timeout 600 sh -ec %s', sandbox.folder,
    ROOT .. "/rocks/bin", commands)
end

-- Does as a reader would: saves each block that names its file, and runs each block of commands.
-- Gives all that they print.
function manual.follow(sandbox, page)
  local printed = {}
  for _, block in ipairs(manual.blocks(page)) do
    if block.file_name then
      sandbox:write(block.file_name, block.text)
    elseif block.language == "sh" and not block.is_fragment then
      local out, status = manual.try(sandbox, block.text)
      if status ~= 0 then error(("%s: %sgives:\n%s"):format(page, block.text, out)) end
      check_promises(page, block.text, out)
      printed[#printed + 1] = out
    end
  end
  return table.concat(printed)
end

return manual
