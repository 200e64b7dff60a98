-- The `tvm` command: parse the arguments, run a subcommand, and turn a failure into one line.

local argparse = require("argparse")
local console = require("tvm.cli.console")

local cli = {}

---Each is a module of this folder.
local COMMANDS = { "compile", "run", "check", "bench", "inspect", "tune", "merge", "worker" }

local STATUS = { success = 0, failure = 1, usage = 2, interrupted = 130 }
local HELP_WIDTH = 80

---@class tvm.Command
---@field summary string
---@field description string
---@field declare fun(parser: table) Adds its arguments to an argparse command.
---@field execute fun(args: table): boolean Whether it succeeded; it may raise instead.

---@return tvm.Command
local function command_named(name) return (require("tvm.cli." .. name)) end

---Left to itself argparse ends the process, where `main` must return.
local function stop(status) error({ status = status }) end

local function answer(text)
  console.print(text)
  stop(STATUS.success)
end

local function add_help(parser)
  parser:add_help({ action = function() answer(parser:get_help()) end })
  parser:help_max_width(HELP_WIDTH):usage_max_width(HELP_WIDTH)
end

local function new_parser()
  local parser = argparse("tvm", "Compile neural networks to native code, and run them.")
    :epilog("See 'tvm COMMAND --help' for a command's options.")
    :command_target("command")
  add_help(parser)
  parser:flag("--version", "Show the version and exit.")
    :action(function() answer("tvm " .. require("tvm.version")) end)

  local titles = { [parser] = "tvm" }
  for _, name in ipairs(COMMANDS) do
    local command = command_named(name)
    local subparser = parser:command(name, command.description):summary(command.summary)
    titles[subparser] = "tvm " .. name
    add_help(subparser)
    command.declare(subparser)
  end
  function parser.error(current, message)
    local complaint = message:gsub("\nDid", "; did")
    console.note(("%s (see '%s --help')"):format(complaint, titles[current]))
    stop(STATUS.usage)
  end
  return parser
end

local function dispatch(arguments)
  local parser = new_parser()
  if #arguments == 0 then
    io.stderr:write(parser:get_help(), "\n")
    return STATUS.usage
  end
  local args = parser:parse(arguments)
  return command_named(args.command).execute(args) and STATUS.success or STATUS.failure
end

---Run a command line.
---@param arguments string[] Without the program's name.
---@return integer status 0 for success, 1 for a failure, 2 for wrong usage.
function cli.main(arguments)
  local ok, result = pcall(dispatch, arguments)
  if ok then return result end
  if type(result) == "table" then return result.status end
  if console.is_interrupt(result) then return STATUS.interrupted end
  console.note(console.explain(result))
  return STATUS.failure
end

return cli
