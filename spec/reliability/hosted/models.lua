-- Small models of the other formats, each with one input, by the names of their uses.

return {
  coreml = { path = "coreml_network/model.mlmodel", input = "x0" },
  darknet = { path = "darknet_network/model.cfg", input = "data" },
  hdf5 = { path = "keras1.h5/model.h5", input = "c_input" },
  keras = { path = "keras3_attention_residual.keras/model.keras", input = "input_layer_57" },
  mxnet = { path = "mxnet_network/model-symbol.json", input = "x" },
  pytorch = { path = "layers.export/model.pt2", input = "input" },
  saved_model = { path = "keras3_LSTM.saved/model", input = "keras_tensor_14" },
  torchscript = { path = "layers.trace/model.pt", input = "input" },
}
