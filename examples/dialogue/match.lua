-- Match what a player types to the nearest in meaning of the lines that a character can answer.
--
--   lua5.4 examples/dialogue/match.lua FOLDER [SENTENCE...]       with none, it reads each line
--
-- FOLDER holds the model Xenova/all-MiniLM-L6-v2 (Apache-2.0), from Hugging Face:
--
--   hf download Xenova/all-MiniLM-L6-v2 onnx/model.onnx vocab.txt --local-dir FOLDER

package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path

local tvm = require("tvm")
local wordpiece = require("wordpiece")
local nd, relay = tvm.nd, tvm.relay

local MOST_TOKENS, LEAST_SIMILARITY = 128, 0.25

local DIALOGUE = {
  { "Where can I sleep tonight?", "There is a bed upstairs, for two coins." },
  { "I want to buy a weapon.", "The smith across the square has blades." },
  { "Do you have anything to eat?", "Stew and bread, and both are warm." },
  { "Tell me about the dragon.", "It took my sheep. It nests on the north peak." },
  { "I am hurt and need a healer.", "The temple's door is never locked." },
  { "Goodbye.", "Keep to the road." },
}

if #arg == 0 then
  io.stderr:write("usage: match.lua FOLDER [SENTENCE...]\n")
  os.exit(2)
end

local tokenize = wordpiece.load(arg[1] .. "/vocab.txt")
local net = tvm.import(arg[1] .. "/onnx/model.onnx")

-- A sentence's meaning is the direction of the sum of its tokens' vectors.
local embed = tvm.compile(function(ids)
  local sum = relay.sum(net(ids, relay.ones_like(ids), relay.zeros_like(ids)), { axis = { 0, 1 } })
  return sum / relay.sqrt(relay.sum(sum * sum))
end, {
  inputs = { { name = "ids", shape = { 1, "tokens" }, dtype = "int64" } },
  dims = { tokens = { max = MOST_TOKENS } },
})

local function meaning_of(text)
  return embed(nd.array({ tokenize(text, MOST_TOKENS) }, { dtype = "int64" })):totable()
end

for _, line in ipairs(DIALOGUE) do line.meaning = meaning_of(line[1]) end

local function answer(text)
  local meaning, best, highest = meaning_of(text), nil, LEAST_SIMILARITY
  for _, line in ipairs(DIALOGUE) do
    local similarity = 0
    for i, value in ipairs(meaning) do similarity = similarity + value * line.meaning[i] end
    if similarity > highest then best, highest = line, similarity end
  end
  print(best and ("[%s %.2f] %s"):format(best[1], highest, best[2]) or "I do not follow you.")
end

for position = 2, #arg do answer(arg[position]) end
if #arg == 1 then
  for text in io.lines() do answer(text) end
end
