-- The translation of each of PyTorch's operators, by names such as "aten::add".

---The forms of one operator are tried in this order.
local FAMILIES = {
  "activations",
  "arithmetic",
  "attention",
  "create",
  "indexing",
  "join",
  "matrix",
  "norms",
  "quantized",
  "queries",
  "recurrent",
  "reduce",
  "resize",
  "search",
  "views",
  "windows",
  "signal",
}

for _, family in ipairs(FAMILIES) do require("tvm.frontend.pytorch.operators." .. family) end

return require("tvm.frontend.pytorch.program.signatures").translations
