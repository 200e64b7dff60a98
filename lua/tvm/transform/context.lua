-- PassContext: which passes run, with what options, and who is told of each.

local errors = require("tvm.runtime.errors")
local methods = require("tvm.runtime.methods")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local scopes = require("tvm.runtime.scopes")

---@alias tvm.PassTrace fun(ir: tvm.Node, info: tvm.PassInfo, is_before: boolean)

---@class tvm.PassContextOptions
---@field opt_level? integer A sequence skips the passes of a higher level. 2 by default.
---@field disabled_pass? string[] Names of passes that a sequence skips.
---@field required_pass? string[] Names of passes that it runs at any level.
---@field config? table<string, any> Options that `transform.register_config` has declared.
---@field trace? tvm.PassTrace Called before and after each pass.
---@field dump? boolean|file* Where the IR is written after each pass; true means standard error.

---@class tvm.PassTime
---@field name string
---@field calls integer
---@field seconds number Without those of the passes that it ran in turn.

---@class tvm.PassContext
---@field opt_level integer
---@field config table<string, any>
---@field package disabled table<string, boolean>
---@field package required table<string, boolean>
---@field package trace? tvm.PassTrace
---@field package dump? file*
---@field package spent table<string, tvm.PassTime>
---@field package accounted number The seconds that some pass has been charged with.
local Context = {}
Context.__index = Context

local context = {}

local config_types = {}

---Declare an option that a context's `config` may hold.
---@param name string
---@param types string Such as "integer" or "string|table".
function context.register_config(name, types)
  if type(name) ~= "string" or type(types) ~= "string" then
    errors.raise('register_config needs a name and a type, such as ("my.limit", "integer")')
  end
  if (config_types[name] or types) ~= types then
    errors.raise("register_config: '%s' is already of type %s", name, config_types[name])
  end
  config_types[name] = types
end

context.register_config("tir.add_lower_pass", "table")
context.register_config("relay.FuseOps.max_depth", "integer")

local function name_set(key, names)
  local set = {}
  for _, name in pairs(names or {}) do
    if type(name) ~= "string" then
      errors.raise("PassContext: %s must list names, not %s", key, errors.describe(name))
    end
    set[name] = true
  end
  return set
end

---@param given? tvm.PassContextOptions
---@return tvm.PassContext
function context.new(given)
  local settings = options.check("PassContext", given, {
    opt_level = "integer", disabled_pass = "table", required_pass = "table", config = "table",
    trace = "function", dump = "boolean|userdata|table",
  })
  return setmetatable({
    opt_level = settings.opt_level or 2,
    config = options.check("PassContext's config", settings.config, config_types),
    disabled = name_set("disabled_pass", settings.disabled_pass),
    required = name_set("required_pass", settings.required_pass),
    trace = settings.trace,
    dump = settings.dump == true and io.stderr or settings.dump or nil,
    spent = {},
    accounted = 0,
  }, Context)
end

context.default = context.new()

-- For each coroutine its open scopes, so that one that yields leaves the others as they were.
local stacks = setmetatable({}, { __mode = "k" })

---The context that this coroutine has entered, or else the default one.
---@return tvm.PassContext
function context.current()
  local open = stacks[coroutine.running()]
  return open and open[#open] and open[#open].context or context.default
end

---Make this the current context, until the result is closed: `local _ <close> = context:enter()`.
---@return table scope
function Context:enter()
  local thread = coroutine.running()
  stacks[thread] = stacks[thread] or {}
  return scopes.open(stacks[thread], { context = self })
end

---Call a function with this as the current context.
---@param body function
---@param ... any
---@return any ...
function Context:run(body, ...)
  if not (getmetatable(body) or {}).__call then
    options.argument("run", "the body", body, "function")
  end
  local _ <close> = self:enter()
  return body(...)
end

---Whether a sequence runs the pass.
---@param info tvm.PassInfo
---@param opt_level? integer In place of the context's own.
---@return boolean
function Context:pass_enabled(info, opt_level)
  if self.disabled[info.name] then return false end
  return self.required[info.name] or info.opt_level <= (opt_level or self.opt_level)
end

---The passes that have run in this context, slowest first. The list prints as a table.
---@return tvm.PassTime[]
function Context:times()
  local times, lines = {}, {}
  for name, time in pairs(self.spent) do
    times[#times + 1] = { name = name, calls = time.calls, seconds = time.seconds }
  end
  table.sort(times, function(a, b) return a.seconds > b.seconds end)
  for position, time in ipairs(times) do
    lines[position] = ("%10.3f ms %6d  %s"):format(time.seconds * 1e3, time.calls, time.name)
  end
  return setmetatable(times, { __tostring = function() return table.concat(lines, "\n") end })
end

---Write the IR under a heading.
---@param file file*
---@param heading string
---@param ir tvm.Node
function context.write_ir(file, heading, ir)
  file:write("-- " .. heading .. "\n" .. tostring(ir) .. "\n")
end

local function run_timed(self, name, transform, ir)
  local start, accounted = native.seconds(), self.accounted
  local result = transform(ir, self)
  local elapsed = native.seconds() - start
  local time = self.spent[name] or { name = name, calls = 0, seconds = 0 }
  time.calls, time.seconds = time.calls + 1, time.seconds + elapsed - (self.accounted - accounted)
  self.spent[name], self.accounted = time, accounted + elapsed
  return result
end

---Run a pass's own work under the current context's trace, dump and clock.
---@param info tvm.PassInfo
---@param transform fun(ir: any, context: tvm.PassContext): any
---@param ir tvm.Node
---@return any
function context.observe(info, transform, ir)
  local self = context.current()
  if self == context.default then return transform(ir, self) end
  if self.trace then self.trace(ir, info, true) end
  local result = run_timed(self, info.name, transform, ir)
  if self.trace then self.trace(result, info, false) end
  if self.dump then context.write_ir(self.dump, "after " .. info.name, result) end
  return result
end

methods.guard(Context, "a PassContext", methods.of_class(Context),
  { "enter", "run", "pass_enabled", "times" })

return context
