-- Writes a plan of `tvm.launches` as NAME.json and NAME.bin, for launch.mjs.

local dkjson = require("dkjson")

local function write(path, text)
  local file <close> = assert(io.open(path, "wb"))
  assert(file:write(text))
end

return function(plan, name)
  local pieces, size = {}, 0

  -- JSON cannot hold bytes, so it says where they start and end in the other file.
  local function set_aside(bytes)
    pieces[#pieces + 1], size = bytes, size + #bytes
    return { size - #bytes, size }
  end

  for _, buffer in ipairs(plan.buffers) do
    buffer.contents = buffer.contents and set_aside(buffer.contents)
  end
  for _, launch in ipairs(plan.launches) do launch.scalars = set_aside(launch.scalars) end
  write(name .. ".json", dkjson.encode(plan))
  write(name .. ".bin", table.concat(pieces))
end
