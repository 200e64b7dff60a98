-- A model file as plain tables: the one form into which every format's reader puts it.

local errors = require("tvm.runtime.errors")

local file = {}

---@class tvm.FileTensor
---@field name string
---@field data? tvm.NDArray
---@field problem? string Why there is no data.

---@class tvm.FileValueInfo
---@field name string
---@field dtype? string Nil unless it is declared to be a tensor, or to hold tensors.
---@field is_sequence? boolean
---@field is_optional? boolean
---@field supported? boolean Whether the dtype is one of ours.
---@field shape? (integer|string)[] An open dimension is its name, or "?". Nil if not declared.
---@field scale? number Of a quantised tensor, whose q stands for (q - zero_point) * scale.
---@field zero_point? integer
---@field is_compiled_by_shape? boolean Unless `shapes` has it, each shape gets its own code.
---@field is_dtype_open? boolean The file does not state it, so the dtype is that of a call.

---@class tvm.FileAttribute
---@field name string
---@field kind string "int", "float", "string", "tensor", "graph", "type", "ints", "floats",
---"strings", "bool" or "other".
---@field value any
---@field reference? string In a function: the caller's attribute that gives the value.

---@class tvm.FileNode
---@field name string Its own, or else made from its operator and its first output.
---@field op string With "domain::" before it, outside the default domain.
---@field inputs string[] An optional one that is left out is "".
---@field outputs string[]
---@field attributes tvm.FileAttribute[]
---@field overload? string
---@field callee? tvm.FileGraph The body, if it calls one of the model's own functions.
---@field supplied? function The user's own translation.
---@field opset? integer That function's, for a node in one.
---@field operand_count? integer In Core ML: how many of its inputs come before its weights.
---@field readers? tvm.FileNode[] In MXNet: those of its first output.
---@field is_checked_later? boolean The model's `evaluate` refuses it if need be.

---@class tvm.FileGraph
---@field inputs tvm.FileValueInfo[] Those that are not initializers.
---@field outputs tvm.FileValueInfo[]
---@field initializers tvm.FileTensor[]
---@field nodes tvm.FileNode[]

---@class tvm.ModelFile: tvm.FileGraph
---@field format string Its name and version, for people.
---@field files? string[] The others that it was read from, by their paths from its folder.
---@field producer string
---@field opset? integer In a format that has such versions; ONNX's is that of its default domain.
---@field ir_version? integer
---@field importer tvm.Importer
---@field state? table<string, string> Inputs that the format keeps between runs, and their outputs.
---@field scales? table<string, tvm.Scale> Of its quantised tensors, by name.
---@field evaluate? tvm.Evaluate Of a file that holds a program. Its nodes then only describe it.

---An input that only an import finds, and what it is on the next run.
---@class tvm.KeptState
---@field input tvm.Value A variable.
---@field output tvm.Value

---From the inputs and weights by name, and the names of the outputs wanted: those outputs; their
---names, since one name may stand for several; the tvm.KeptState; and the values whose checks each
---run must make, though it may not need their elements.
---@alias tvm.Evaluate
---| fun(values: table, wanted: string[], context: table): tvm.Value[], string[], table, tvm.Value[]

---What a format gives to the shared code.
---@class tvm.Importer
---@field read fun(path: string, given: tvm.ImportOptions): tvm.ModelFile
---@field translations table<string, tvm.Translation> By a node's `op`.
---@field Call tvm.ImportCall The class of what its translations are given.
---@field options? table<string, string> Those of its own, with their types.
---@field lacks? fun(model: any): string? What is not supported of a model as a whole.
---@field check? fun(model: any, path: string) Raises if it is incomplete.

file.UNNAMED = "?"

---Raises if it is damaged.
---@param initializer tvm.FileTensor
---@return tvm.NDArray
function file.data_of(initializer)
  if not initializer.data then
    errors.raise("initializer '%s': %s", initializer.name, initializer.problem)
  end
  return initializer.data
end

---The graph's nodes at any depth, less those that only call a function.
---@param outer tvm.FileGraph
---@param nodes? tvm.FileNode[] To add them to.
---@return tvm.FileNode[]
function file.all_nodes(outer, nodes)
  nodes = nodes or {}
  for _, own in ipairs(outer.nodes) do
    if own.callee then file.all_nodes(own.callee, nodes) else nodes[#nodes + 1] = own end
    for _, given in ipairs(own.attributes) do
      if given.kind == "graph" then file.all_nodes(given.value, nodes) end
    end
  end
  return nodes
end

return file
