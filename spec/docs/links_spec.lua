local files = require("tvm.runtime.files")
local lfs = require("lfs")
local manual = require("spec.support.manual")

local function prose(page) return (files.read(page):gsub("\n```.-\n```", "")) end

-- As GitHub makes them from headings.
local function has_anchor(page, anchor)
  for heading in ("\n" .. prose(page)):gmatch("\n#+ ([^\n]*)") do
    local text = heading:gsub("%]%b()", ""):lower()
    if text:gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
end

-- Gives each link within the checkout as its path from there, its anchor, and its own text.
local function links(page)
  local next_link = prose(page):gsub("`[^`\n]*`", ""):gmatch("%]%(([^:)]*)%)")
  return function()
    local link = next_link()
    if not link then return nil end
    local relative, anchor = link:match("^([^#]*)#?(.*)$")
    local path, count = relative == "" and page or page:gsub("[^/]*$", "") .. relative, 1
    while count > 0 do path, count = path:gsub("[^/.]+/%.%./", "", 1) end
    return path, anchor, link
  end
end

describe("the manual's links", function()
  it("each reach a file, and a heading if they name one", function()
    local broken, count = {}, 0
    for _, page in ipairs(manual.pages()) do
      for path, anchor, link in links(page) do
        count = count + 1
        if not lfs.attributes(path) or anchor ~= "" and not has_anchor(path, anchor) then
          broken[#broken + 1] = page .. ": " .. link
        end
      end
    end
    assert.are.same({}, broken)
    assert.is_true(count > 500)
  end)

  it("lead from the README to every page", function()
    local reached, queue = {}, { "README.md" }
    for _, page in ipairs(queue) do
      for path in links(page) do
        local is_new_page = not reached[path] and path:find("%.md$") and lfs.attributes(path)
        reached[path], queue[#queue + 1] = true, is_new_page and path or nil
      end
    end
    local unreached = {}
    for _, page in ipairs(manual.pages()) do
      if page ~= "README.md" and not reached[page] then unreached[#unreached + 1] = page end
    end
    assert.are.same({}, unreached)
  end)
end)
