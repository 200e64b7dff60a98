-- The pages of the reference, and what they leave out.
--
-- A page has `modules`, with every module inside them that no page lists, and `classes`. It also
-- has each type that it is the first to mention. `topics` are the pages of the manual to read.

local contents = {}

contents.pages = {
  { name = "tvm", title = "Compiling", about = "models, kernels, scripts, gradients and optimizers",
    topics = { "models", "kernels", "script", "jit", "training", "targets" },
    modules = { "tvm", "tvm.cli" },
    classes = { "tvm.Script", "tvm.Jitted", "tvm.Optimizer", "tvm.Target" } },
  { name = "runtime", title = "The runtime", about = "tensors, and all that a shipped program has",
    topics = { "tensors", "running", "shipping", "gpu-runtime" },
    modules = { "tvm.runtime", "tvm.nd" },
    classes = { "tvm.NDArray", "tvm.Model", "tvm.Kernel", "tvm.Job", "tvm.Device", "tvm.Stream" } },
  { name = "te", title = "Formulas and schedules", about = "tensors of formulas, and their loops",
    topics = { "kernels", "gpu-kernels" },
    modules = { "tvm.te", "tvm.schedule", "tvm.schedule.gpu" },
    classes = { "tvm.TeTensor", "tvm.Schedule", "tvm.Stage" } },
  { name = "tir", title = "Expressions and loops", about = "expressions, nodes and loop passes",
    topics = { "ir", "calls", "passes" },
    modules = { "tvm.tir", "tvm.ir" },
    classes = { "tvm.Expr", "tvm.Node", "tvm.Layout", "tvm.BijectiveLayout" } },
  { name = "relay", title = "Graphs", about = "graphs, programs, importers, analyses and patterns",
    topics = { "graphs", "relay", "patterns", "code-generators" },
    modules = { "tvm.relay", "tvm.topi", "tvm.topi.composite", "tvm.frontend.onnx" },
    classes = { "tvm.Value", "tvm.Function", "tvm.Module", "tvm.DataflowPattern",
      "tvm.CallGraph" } },
  { name = "transform", title = "Passes", about = "making and running passes; the graph passes",
    topics = { "passes", "graphs" },
    modules = { "tvm.transform", "tvm.relay.transform" },
    classes = { "tvm.Pass", "tvm.PassContext" } },
  { name = "datatype", title = "Custom datatypes", about = "registering a number type",
    topics = { "datatypes" },
    modules = { "tvm.target.datatype" },
    classes = { "tvm.DatatypeOperation" } },
  { name = "arith", title = "Integer reasoning", about = "simplifying, proving and solving",
    topics = { "arith" },
    modules = { "tvm.arith" },
    classes = { "tvm.Analyzer", "tvm.IntSet" } },
  { name = "autotvm", title = "Tuning", about = "templates, knobs and tuners",
    topics = { "autotvm", "tuning" },
    modules = { "tvm.autotvm" },
    classes = { "tvm.Template", "tvm.Config", "tvm.SplitEntity", "tvm.ReorderEntity",
      "tvm.AnnotateEntity", "tvm.TemplateTask", "tvm.Tuner" } },
  { name = "remote", title = "Other machines", about = "remote devices, and queues of jobs",
    topics = { "remote" },
    modules = { "tvm.remote", "tvm.fleet" },
    classes = { "tvm.remote.Device", "tvm.remote.Model", "tvm.remote.Kernel", "tvm.remote.Tensor",
      "tvm.fleet.Queue" } },
}

-- Modules that `require("tvm")` does not reach, each with its public functions.
contents.required = {
  ["tvm.cli"] = "main",
  ["tvm.frontend.onnx"] = "describe",
  ["tvm.schedule"] = "automatic",
  ["tvm.schedule.gpu"] = "automatic",
  ["tvm.topi.composite"] = "define",
}

-- A module that has every function of another, which are not listed again.
contents.includes = { ["tvm.te"] = "tvm.tir" }

-- Members that only the library itself uses, by their module or class.
contents.internal = {
  ["tvm.autotvm.task"] = "is_task",
  ["tvm.relay.transform.build_config"] = "current",
  ["tvm.remote"] = "greet",
  ["tvm.runtime"] = "nd",
  ["tvm.topi"] = "derive",
  ["tvm.topi.operator"] = "normalize_attrs number_dtype",
  ["tvm.Config"] = "knobs",
  ["tvm.DataflowPattern"] = "index kind name parts test",
  ["tvm.Entity"] = "features",
  ["tvm.FileDescription"] = "nodes",
  ["tvm.GraphOptions"] = "usage",
  ["tvm.Jitted"] = "func",
  ["tvm.Kernel"] = "results",
  ["tvm.Layout"] = "primal_index primal_shape",
  ["tvm.Model"] = "executable instance module on_clone",
  ["tvm.QuantizeReport"] = "attach count warning",
  ["tvm.Script"] = "env func is_for_gpu",
  ["tvm.Space"] = "choices features find genes knobs neighbour point",
  ["tvm.TemplateTask"] = "ring trials_key workload",
  ["tvm.Tuner"] =
    "best learn measured propose random random_point ranked visit visit_count visited",
  ["tvm.remote.Kernel"] = "held results",
  ["tvm.remote.Model"] = "held",
  ["tvm.remote.Tensor"] = "held",
}

return contents
