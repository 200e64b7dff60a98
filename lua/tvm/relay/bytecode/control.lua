-- The instructions for each kind of control node.
--
--   branch:  jump_unless c, else;  (if_true)  jump end;  else:  (if_false)  end:
--   repeat:  top:  jump_unless c, end;  (body)  append each row;  swap in the state;  jump top

local Block = require("tvm.relay.bytecode.block")
local graph = require("tvm.relay.graph")
local shapes = require("tvm.topi.shapes")

---@type table<string, fun(block: tvm.Block, value: tvm.Value, args: tvm.Value[])>
local emitters = {}

function emitters.Branch(block, value, args)
  local code, captures, is_owned, results = block.code, shapes.slice(args, 2), {}, {}
  for position, capture in ipairs(captures) do
    is_owned[position] = block:can_take(capture, value)
  end
  for position = 1, #value.type.fields do
    results[position] = code:new_register()
  end
  local registers, bodies = graph.look_up(captures, block.registers), value.bodies
  local land_else = code:jump_ahead("jump_unless", value.name, block.registers[args[1]])
  code:move_all(results, Block.lower(code, bodies[1], registers, is_owned), value.name)
  local land_end = code:jump_ahead("jump", value.name)
  land_else()
  code:move_all(results, Block.lower(code, bodies[2], registers, is_owned), value.name)
  land_end()
  block:assign_items(value, results)
end

function emitters.Repeat(block, value, args)
  local code, body, own = block.code, value.bodies[1], {}
  for position = 1, #args - value.capture_count do
    own[position] = block:take(args[position], value)
  end
  local carried = shapes.slice(own, 1, 1 + #body.params - value.capture_count)
  local state, is_owned = shapes.slice(carried, 2), {}
  for position in ipairs(state) do
    is_owned[position] = true
  end
  local captures = graph.look_up(shapes.slice(args, #own + 1), block.registers)
  local top, land_end = code:here(), code:jump_ahead("jump_unless", value.name, own[1])
  local results = Block.lower(code, body, shapes.join(state, captures), is_owned)
  for position = #carried + 1, #own do
    code:emit("append", value.name, own[position], results[position])
  end
  code:move_all(carried, shapes.slice(results, 1, #carried), value.name)
  code:emit("jump", value.name, top)
  land_end()
  block:assign_items(value, shapes.slice(own, 2))
end

---Those that change their first argument into their result, and their instruction's operand count.
---One with none only changes the type.
local IN_PLACE = { insert = 3, erase = 2, expect = 1, some = 0, name_shape = 0 }

function emitters.Builtin(block, value, args)
  local op = value.op --[[@as string]]
  local operands, count = graph.look_up(args, block.registers), IN_PLACE[op]
  if count then
    operands[1] = block:take(args[1], value)
    if #operands < count then operands[count] = -1 end
  else
    operands = shapes.join({ block.code:new_register() }, operands, value.attrs)
  end
  if count ~= 0 then block.code:emit(op, value.name, table.unpack(operands)) end
  block:assign(value, operands[1], true)
end

return emitters
