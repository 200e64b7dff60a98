-- The suites, by the page of the manual that shows them.

---@class bench.Page
---@field name string Stands for all its suites on the command line.
---@field path string
---@field suites string[]
---@field chart? string The path of a chart of its ratios.

---@type bench.Page[]
return {
  {
    name = "onnx",
    path = "docs/performance.md",
    chart = "docs/performance.svg",
    suites = {
      "models", "policies", "resnet", "networks", "transformers", "architectures", "compile",
    },
  },
  {
    name = "edge",
    path = "docs/performance-edge.md",
    suites = { "tflite", "quantized", "quantize", "sparse" },
  },
  { name = "importers", path = "docs/performance-formats.md", suites = { "formats" } },
  {
    name = "shipping",
    path = "docs/performance-shipping.md",
    suites = { "loading", "memory", "exported", "slices", "call" },
  },
  {
    name = "learning",
    path = "docs/performance-training.md",
    suites = { "training", "jit", "programs" },
  },
  {
    name = "tuning",
    path = "docs/performance-tuning.md",
    suites = { "tuned", "spoiled", "tuners" },
  },
  {
    name = "kernels",
    path = "docs/performance-kernels.md",
    suites = { "operators", "matmul", "conv", "avx2", "halide", "script" },
  },
}
