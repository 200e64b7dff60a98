-- Folders that a Python script fills, once on each machine, in a cache outside the checkout.

local cases = require("spec.support.onnx_cases")
local shell = require("spec.support.shell")

---@param name string Of the folder; a change to the script needs a new one.
---@param script string It takes the folder to make.
---@param packages string What it needs from PyPI, between spaces.
---@param python? string One that has them already.
---@return string? folder
---@return string? failure
return function(name, script, packages, python)
  local cache = os.getenv("XDG_CACHE_HOME") or os.getenv("HOME") .. "/.cache"
  local folder = ("%s/tvm/%s"):format(cache, name)
  if cases.exists(folder) then return folder end
  local output, status = shell.try([[
    set -e; folder=%s; packages=%s; python=%s
    mkdir -p "${folder%%/*}"; work=$(mktemp -d "$folder.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    if [ -z "$python" ]; then
      python3 -m venv "$work/python"
      "$work/python/bin/pip" install --quiet --only-binary :all: $packages
      python=$work/python/bin/python
    fi
    PYTHONPATH=spec/support "$python" %s "$work/cases"
    mv -T "$work/cases" "$folder"]], folder, packages, python or "", script)
  if status == 0 then return folder end
  return nil, output
end
