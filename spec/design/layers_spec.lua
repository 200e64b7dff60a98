-- The source against the tables of layers in docs/architecture.md.

local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")

local function quoted(cell)
  local words = {}
  for word in cell:gmatch("`([^`]+)`") do table.insert(words, word) end
  return words
end

-- The rows under that heading. A row is its cells, and a cell is its words in backquotes.
local function read_table(heading)
  local page = files.read("docs/architecture.md")
  local _, last = assert(page:find("\n" .. heading .. "\n", 1, true))
  local rows = {}
  for line in page:match("^|[-|]+\n(.-\n)\n", last + 1):gmatch("[^\n]+") do
    local row = {}
    for cell in line:gmatch("|([^|]+)") do table.insert(row, quoted(cell)) end
    table.insert(rows, row)
  end
  return rows
end

-- The text of each file that matches, by its path within the folder.
local function read_sources(folder, pattern)
  local texts = {}
  for path in shell.run("find %s -type f", folder):gmatch("[^\n]+") do
    if path:find(pattern) then texts[path:sub(#folder + 2)] = files.read(path) end
  end
  assert.is_not_nil(next(texts))
  return texts
end

local function starts_with(text, start) return text:sub(1, #start) == start end

local function is_under(path, places)
  for _, place in ipairs(places) do
    if starts_with(path, place) then return true end
  end
  return false
end

local function assert_none(faults)
  table.sort(faults)
  assert(#faults == 0, "against docs/architecture.md:\n" .. table.concat(faults, "\n"))
end

describe("the C", function()
  local sources = read_sources("csrc", "/.*/.*%.[chdef]+$")

  local may_name = {}
  for _, row in ipairs(read_table("| Under `csrc/` | Builds on |")) do
    for _, room in ipairs(row[1]) do
      may_name[room] = { [room] = true }
      for _, base in ipairs(row[2]) do
        for lower in pairs(may_name[base]) do may_name[room][lower] = true end
      end
    end
  end

  local function room_of(path) return path:match("^[^/]+/") end

  local function assert_no_include(is_wrong)
    local faults = {}
    for path, text in pairs(sources) do
      for header in text:gmatch('\n#%s*include%s*["<]([^">]+)') do
        if is_wrong(path, header) then table.insert(faults, path .. " includes " .. header) end
      end
    end
    assert_none(faults)
  end

  it("has a row for each room", function()
    local faults = {}
    for path in pairs(sources) do
      if not may_name[room_of(path)] then table.insert(faults, path .. " is in no room") end
    end
    assert_none(faults)
  end)

  it("includes only what its room builds on", function()
    assert_no_include(function(path, header)
      return header:find("..", 1, true)
        or sources[header] and not may_name[room_of(path)][room_of(header)]
    end)
  end)

  it("knows of Lua only in the bridge", function()
    local of_lua = { ["lua.h"] = true, ["lauxlib.h"] = true, ["lualib.h"] = true }
    assert_no_include(function(path, header) return of_lua[header] and room_of(path) ~= "lua/" end)
  end)

  it("knows of LLVM only in the code generator", function()
    assert_no_include(function(path, header)
      return starts_with(header, "llvm") and room_of(path) ~= "codegen/"
    end)
  end)
end)

describe("the Lua", function()
  local sources = read_sources("lua/tvm", "%.lua$")
  local layers = read_table("| Layer | Under `lua/tvm/` |")
  local exceptions = read_table("| This | In | Names |")

  local function layer_of(path)
    for position, row in ipairs(layers) do
      if is_under(path, row[2]) then return position end
    end
  end

  -- Nil for a name that is no module's. One that ends in a dot is the start of a computed name.
  local function path_of(name)
    local stem = name:gsub("%.", "/"):sub(#"tvm/" + 1)
    if stem:find("/$") then return stem end
    local index = stem == "" and "init.lua" or stem .. "/init.lua"
    return sources[stem .. ".lua"] and stem .. ".lua" or sources[index] and index or nil
  end

  -- A module's name in any string counts, since lazy modules keep theirs in tables.
  local upward = {}
  for path, text in pairs(sources) do
    for line in text:gsub("\n *%-%-[^\n]*", ""):gmatch("[^\n]+") do
      for start, name in line:gmatch('()"(tvm[%w_.]*)"') do
        local before = line:sub(1, start - 1)
        local named = (name ~= "tvm" or before:find("require%($")) and path_of(name)
        if named and (layer_of(named) or 0) > (layer_of(path) or #layers) then
          local is_eager = before:find("^local [%w_, ]+ = require%($") ~= nil
          table.insert(upward, { from = path, to = named, is_eager = is_eager })
        end
      end
    end
  end

  it("has a layer for each module", function()
    local faults = {}
    for path in pairs(sources) do
      if not layer_of(path) then table.insert(faults, path .. " is in no layer") end
    end
    assert_none(faults)
  end)

  it("names a layer above only in a stated convenience, and lazily", function()
    local faults = {}
    for _, use in ipairs(upward) do
      local is_stated = false
      for _, row in ipairs(exceptions) do
        is_stated = is_stated or is_under(use.from, row[2]) and is_under(use.to, row[3])
      end
      if use.is_eager or not is_stated then
        table.insert(faults, use.from .. " names " .. use.to)
      end
    end
    assert_none(faults)
  end)

  it("uses each convenience that is stated", function()
    local faults = {}
    for _, row in ipairs(exceptions) do
      for _, path in ipairs(row[2]) do
        local is_used = false
        for _, use in ipairs(upward) do
          is_used = is_used or use.from == path and is_under(use.to, row[3])
        end
        if not is_used then table.insert(faults, path .. " needs no exception") end
      end
    end
    assert_none(faults)
  end)
end)
