-- Files of JSON objects, one a line, which only grow. A line that a crash tore costs no other.

local errors = require("tvm.runtime.errors")
local files = require("tvm.runtime.files")
local json = require("tvm.formats.json")
local system = require("tvm.system")

local lines = {}

local LONGEST_LINE, MOST_BRACKETS = 1 << 16, 100

---@return table? object Nil if the line is not one whole object.
local function decode(line)
  if #line > LONGEST_LINE or select(2, line:gsub("[[{]", "")) > MOST_BRACKETS then return nil end
  local is_read, object, stop = pcall(json.decode, line, 1, nil, nil)
  return is_read and type(object) == "table" and stop == #line + 1 and object or nil
end

---@param path string
---@return table[] objects
---@return string[] texts The line of each.
function lines.read(path)
  local content, objects, texts, number = files.read(path):gsub("^\239\187\191", ""), {}, {}, 0
  if content:find("^\255\254") or content:find("^\254\255") then
    errors.raise("'%s' is in UTF-16; save it as UTF-8", path)
  end
  for line in content:gsub("\r\n?", "\n"):gmatch("[^\n]*") do
    -- A power cut can leave zeros where a line, or only its start, was to be.
    local first = line:find("[^%s%z]")
    local text = first and line:match(".*[^%s%z]", first)
    number = number + 1
    if text and not text:find("^{") and not line:find("^%z") then
      errors.raise("%s:%d: expected a tuning record, which is one JSON object on a line", path,
        number)
    end
    local object = text and decode(text)
    if object then objects[#objects + 1], texts[#texts + 1] = object, text end
  end
  return objects, texts
end

local function ends_within_line(file)
  return file:seek("end", -1) and file:read(1) ~= "\n"
end

---Add some lines in one write, so that those of several processes do not mingle.
---@param path string Its folder is made if need be.
---@param texts string[] With none, this only shows that the file can be written.
function lines.append(path, texts)
  system.make_folders(path)
  local file <close>, failure = io.open(path, "a+b")
  if file and texts[1] then
    local text = (ends_within_line(file) and "\n" or "") .. table.concat(texts, "\n") .. "\n"
    file:setvbuf("no")
    file:seek("end")
    failure = select(2, file:write(text))
  end
  if failure then
    errors.raise("cannot write '%s': %s", path, failure:match("[^:]*$"):match("%S.*"))
  end
end

return lines
