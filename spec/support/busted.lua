-- Busted, under the Lua that runs this file. The `busted` command may be bound to another one.

require("busted.runner")({ standalone = false })
