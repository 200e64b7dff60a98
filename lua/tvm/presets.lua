-- Targets by the names of common devices. Each is the least that every device of its name has.

local LINUX_ARM64 = "-mtriple=aarch64-linux-gnu"
local LINUX_X86 = "-mtriple=x86_64-linux-gnu"

---@type table<string, string>
return {
  ["raspberry-pi-2"] = "-mtriple=armv7-linux-gnueabihf -mcpu=cortex-a7 -mattr=+neon",
  ["raspberry-pi-3"] = LINUX_ARM64 .. " -mcpu=cortex-a53 -mattr=-crypto,-aes,-sha2",
  ["raspberry-pi-4"] = LINUX_ARM64 .. " -mcpu=cortex-a72 -mattr=-crypto,-aes,-sha2",
  ["raspberry-pi-5"] = LINUX_ARM64 .. " -mcpu=cortex-a76 -l1-bytes=65536 -l2-bytes=524288",
  ["jetson-nano"] = LINUX_ARM64 .. " -mcpu=cortex-a57",
  ["steam-deck"] = LINUX_X86 .. " -mcpu=znver2 -l2-bytes=524288",
  ["linux-arm64"] = LINUX_ARM64,
  ["linux-riscv64"] = "-mtriple=riscv64-linux-gnu",
  ["linux-riscv64-vector"] = "-mtriple=riscv64-linux-gnu -mattr=+v",
  ["linux-x86-64"] = LINUX_X86,
  ["windows-x86-64"] = "-mtriple=x86_64-w64-windows-gnu",
  ["macos-arm64"] = "-mtriple=arm64-apple-macos11 -mcpu=apple-m1",
  ["macos-x86-64"] = "-mtriple=x86_64-apple-macos10.15 -mcpu=penryn",
  ["ios"] = "-mtriple=arm64-apple-ios13 -mcpu=apple-a7",
  ["android"] = "-mtriple=aarch64-linux-android21",
  ["android-armv7"] = "-mtriple=armv7a-linux-androideabi21",
  ["wasm"] = "-mtriple=wasm32-unknown-unknown",
  ["hexagon"] = "-mtriple=hexagon-unknown-elf -mcpu=hexagonv66 -mattr=+hvx",
  ["cortex-m0"] = "-mtriple=thumbv6m-none-eabi",
  ["cortex-m4"] = "-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m4",
  -- A Cortex-M7 may lack the unit for doubles.
  ["cortex-m7"] = "-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m7 -mattr=-fp64",
}
