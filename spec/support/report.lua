-- The busted output handler that spec/run reads: each failure and each skipped spec, then the
-- three counts on a line of their own.

local pretty = require("pl.pretty")

local function text_of(message)
  return type(message) == "table" and pretty.write(message) or tostring(message)
end

local function print_failures(failures)
  for _, failure in ipairs(failures) do
    local message = text_of(failure.message):gsub("\n", "\n    ")
    print(("  FAILED %s\n    %s"):format(failure.name, message))
  end
end

return function()
  local busted = require("busted")
  local handler = require("busted.outputHandlers.base")()

  busted.subscribe({ "suite", "end" }, function()
    for _, skipped in ipairs(handler.pendings) do
      print("  skipped " .. skipped.name .. (skipped.message and ": " .. skipped.message or ""))
    end
    print_failures(handler.failures)
    print_failures(handler.errors)
    local failed = handler.failuresCount + handler.errorsCount
    print(("\ncounts %d %d %d"):format(handler.successesCount, failed, handler.pendingsCount))
    io.stdout:flush()
    return nil, true
  end)

  return handler
end
