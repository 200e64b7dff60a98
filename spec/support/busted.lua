-- Busted, under the Lua that runs this file. The `busted` command may be bound to another one.

-- Each compile in a spec must be one, and untuned. Lua sets no variable, so it starts itself again.
if os.getenv("TVM_CACHE_MB") ~= "0" or os.getenv("TVM_RECORDS") ~= "" then
  local quote = require("spec.support.shell").quote
  local command, first = "export TVM_CACHE_MB=0 TVM_RECORDS=; exec", 0
  while arg[first - 1] do first = first - 1 end
  for position = first, #arg do command = command .. " " .. quote(arg[position]) end
  local _, how, status = os.execute(command)
  os.exit(how == "signal" and 128 + status or status)
end

table.insert(arg, 1, "--ignore-lua")
require("busted.runner")({ standalone = false })
