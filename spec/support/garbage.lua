-- garbage(runs, model, inputs, out) gives the kilobytes of Lua garbage that so many runs make,
-- after one that is not counted.

return function(runs, model, inputs, out)
  collectgarbage("stop")
  model:run(inputs, out)
  local before = collectgarbage("count")
  for _ = 1, runs do model:run(inputs, out) end
  local after = collectgarbage("count")
  collectgarbage("restart")
  return after - before
end
