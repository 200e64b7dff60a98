std = "lua54"
max_line_length = 100
include_files = { "**/*.lua", "*.rockspec", "rocks/bin/tvm", ".busted", ".luacheckrc" }
exclude_files = { "build" }
files["spec"] = { std = "lua54+busted" }
files["spec/reliability/hosted"] = { read_globals = { "host" } }
files["examples/love/conf.lua"] = { std = "luajit+love" }
files["examples/love/main.lua"] = { std = "luajit+love" }
