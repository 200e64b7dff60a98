-- Arguments: USE LIBRARY
--
-- Prints the error of a use in which the library gets no memory at all.

local uses = require("spec.reliability.hosted.uses")

local name, library = ...

uses[name]()
print((select(4, host.starve(library, 0, math.maxinteger, uses[name]))))
