-- tvm merge: gather files of tuning records into one, to ship with a project.

local console = require("tvm.cli.console")

---@class tvm.MergeCommand: tvm.Command
local merge = {
  summary = "Merge files of tuning records.",
  description = "Write the latest record of each workload and processor to one file. Compiles read "
    .. "a tuning.jsonl beside the model without being asked.",
}

function merge.declare(parser)
  parser:argument("FILE", "The records; by default your own."):args("*"):target("files")
  parser:option("-o --output", "The file to write. Its own records count too."):argname("FILE")
    :count(1)
end

function merge.execute(args)
  local paths = args.files[1] and args.files or require("tvm.records.sources").files(nil)
  if require("lfs").attributes(args.output) then table.insert(paths, 1, args.output) end
  local count = require("tvm.records").merge(paths, args.output)
  console.print(("wrote %s to %s"):format(console.count(count, "record"), args.output))
  return true
end

return merge
