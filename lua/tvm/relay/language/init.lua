-- The language's names in `relay`, which load on first use.

local lazy = require("tvm.runtime.lazy")

local sources = {
  analysis = { "tvm.relay.analysis" },
  astext = { "tvm.relay.text.print" },
  parse = { "tvm.relay.text.parse", "module" },
  fromtext = { "tvm.relay.text.parse", "module" },
  parse_file = { "tvm.relay.text.parse", "file" },
  parse_expr = { "tvm.relay.text.parse", "expression" },
  parse_type = { "tvm.relay.text.parse", "type" },
  prelude = { "tvm.relay.prelude" },
  to_lua = { "tvm.relay.to_lua" },
}

for name in ([[Call Clause Constructor GlobalVar If Let Match PatternConstructor PatternTuple
  PatternVar PatternWildcard RefCreate RefRead RefWrite]]):gmatch("%S+") do
  sources[name] = { "tvm.relay.language.terms", name }
end

for name, key in pairs({ FuncType = "func", RefType = "ref", TensorType = "tensor",
  TupleType = "tuple", TypeCall = "call", TypeData = "data", TypeVar = "var" }) do
  sources[name] = { "tvm.relay.language.types", key }
end

for _, name in ipairs({ "bind", "mutate", "visit" }) do
  sources[name] = { "tvm.relay.language.visitors", name }
end

return lazy.module(sources)
