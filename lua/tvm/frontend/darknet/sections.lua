-- The text of a .cfg, as its sections. As in Darknet, white space means nothing.

local errors = require("tvm.runtime.errors")

---@class tvm.DarknetSection
---@field kind string
---@field line integer
---@field options { name: string, text: string, line: integer }[]

local SHORT_NAMES = {
  network = "net",
  conv = "convolutional",
  conn = "connected",
  max = "maxpool",
  avg = "avgpool",
  soft = "softmax",
}

---@param text string
---@return tvm.DarknetSection[]
return function(text)
  if text:find("\0", 1, true) then errors.raise("it is not UTF-8 text") end
  local sections, number = {}, 0
  for line in text:gsub("^\239\187\191", ""):gsub("\r\n?", "\n"):gmatch("[^\n]*") do
    number = number + 1
    local content = line:match("^[^#;]*"):gsub("\194\160", ""):gsub("%s", "")
    local kind, name, value = content:match("^%[([%w_]+)%]$"), content:match("^([%w_]+)=(.*)$")
    if kind then
      sections[#sections + 1] = { kind = SHORT_NAMES[kind] or kind, line = number, options = {} }
    elseif name and #sections > 0 then
      table.insert(sections[#sections].options, { name = name, text = value, line = number })
    elseif content ~= "" then
      errors.raise("line %d: expected %s, not '%s'", number,
        #sections > 0 and "[section] or name=value" or "[net]", line:sub(1, 60))
    end
  end
  if not sections[1] or sections[1].kind ~= "net" then
    errors.raise("its first section must be [net]")
  end
  return sections
end
