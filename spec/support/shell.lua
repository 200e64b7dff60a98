-- Commands and scratch folders, for specs that use the project from outside.

local shell = {}

function shell.quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

---Run a command in which each %s stands for one quoted word.
---@return string output Standard output and standard error.
---@return integer status
function shell.try(command, ...)
  local words = { ... }
  for i, word in ipairs(words) do words[i] = shell.quote(word) end
  -- The make that runs the specs must not pass its variables to a make that they run.
  local prologue = "exec 2>&1 </dev/null; unset MAKEFLAGS MAKELEVEL BUILD; "
  local pipe = assert(io.popen(prologue .. command:format(table.unpack(words))))
  local output = pipe:read("a")
  return output, select(3, pipe:close())
end

---As `try`, but a failure is an error that holds the output.
function shell.run(command, ...)
  local output, status = shell.try(command, ...)
  if status ~= 0 then error(("status %d from %s:\n%s"):format(status, command, output), 2) end
  return output
end

function shell.new_folder() return (shell.run("mktemp -d"):gsub("\n$", "")) end

function shell.remove(path) shell.run("rm -rf %s", path) end

function shell.write(path, text)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end

function shell.write_script(path, body)
  shell.write(path, "#!/bin/sh\n" .. body .. "\n")
  shell.run("chmod +x %s", path)
end

---Copy the working tree, less what git ignores, into a new folder.
function shell.copy_checkout(folder)
  shell.run("mkdir -p %s && git ls-files -z --cached --others --exclude-standard"
    .. " | tar -c --null --ignore-failed-read -T - | tar -x -C %s", folder, folder)
end

return shell
