-- Object files and C source that a program links beside the runtime.

local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local sandbox
before_each(function() sandbox = Sandbox.new() end)
after_each(function() sandbox:remove() end)

local HOST = [[
#include "net.h"
#include <lauxlib.h>
#include <stdio.h>

static DLTensor floats(float *data, int rank, int64_t *shape) {
    return (DLTensor){data, {kDLCPU, 0}, rank, {kDLFloat, 32, 1}, shape, NULL, 0};
}

static int use(lua_State *L) {
    char text[256];
    %s
    lua_pushstring(L, text);
    return 1;
}

int luaopen_host(lua_State *L) {
    lua_pushcfunction(L, use);
    lua_pushlightuserdata(L, (void *)&net_module);
    return 2;
}
]]

-- Links the export into a library for this process, whose runtime it then uses.
local function host_of(file, statements)
  sandbox:write("host.c", HOST:format(statements))
  local runtime = assert(package.searchpath("tvm.native", package.cpath))
  shell.run("cc -O1 -shared -fPIC -Wall -Wextra -Wpedantic -Werror -Icsrc/include"
    .. " $(pkg-config --cflags lua5.4) %s %s %s -lm -o %s",
    sandbox:path("host.c"), sandbox:path(file), runtime, sandbox:path("host.so"))
  return assert(package.loadlib(sandbox:path("host.so"), "luaopen_host"))()
end

local function open_model(options)
  local weights = relay.const(nd.array({ { 1, 2 }, { 3, -4 } }))
  local function layer(x) return relay.nn.relu(relay.nn.dense(x, weights)) end
  return tvm.compile(function(x) return layer(layer(x)) end,
    { inputs = { { name = "x", shape = { "batch", 2 } } }, target = options and options.target })
end

for _, file in ipairs({ "net.o", "net.c" }) do
  describe(file .. " with the runtime", function()
    it("runs a model with an open batch, from C and from Lua", function()
      open_model():export(sandbox:path(file))
      assert.matches("because.*'x' has the open shape", files.read(sandbox:path("net.h")))
      local use, pointer = host_of(file, [[
        float x[] = {1, 1, 2, 0}, y[4];
        DLTensor input = floats(x, 2, (int64_t[]){2, 2}), output = floats(y, 2, input.shape);
        TvmModel *model = net_load();
        if (!model || tvm_model_run(model, &input, &output)) luaL_error(L, tvm_error_message());
        tvm_model_free(model);
        if (tvm_kernel_load_linked(&net_module)) luaL_error(L, "a model loaded as a kernel");
        snprintf(text, sizeof text, "%g %g %g %g; %s", y[0], y[1], y[2], y[3], tvm_error_message());
      ]])
      assert.are.equal("3 9 14 0; the module holds a model, not a kernel; load it with "
        .. "tvm_model_load", use())
      local model = require("tvm.runtime").load_linked(pointer)
      assert.are.same({ { 3, 9 } }, model(nd.array({ { 1, 1 } })):totable())
    end)

    it("runs a model on the VM", function()
      sandbox:write_model("net.onnx", {
        inputs = { { "x", { 4 } } },
        nodes = { { "NonZero", { "x" }, "places" } },
        outputs = { { "places", { 1, "count" }, "int64" } },
      })
      tvm.compile(sandbox:path("net.onnx")):export(sandbox:path(file))
      local _, pointer = host_of(file, "(void)floats, text[0] = 0;")
      local model = require("tvm.runtime").load_linked(pointer)
      assert.are.same({ { 1, 3 } }, model(nd.array({ 0, 5, 0, 7 })):totable())
    end)

    it("calls a kernel that was asked to use it", function()
      local A = te.placeholder({ 2 })
      local B = te.compute({ 2 }, function(i) return A(i) * 2 end)
      tvm.build({ A, B }):export(sandbox:path(file), { runtime = true })
      local use = host_of(file, [[
        float a[] = {1, 4}, b[2];
        DLTensor tensors[] = {floats(a, 1, (int64_t[]){2}), floats(b, 1, (int64_t[]){2})};
        TvmValue result, args[] = {{.type = TVM_TYPE_DLTENSOR, .as_pointer = &tensors[0]},
                                   {.type = TVM_TYPE_DLTENSOR, .as_pointer = &tensors[1]}};
        TvmFunction *twice = net_load();
        if (!twice || tvm_function_call(twice, args, 2, &result))
            luaL_error(L, tvm_error_message());
        tvm_object_release(twice);
        snprintf(text, sizeof text, "%g %g", b[0], b[1]);
      ]])
      assert.are.equal("2 8", use())
    end)
  end)
end

describe("an export that needs the runtime", function()
  it("#heavy links into a static program that has no Lua", function()
    open_model():export(sandbox:path("net.o"))
    sandbox:write("main.c", [[
      #include "net.h"
      int main(void) {
        float x[] = {1, 1}, y[2];
        DLTensor input = {x, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){1, 2}, NULL, 0};
        DLTensor output = input;
        output.data = y;
        return tvm_model_run(net_load(), &input, &output) || y[0] != 3 || y[1] != 9;
      }]])
    shell.run("make -s -f rocks/runtime/build.mk LUA=none OUT=%s CFLAGS=-O0", sandbox:path("out"))
    shell.run("cc -static -Icsrc/include %s %s %s -lm -o %s", sandbox:path("main.c"),
      sandbox:path("net.o"), sandbox:path("out/libtvm_runtime.a"), sandbox:path("program"))
    assert.are.same({ "", 0 }, { shell.try("%s", sandbox:path("program")) })
  end)

  it("is refused where there can be none, and leaves no file", function()
    local model = open_model()
    fails("the option `shapes` can fix", model.export, model, sandbox:path("a.o"),
      { runtime = false })
    model = open_model({ target = "cortex-m4" })
    fails("must do without the runtime", model.export, model, sandbox:path("a.o"))
    assert.are.equal("", shell.run("ls %s", sandbox.folder))
  end)
end)
