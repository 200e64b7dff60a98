-- Usage: lua5.4 docs/tools/update.lua [--check]     (through `make docs`)
--
-- Writes docs/reference/, and the tables between the `<!-- make docs: NAME -->` and `<!-- end -->`
-- of other pages. With --check it only names the pages that would change. It fails if it names
-- one, or if a public function has no description.

local files = require("tvm.runtime.files")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local operator_tables = require("docs.tools.operator_tables")

local pages, undescribed = require("docs.tools.reference")()

for name in lfs.dir("docs") do
  if name:find("%.md$") then
    pages["docs/" .. name] = files.read("docs/" .. name)
      :gsub("(<!%-%- make docs: (%a+) %-%->\n).-(<!%-%- end %-%->)", function(opening, key, closing)
        return ("%s\n%s\n%s"):format(opening, operator_tables[key](), closing)
      end)
  end
end

local faults = lists.map(undescribed, function(name)
  return name .. " has no description: annotate it, or list it in docs/tools/contents.lua"
end)
for _, path in ipairs(lists.sorted_keys(pages)) do
  local is_fresh = lfs.attributes(path) and files.read(path) == pages[path]
  if not is_fresh and arg[1] == "--check" then
    faults[#faults + 1] = path .. " is stale: run `make docs`"
  elseif not is_fresh then
    files.write(path, pages[path])
  end
end
for _, fault in ipairs(faults) do io.stderr:write(fault, "\n") end
os.exit(#faults == 0)
