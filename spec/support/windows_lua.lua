-- Lua 5.4 for Windows, built with MinGW from the distribution's source, once on each machine.

local lfs = require("lfs")
local shell = require("spec.support.shell")

-- apt gets lists of its own, so the system's settings stay as they are.
local SCRIPT = [[
  set -e; folder=%s; mkdir -p "${folder%%/*}"; work=$(mktemp -d "$folder.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work"; mkdir -p lists/partial parts
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Component: main' \
    "Codename: $(. /etc/os-release; echo "$VERSION_CODENAME")" | sort -u > sources.list
  set -- -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/parts" \
    -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work"
  apt-get "$@" update; apt-get "$@" source --download-only lua5.4
  tar --no-same-owner -xf lua5.4_*.orig.tar.*z; cd lua-5.4*/src
  cc=x86_64-w64-mingw32-gcc
  $cc -O1 -DLUA_BUILD_AS_DLL -shared $(ls *.c | grep -vx -e lua.c -e luac.c) -o lua54.dll
  $cc -O1 -DLUA_BUILD_AS_DLL lua.c lua54.dll -o lua.exe
  cd ..; mv -T src "$folder"]]

---@return string? folder It has lua.exe, lua54.dll and the headers.
---@return string? failure
return function()
  local cache = os.getenv("XDG_CACHE_HOME") or os.getenv("HOME") .. "/.cache"
  local folder = cache .. "/tvm/lua-windows"
  if lfs.attributes(folder) then return folder end
  local output, status = shell.try(SCRIPT, folder)
  if status == 0 then return folder end
  return nil, "Lua's source could not be fetched and built: " .. output
end
