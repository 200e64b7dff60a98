-- Usage: lua5.4 rocks/locate.lua FOLDER < ROCKSPEC
-- Prints the rockspec, with the git repository in FOLDER as its source.

local url = ("%q"):format("git+file://" .. arg[1])
io.write((io.read("a"):gsub('"git%+file://%."', function() return url end)))
