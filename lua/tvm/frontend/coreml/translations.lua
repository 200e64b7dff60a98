-- The translation of each kind of Core ML layer, by the name of its field in the file.

local FAMILIES = "boundary control elements images indexing products recurrent shape"

for family in FAMILIES:gmatch("%S+") do require("tvm.frontend.coreml.layers." .. family) end

local translations = require("tvm.frontend.coreml.registry").translations

-- These find their axes from the last, so it does not matter to them whether there is a batch.
for name in ([[
  activation add average batchnorm biDirectionalLSTM bias concat convolution crop dot embedding
  flatten gru innerProduct l2normalize lrn max min multiply mvn padding permute pooling
  reduce reorganizeData reshape resizeBilinear scale sequenceRepeat simpleRecurrent slice softmax
  split unary uniDirectionalLSTM upsample
]]):gmatch("%S+") do
  translations[name].is_older = true
end

return translations
