-- Runs an exported model on another processor, in an emulator, or in a C program on this one.
--
--   local model = tvm.compile(path, { target = devices.all["cortex-m4"].target })
--   local outputs = devices.run("cortex-m4", sandbox, model, { input })
--
-- The model must have fixed shapes. Inputs and outputs are lists of tensors, in the model's order.

local dkjson = require("dkjson")
local files = require("tvm.runtime.files")
local nd = require("tvm.runtime.nd")
local shell = require("spec.support.shell")

local BOARD = require("lfs").currentdir() .. "/examples/microcontroller"
local HEXAGON = require("lfs").currentdir() .. "/spec/standalone/hexagon"

local devices = {}

local function under_linux(target, triple, emulator)
  return { target = target, compiler = triple .. "-gcc -static", emulator = emulator }
end

devices.all = {
  here = { compiler = "cc", emulator = "env" },
  aarch64 = under_linux("raspberry-pi-4", "aarch64-linux-gnu", "qemu-aarch64 -cpu cortex-a72"),
  ["aarch64-dotprod"] = under_linux("raspberry-pi-5", "aarch64-linux-gnu", "qemu-aarch64 -cpu max"),
  armv7 = under_linux("raspberry-pi-2", "arm-linux-gnueabihf", "qemu-arm -cpu cortex-a7"),
  riscv64 = under_linux("linux-riscv64", "riscv64-linux-gnu", "qemu-riscv64"),
  ["riscv64-vector"] = under_linux("linux-riscv64-vector", "riscv64-linux-gnu",
    "qemu-riscv64 -cpu rv64,v=true,vlen=128,vext_spec=v1.0"),
  ["cortex-m4"] = {
    target = "cortex-m4",
    compiler = "arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -nostartfiles --specs=nano.specs"
      .. " -DHAS_BOARD -T " .. shell.quote(BOARD .. "/board.ld") .. " "
      .. shell.quote(BOARD .. "/board.c"),
    emulator = "qemu-system-arm -M mps2-an386 -display none -semihosting -kernel",
  },
  hexagon = {
    target = "hexagon",
    compiler = "clang --target=hexagon-linux-musl -mv66 -G0 -ffreestanding -nostdlib -static"
      .. " -fuse-ld=lld -DHAS_BOARD -DHAS_FENCE " .. shell.quote(HEXAGON) .. "/*.c",
    lacks_libm = true,
    emulator = "qemu-hexagon",
  },
  wasm = { target = "wasm", emulator = "node" },
}

---The first of the commands that is not installed.
function devices.missing_command(...)
  for _, command in ipairs({ ... }) do
    local name = command:match("%S+")
    if select(2, shell.try("command -v %s", name)) ~= 0 then return name end
  end
end

---A tool that the device needs and this machine lacks.
function devices.missing_tool(name)
  local device = devices.all[name]
  return devices.missing_command(device.emulator, device.compiler)
end

local PROGRAM = [[
#include "model.h"

#ifdef HAS_BOARD
void board_print(const char *text);
#else
#include <stdio.h>
#define board_print(text) fputs(text, stdout)
#endif

#ifdef HAS_FENCE
const void *board_fenced(const void *from, __SIZE_TYPE__ bytes);
#else
#define board_fenced(from, bytes) (const void *)from
#endif

/* Garbage at first, and followed by bytes that no run may touch. */
static struct { _Alignas(MODEL_ALIGN) char arena[MODEL_ARENA_BYTES]; char fence[256]; } memory;
$tensors

static void print_hex(const unsigned char *bytes, unsigned long size) {
    char line[129];
    for (unsigned long i = 0; i < size; i++) {
        char *place = line + i % 64 * 2;
        place[0] = "0123456789abcdef"[bytes[i] >> 4];
        place[1] = "0123456789abcdef"[bytes[i] & 15];
        place[2] = 0;
        if (i % 64 == 63 || i == size - 1) board_print(line);
    }
    board_print("\n");
}

int main(void) {
    for (unsigned long i = 0; i < sizeof memory; i++) ((char *)&memory)[i] = (char)0xFF;
    int status = model_init(memory.arena);
    $seed
    for (int run = 0; run < $runs && !status; run++) status = model_run(memory.arena$arguments);
    for (int i = 0; i < 256; i++) if (memory.fence[i] != (char)0xFF) return 98;
    if (status) return status;
    $prints
    return 0;
}
]]

local SCRIPT = [[
import { readFileSync } from "node:fs";
import load from "./model.mjs";
const model = await load(), job = $job;
const ARRAYS = { float32: Float32Array, float64: Float64Array, float16: Uint16Array,
  int8: Int8Array, uint8: Uint8Array, bool: Uint8Array, int16: Int16Array, int32: Int32Array,
  int64: BigInt64Array };
const inputs = Object.fromEntries(model.inputs.map(({ name, dtype }, i) =>
  [name, new ARRAYS[dtype](new Uint8Array(readFileSync(`input${i + 1}`)).buffer)]));
if (job.seed) model.seed(job.seed);
let outputs;
for (let run = 0; run < job.runs; run++) outputs = model.run(inputs);
for (const { name } of model.outputs) {
  console.log(Buffer.from(outputs[name].buffer).toString("hex"));
}
]]

local function write_program(sandbox, inputs, outputs, options)
  local tensors, arguments, prints = {}, {}, {}
  for position, input in ipairs(inputs) do
    local text = input:tobytes():gsub(".", function(byte) return ("\\%o"):format(byte:byte()) end)
    table.insert(tensors, ('static _Alignas(8) const char in%d[] = "%s";'):format(position, text))
    table.insert(arguments, (", board_fenced(in%d, sizeof in%d - 1)"):format(position, position))
  end
  for position, output in ipairs(outputs) do
    local size = #output:tobytes()
    table.insert(tensors, ("static _Alignas(8) unsigned char out%d[%d];"):format(position,
      size + 1))
    table.insert(arguments, ", (void *)out" .. position)
    table.insert(prints, ("print_hex(out%d, %d);"):format(position, size))
  end
  sandbox:write("main.c", (PROGRAM:gsub("%$(%a+)", {
    tensors = table.concat(tensors, "\n"), arguments = table.concat(arguments),
    prints = table.concat(prints), runs = options.runs or 1,
    seed = options.seed and ("model_seed(memory.arena, %d);"):format(options.seed) or "",
  })))
end

local function write_script(sandbox, inputs, options)
  for position, input in ipairs(inputs) do sandbox:write("input" .. position, input:tobytes()) end
  local job = dkjson.encode({ runs = options.runs or 1, seed = options.seed })
  sandbox:write("main.mjs", (SCRIPT:gsub("%$job", job)))
end

---Export the model, and make the program that runs it. Gives that, and tensors for its outputs.
local function prepare(name, sandbox, model, inputs, options)
  local file = "model." .. (name == "wasm" and "wasm" or options.extension or "o")
  model:export(sandbox:path(file), { target = options.target })
  local outputs = {}
  for position, output in ipairs(model.outputs) do
    outputs[position] = nd.zeros(output.shape, { dtype = output.dtype })
  end
  if name == "wasm" then
    write_script(sandbox, inputs, options)
    return "main.mjs", outputs
  end
  write_program(sandbox, inputs, outputs, options)
  local compiler = (options.compiler or devices.all[name].compiler):gsub("%%", "%%%%")
  shell.run("cd %s && " .. compiler .. " -O1 main.c %s -o program"
    .. (devices.all[name].lacks_libm and "" or " -lm"), sandbox.folder, file)
  return "./program", outputs
end

---@param options? table `runs` (with the same inputs), `seed`, `extension` ("o" or "c"), the
---export's `target`, and a `compiler` or an `emulator` in place of the device's.
---@return tvm.NDArray[] outputs Of the last run. One that fails is an error with its status.
function devices.run(name, sandbox, model, inputs, options)
  options = options or {}
  local program, outputs = prepare(name, sandbox, model, inputs, options)
  local emulator = options.emulator or devices.all[name].emulator
  shell.run("cd %s && timeout 600 " .. emulator .. " %s >printed 2>&1"
    .. " || { status=$?; head -c 2000 printed; exit $status; }", sandbox.folder, program)
  local lines = files.read(sandbox:path("printed")):gsub("qemu[^\n]*\n", ""):gmatch("(%x*)\n")
  for _, output in ipairs(outputs) do
    output:copyfrom((lines():gsub("..", function(hex) return string.char(tonumber(hex, 16)) end)))
  end
  return outputs
end

return devices
