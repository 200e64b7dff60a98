-- Why a block of the manual is not run as it is written, by its page and its language. Where a
-- spec does the same in its own way, the reason names it.

local INSTALLS = "It installs packages or files; spec/packaging does so in folders of its own."
local OWN_MODEL = "It is about a model of the reader's own."
local BUILDS_HOST = "It builds in the checkout; spec/hosts builds the same apart."

return {
  ["README.md"] = { sh = INSTALLS },
  ["docs/benchmarks.md"] = { sh = "It builds the peers, and times them." },
  ["docs/c-api.md"] = { sh = INSTALLS },
  ["docs/coreml.md"] = { lua = OWN_MODEL, python = OWN_MODEL },
  ["docs/developing.md"] = { sh = "It runs the specs." },
  ["docs/gpu-runtime.md"] = { sh = "It needs a GPU." },
  ["docs/install.md"] = { sh = INSTALLS },
  ["docs/java.md"] = { sh = BUILDS_HOST, groovy = "It needs Gradle.", java = "It needs Android." },
  ["docs/keras.md"] = { lua = OWN_MODEL },
  ["docs/maths.md"] = { sh = "It runs a spec." },
  ["docs/models.md"] = { lua = OWN_MODEL },
  ["docs/pytorch.md"] = { lua = OWN_MODEL, python = OWN_MODEL },
  ["docs/remote.md"] = { sh = "It needs boards, over SSH.", c = "It is a part of a firmware." },
  ["docs/rust.md"] = { sh = BUILDS_HOST },
  ["docs/shipping.md"] = { sh = "It needs a game's Lua DLL; spec/packaging builds one." },
  ["docs/standalone.md"] = { c = "It is a part of a program." },
  ["docs/targets.md"] = { c = "It is what the compiler writes." },
  ["docs/tensorflow-operators.md"] = { sh = BUILDS_HOST },
  ["docs/tuning.md"] = { lua = "It takes a minute.", sh = "It takes a minute, or needs records." },
  ["docs/webgpu.md"] = { sh = "It downloads; spec/support/wgpu_native.lua gets the same once." },
  ["examples/mnist/README.md"] = { sh = "It downloads; mnist_spec.lua gets the same once." },
  ["examples/posits/README.md"] = { sh = "posits_spec.lua runs that program, and those flags." },
  ["examples/trees/README.md"] = { lua = "It needs the trained model; see trees_spec.lua.",
    sh = "trees_spec.lua runs the program, and checks what it learns." },
  ["examples/vta/README.md"] = { sh = "It simulates a whole ResNet-18; see spec/examples/vta." },
  ["examples/vulkan-engine/README.md"] =
    { sh = "It builds in the checkout; spec/device/shipping_spec.lua builds the same apart." },
}
