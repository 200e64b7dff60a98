-- Compares an importer with its framework, on the models that a script writes with conformance.py.
--
--   it("agree with Keras #conformance", function()
--     local keras = { variable = "TVM_TENSORFLOW_PYTHON", packages = "keras==3.3.0 tensorflow" }
--     local folder = conformance.generate(keras, "spec/frontend/keras/layers.py")
--     conformance.check_coverage(translations, conformance.check(folder))
--   end)
--
-- TVM_CASES='^conv pool' chooses cases by Lua patterns, and then coverage is not checked.

local cases = require("spec.support.onnx_cases")
local compare = require("tvm.cli.compare")
local files = require("tvm.runtime.files")
local importers = require("tvm.frontend.importers")
local json = require("dkjson")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local python_cache = require("spec.support.python_cache")
local shell = require("spec.support.shell")

local conformance = {}

local SCALED = 1e-4

local function digest(text)
  local hash = 0xcbf29ce484222325
  for position = 1, #text do hash = (hash ~ text:byte(position)) * 0x100000001b3 end
  return ("%016x"):format(hash)
end

---A Python with the framework: the one that its variable names, or one that is installed once.
---@param framework { variable: string, packages: string }
function conformance.python(framework)
  local given = os.getenv(framework.variable)
  if given then return given end
  local cache = os.getenv("XDG_CACHE_HOME") or os.getenv("HOME") .. "/.cache"
  local folder = ("%s/tvm/python-%s"):format(cache, digest(framework.packages))
  shell.run([[
    set -e; folder=%s; packages=%s; [ -e "$folder/complete" ] && exit
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --only-binary :all: $packages
    touch "$folder/complete"]], folder, framework.packages)
  return folder .. "/bin/python"
end

---The folder of cases that a script writes. It runs again only when it has changed.
---@param framework { variable: string, packages: string }
---@param script string
---@param ... string The files that it imports or reads.
function conformance.generate(framework, script, ...)
  local sources = lists.map({ script, "spec/support/conformance.py", ... }, files.read)
  local name = ("conformance/%s-%s"):format(script:match("([^/]*)%.py$"),
    digest(framework.packages .. table.concat(sources)))
  return assert(python_cache(name, script, "", conformance.python(framework)))
end

---@param listed table Files by name, or in the order of `ports`.
local function load_tensors(folder, listed, ports, role)
  if #listed > 0 and #listed ~= #ports then
    error(("the model has %d %ss, not %d"):format(#ports, role, #listed), 0)
  end
  local tensors = {}
  for key, file in pairs(listed) do
    tensors[type(key) == "number" and ports[key].name or key] = nd.load(folder .. "/" .. file)
  end
  return tensors
end

local function compare_runs(folder, case)
  local model = require("tvm.compile")(folder .. "/" .. case.model, case.options)
  assert(#case.runs > 0, "it has no runs")
  for number, run in ipairs(case.runs) do
    local results = model:run(load_tensors(folder, run.inputs, model.inputs, "input"))
    local expected = load_tensors(folder, run.outputs, model.outputs, "output")
    assert(next(expected), "it has no outputs to compare")
    for _, name in ipairs(lists.sorted_keys(expected)) do
      local scaled = expected[name].dtype:find("float") and SCALED or nil
      local difference = compare.difference(results[name], expected[name],
        { rtol = 0, scaled = scaled, atol = case.allowance })
      if difference then error(("run %d: '%s' %s"):format(number, name, difference), 0) end
    end
  end
end

local function check_case(folder, case)
  if not case.refusal then return compare_runs(folder, case) end
  local ok, failure = pcall(compare_runs, folder, case)
  if ok then error("it is not refused", 0) end
  if not tostring(failure):find(case.refusal, 1, true) then error(failure, 0) end
end

local function is_chosen(name)
  for pattern in (os.getenv("TVM_CASES") or "."):gmatch("%S+") do
    if name:find(pattern) then return true end
  end
end

---Make an importer's translations note their names in a set, until the result is closed.
local function noting(translations, used)
  local originals = {}
  for name, translation in pairs(translations) do
    local copy = {}
    for field, value in pairs(translation) do copy[field] = value end
    function copy.translate(...)
      used[name] = true
      return translation.translate(...)
    end
    originals[name], translations[name] = translation, setmetatable(copy, getmetatable(translation))
  end
  return setmetatable({}, {
    __close = function()
      for name, translation in pairs(originals) do translations[name] = translation end
    end,
  })
end

local function check_folder(folder, used)
  local case = json.decode(files.read(folder .. "/case.json"), 1, nil, nil)
  local is_known, importer = pcall(importers.for_file, "check", folder .. "/" .. case.model)
  local _ <close> = is_known and not case.refusal and noting(importer.translations, used)
  check_case(folder, case)
end

---Raises unless each case gives its framework's outputs: floats within 1e-4 of the largest
---expected magnitude, and integers exactly. The runs of a case share one model, and so its state.
---@param root string
---@param used? table<string, true> To add to.
---@return table<string, true> used The names of the translations that ran.
function conformance.check(root, used)
  used = used or {}
  local names, faults = cases.list(root, "case.json"), {}
  assert(#names > 0, root .. " has no cases")
  for _, name in ipairs(names) do
    if is_chosen(name) then
      local ok, failure = pcall(check_folder, root .. "/" .. name, used)
      if not ok then faults[#faults + 1] = name .. ": " .. tostring(failure) end
      collectgarbage()
    end
  end
  if #faults == 0 then return used end
  error(("%d of %d cases in %s fail:\n%s"):format(#faults, #names, root,
    table.concat(faults, "\n")), 0)
end

---Raises unless every translation ran, but for those that are excused.
---@param translations table<string, table>
---@param used table<string, true>
---@param excused? string[] Those that no file of the framework can hold; the docs say so.
function conformance.check_coverage(translations, used, excused)
  if os.getenv("TVM_CASES") then return end
  local is_excused, missing = {}, {}
  for _, name in ipairs(excused or {}) do is_excused[name] = true end
  for _, name in ipairs(lists.sorted_keys(translations)) do
    if not (used[name] or is_excused[name]) then missing[#missing + 1] = name end
  end
  if #missing > 0 then error("no case has: " .. table.concat(missing, ", "), 0) end
end

return conformance
