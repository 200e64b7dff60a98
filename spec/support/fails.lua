-- fails(text, fn, ...) asserts that fn(...) raises a message with that text in it.

local assert = require("luassert")

return function(text, fn, ...)
  local succeeded, message = pcall(fn, ...)
  assert.is_false(succeeded, "expected an error with: " .. text)
  assert.matches(text, message, 1, true)
  return message
end
