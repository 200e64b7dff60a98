/* The memory of Arm's MPS2 board with the AN386 image. Put your own chip's here. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > RAM
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
    ASSERT(stack_top - bss_end >= 34K, "too little room for the stack of the model's kernels")
}
