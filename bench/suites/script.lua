-- Plain loops in tvm.script, against the same loops in Lua 5.4, in LuaJIT and in C.

local outputs = require("bench.outputs")
local peers = require("bench.peers")
local simulations = require("bench.simulations")
local turns = require("bench.turns")
local tvm = require("tvm")

local function first_tensors(name)
  local tensors = {}
  for i, shape in ipairs(simulations[name].shapes) do
    tensors[i] = tvm.nd.empty(shape)
    tensors[i]:copyfrom(simulations.elements(shape, i))
  end
  return tensors
end

local function in_script(name)
  local step, arguments = tvm.script(simulations[name].text, { name = name }), first_tensors(name)
  local tensors = { table.unpack(arguments) }
  arguments[#arguments + 1] = simulations.DT
  return function(repeats)
    for _ = 1, repeats do step(table.unpack(arguments)) end
  end, tensors
end

local function in_c(name)
  local step, tensors = peers.module("plain_c").step, first_tensors(name)
  return function(repeats)
    local addresses = {}
    for i, tensor in ipairs(tensors) do addresses[i] = tensor:data() end
    step(name, repeats, tensors[1]:dim(0), simulations.DT, table.unpack(addresses))
  end, tensors
end

local function flattened(part, into)
  if type(part) == "number" then into[#into + 1] = part end
  for i = 0, type(part) == "table" and part.count - 1 or -1 do flattened(part[i], into) end
  return into
end

---A side that has made one step, and agrees with Lua's.
local function checked(name, side, tensors)
  local step_in_lua, tables = simulations.in_lua(name)
  step_in_lua(1)
  side(1)
  for i, tensor in ipairs(tensors) do outputs.check(name, tensor, flattened(tables[i], {})) end
  return side
end

local function luajit_turn(name)
  return function(samples)
    for seconds in peers.ask("luajit", "bench/peers/luajit.lua", name):gmatch("%S+") do
      samples[#samples + 1] = tonumber(seconds)
    end
  end
end

local PEERS = {
  { "Lua 5.4", function(name) return turns.of((simulations.in_lua(name))) end },
  { "LuaJIT", luajit_turn },
  { "gcc", function(name) return turns.of(checked(name, in_c(name))) end },
}

local function prepare(settings, name, make_turn)
  local ours = checked(name, in_script(name))
  return function()
    return turns.alternate(turns.rounds(settings), turns.of(ours), make_turn(name))
  end
end

local suite = { title = "Plain loops, against one thread of each peer", peer = "Peer" }

---@param settings bench.Settings
---@return bench.Case[]
function suite.cases(settings)
  local cases = {}
  for _, peer in ipairs(PEERS) do
    for _, name in ipairs({ "nbody", "particles", "cloth" }) do
      cases[#cases + 1] = {
        name = name .. ", " .. peer[1],
        prepare = function() return prepare(settings, name, peer[2]) end,
      }
    end
  end
  return cases
end

return suite
