-- Arguments: ROUNDS USE...
--
-- Goes through the uses, each state of the host starting from another.

local uses = require("spec.reliability.hosted.uses")

local rounds, names = ..., { select(2, ...) }

for turn = 1, rounds * #names do uses[names[(host.number + turn) % #names + 1]](host.number) end
