-- What `tvm worker` does with a job: compile the workload that it describes, and judge it here.

local Fleet = require("tvm.autotvm.fleet")
local Judge = require("tvm.autotvm.judge")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local json = require("tvm.formats.json")
local process = require("tvm.process")
local records = require("tvm.records")
local system = require("tvm.system")
local target = require("tvm.target")
local template = require("tvm.autotvm.template")
local venue = require("tvm.autotvm.venue")

local worker = {}

local LONGEST_JOB_SECONDS = 600
---After so many jobs the judge and its files make way for new ones.
local JOBS_PER_JUDGE = 500

---Graphs of operators, and the arithmetic of their sizes. No other node is let in: some are loops
---whose accesses nothing checks, and some call functions by name.
local IS_DATA = {}
for kind in ([[Var IntImm FloatImm Add Sub Mul Div Mod FloorDiv FloorMod Min Max EQ NE LT LE And Or
  Not Cast Select Call Requirement TensorType TupleType OpenType GraphVar Constant GraphCall Tuple
  Item Branch Repeat Builtin Size Function Module]]):gmatch("%S+") do
  IS_DATA[kind] = true
end

---The operators whose attributes name a function or a code generator.
local CALLS_BY_NAME =
  { extern = true, ["annotation.compiler_begin"] = true, ["annotation.compiler_end"] = true }

local function check_node(kind, fields)
  if not IS_DATA[kind] then
    errors.raise("a job may not hold a node of the kind %s", kind)
  elseif CALLS_BY_NAME[fields.op] then
    errors.raise("a job may not hold the operator '%s', which names what to call", fields.op)
  elseif kind == "Function" and json.encode(fields.attrs or {}):find('"Compiler"', 1, true) then
    errors.raise("a job may not name a code generator")
  end
end

local function check_graph(text)
  local saved = json.decode(ir.save_json(ir.load_json(text))) --[[@as table]]
  for _, node in ipairs(saved.nodes) do check_node(next(node)) end
end

---@return tvm.Workload workload With a key that stands for all of it.
local function checked(workload)
  if type(workload) ~= "table" then errors.raise("a job must hold a workload") end
  if workload.kind == "template" then
    template.find(workload.name)
  else
    check_graph(workload.graph)
  end
  local rest = { workload.kind, workload.name or "", workload.args or {}, workload.sizes or {},
    workload.has_gaps or false, workload.exact or false }
  workload.key = system.digest((workload.graph or "") .. (workload.inputs or "")
    .. json.encode(rest))
  return workload
end

---@param given { remote: string?, target: tvm.TargetLike? }
---@return fun(job: table): { outcome: tvm.Outcome } handle
---@return table about For tuners.
function worker.handler(given)
  local machine = target.create(given.target or venue.target({ remote = given.remote }))
  local processor, judge, count = records.place(machine).processor, nil, 0
  local function judge_for(threads)
    count = count + 1
    if judge and (judge.ring.threads ~= threads or count % JOBS_PER_JUDGE == 0) then
      local _ <close> = judge
      judge = nil
    end
    judge = judge or Judge.new({ target = machine, threads = threads }, given.remote)
    return judge
  end
  local function handle(job)
    if job.version ~= Fleet.JOB_VERSION then errors.raise("the job is of another release") end
    if job.processor ~= processor then errors.raise("the worker's processor is '%s'", processor) end
    local own = judge_for(job.threads)
    own:submit({ workload = checked(job.workload), holder = job.holder, challenger = job.challenger,
      wants_steps = job.wants_steps })
    local _, outcome = own:collect(process.now() + LONGEST_JOB_SECONDS)
    return { outcome = outcome or { failure = "it took too long" } }
  end
  return handle,
    { version = Fleet.JOB_VERSION, processor = processor, target = ir.save_json(machine) }
end

return worker
